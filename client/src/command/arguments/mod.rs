//! The command line's grammar. The doc comments here are the text of `--help`.

mod holder;
mod options;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
pub(super) use holder::{CrsArguments, DecryptArguments, EncryptArguments, KeygenArguments};
pub(super) use options::{
    DigestOptions, EngineOption, FormatName, HashOptions, JobOptions, Messages, QueueOptions,
    ServerOptions,
};
use veilhash_runtime::LogOptions;

use super::message::{ProofOptions, SubmittedInput, parse_text_or_hex};
use crate::KeyId;

/// Keccak-256, SHA-3, SHA-256 and SM3 on encrypted data
#[derive(Parser)]
#[command(name = "veilhash", version)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,

    /// The folder that holds the key [default: veilhash in the user's data folder]
    #[arg(
        long,
        env = "VEILHASH_HOME",
        value_name = "DIR",
        global = true,
        help_heading = "Common options"
    )]
    pub home: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Common options")]
    pub log: LogOptions,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Encrypt a message or many, hash them, and print the decrypted digests
    ///
    /// Without --server, a server and a worker run inside this process. A key is made on first use.
    Hash {
        #[command(flatten)]
        messages: Messages,
        #[command(flatten)]
        digest: DigestOptions,
        #[command(flatten)]
        options: HashOptions,
    },
    /// Encrypt rows, build their Merkle tree, and print the decrypted root
    ///
    /// The tree is OpenZeppelin's StandardMerkleTree, with sortLeaves: false.
    Merkle(MerkleArguments),
    /// Print what a hash costs, and how likely noise is to spoil it
    Plan(PlanArguments),
    /// Make a key, and print its id. A key is never overwritten
    Keygen(KeygenArguments),
    /// Upload, list and delete evaluation keys
    #[command(subcommand)]
    Key(KeyCommand),
    /// Encrypt a whole message, or many, into a file; or under a tfhe-rs key, parts into a list
    Encrypt(EncryptArguments),
    /// Queue a job, and print its id
    Submit(SubmitArguments),
    /// Queue a job that tells whether an earlier result equals a value or another result, and print
    /// its id
    Compare(CompareArguments),
    /// Wait for a job, and download its encrypted result
    Fetch {
        /// The job's id
        job: String,
        /// The file to write, or - for standard output
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        #[command(flatten)]
        server: ServerOptions,
    },
    /// Print the digest or the message in an encrypted file, or a line for each row or value
    Decrypt(DecryptArguments),
    /// Show a job, with its place in the queue and the time left
    Job {
        /// The job's id
        job: String,
        #[command(flatten)]
        server: ServerOptions,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List jobs, newest first
    Jobs {
        #[command(flatten)]
        server: ServerOptions,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Stop a job
    Cancel {
        /// The job's id
        job: String,
        #[command(flatten)]
        server: ServerOptions,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Delete a job with its result, stopping it if need be
    Delete {
        /// The job's id
        job: String,
        #[command(flatten)]
        server: ServerOptions,
    },
    /// Show the workers and the queue
    Status {
        #[command(flatten)]
        server: ServerOptions,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
pub(super) enum KeyCommand {
    /// Print the id of the key that keygen made
    Id,
    /// Upload an evaluation key with any batch key, and print its id
    Upload(UploadArguments),
    /// Make a CRS, with which values under a tfhe-rs public key are proven and verified
    ///
    /// Whoever makes a CRS could forge proofs under it, so it must come from a party that the
    /// verifier trusts. An fhEVM network publishes its own.
    Crs(CrsArguments),
    /// List the keys on the server
    List {
        #[command(flatten)]
        server: ServerOptions,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Delete a key from the server
    Delete {
        /// The key's id
        id: KeyId,
        #[command(flatten)]
        server: ServerOptions,
    },
}

#[derive(Args)]
pub(super) struct UploadArguments {
    /// A native evaluation key or a tfhe-rs server key [default: the one that keygen made]
    pub file: Option<PathBuf>,
    /// The tfhe-rs key's CompactPublicKey, so that inputs are re-randomised and proofs can be verified
    #[arg(long, value_name = "FILE", requires = "file")]
    pub public_key: Option<PathBuf>,
    /// The key's batch key [default: the one that keygen --batch made for it, if any]
    #[arg(long, value_name = "FILE")]
    pub batch_key: Option<PathBuf>,
    /// A tfhe-rs tag that values may carry besides the key's own, as text or 0x and hex. Repeat it
    /// for several; together they replace the tags of an earlier upload
    #[arg(long, value_name = "TAG", value_parser = parse_text_or_hex)]
    pub accept_tag: Vec<::std::vec::Vec<u8>>,
    #[command(flatten)]
    pub server: ServerOptions,
}

#[derive(Args)]
pub(super) struct MerkleArguments {
    /// A CSV file in which each row is a leaf, or - for standard input
    #[arg(long, value_name = "FILE")]
    pub rows: PathBuf,
    /// A leaf's values: TYPE=COLUMN, public:TYPE=COLUMN, or any part that every leaf has
    #[arg(long, num_args = 1.., value_name = "PART", required = true)]
    pub abi: Vec<String>,
    /// Write the encrypted root to this file instead. A cell may then be @FILE, as for submit
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["simulate", "json"])]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub proofs: ProofOptions,
    #[command(flatten)]
    pub queue: QueueOptions,
    #[command(flatten)]
    pub digest: DigestOptions,
    #[command(flatten)]
    pub options: HashOptions,
}

#[derive(Args)]
pub(super) struct PlanArguments {
    #[command(flatten)]
    pub messages: Messages,
    /// Plan the Merkle tree of the rows
    #[arg(long, requires = "rows")]
    pub merkle: bool,
    #[command(flatten)]
    pub digest: DigestOptions,
    #[command(flatten)]
    pub engine: EngineOption,
    /// The key's parameter set: fast, compact, shared or tfhe-rs [default: fast, or tfhe-rs if the
    /// key that keygen made is one]
    #[arg(long, value_name = "NAME")]
    pub parameters: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(super) struct SubmitArguments {
    #[command(flatten)]
    pub input: SubmittedInput,
    /// A CSV file in which each row is a message. A PART may then be TYPE=COLUMN or
    /// public:TYPE=COLUMN, and a cell may be @FILE or @FILE#INDEX
    #[arg(long, value_name = "FILE")]
    pub rows: Option<PathBuf>,
    /// Compute the root of the rows' Merkle tree
    #[arg(long, requires = "rows")]
    pub merkle: bool,
    #[command(flatten)]
    pub digest: DigestOptions,
    #[command(flatten)]
    pub proofs: ProofOptions,
    #[command(flatten)]
    pub queue: QueueOptions,
    #[command(flatten)]
    pub job: JobOptions,
    #[command(flatten)]
    pub server: ServerOptions,
}

#[derive(Args)]
pub(super) struct CompareArguments {
    /// The earlier job's id, or ID#ROW for one of its rows, from 0
    pub job: String,
    /// 0x and the bytes of a public value, or another job
    pub other: String,
    #[command(flatten)]
    pub queue: QueueOptions,
    #[command(flatten)]
    pub options: JobOptions,
    #[command(flatten)]
    pub server: ServerOptions,
}
