//! The command line's grammar. The doc comments here are the text of `--help`.

use std::ops::Range;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use veilhash_runtime::LogOptions;

use super::message::{MessageArguments, SubmittedInput, parse_hex, parse_text_or_hex};
use crate::{Algorithm, KeyId};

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
    /// Encrypt a message, hash it, and print the decrypted digest
    ///
    /// Without --server, a server and a worker run inside this process. A key is made on first use.
    Hash {
        #[command(flatten)]
        message: MessageArguments,
        #[command(flatten)]
        digest: DigestOptions,
        /// Run the same circuit on unencrypted values, in milliseconds
        #[arg(long)]
        simulate: bool,
        #[command(flatten)]
        job: JobOptions,
        #[command(flatten)]
        server: ServerOptions,
    },
    /// Print what a hash costs, and how likely noise is to spoil it
    Plan {
        #[command(flatten)]
        message: MessageArguments,
        #[command(flatten)]
        digest: DigestOptions,
        /// The key's parameter set: fast, compact, shared or tfhe-rs [default: fast]
        #[arg(long, value_name = "NAME")]
        parameters: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Make a key, and print its id. A key is never overwritten
    Keygen {
        /// The parameter set: fast (112 MB to upload), compact (16 MB, half the speed) or shared [default: fast]
        #[arg(long, value_name = "NAME")]
        parameters: Option<String>,
    },
    /// Upload, list and delete evaluation keys
    #[command(subcommand)]
    Key(KeyCommand),
    /// Encrypt a whole message into a file
    Encrypt {
        #[command(flatten)]
        message: MessageArguments,
        /// The file to write, or - for standard output
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Queue a job, and print its id
    Submit(SubmitArguments),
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
    /// Print the digest or the message in an encrypted file
    Decrypt {
        /// The file, or - for standard input
        file: PathBuf,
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
    /// Upload an evaluation key, and print its id
    Upload(UploadArguments),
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
    /// The tfhe-rs key's CompactPublicKey, so that inputs are re-randomised
    #[arg(long, value_name = "FILE", requires = "file")]
    pub public_key: Option<PathBuf>,
    /// A tfhe-rs tag that values may carry besides the key's own, as text or 0x and hex. Repeat it
    /// for several; together they replace the tags of an earlier upload
    #[arg(long, value_name = "TAG", value_parser = parse_text_or_hex)]
    pub accept_tag: Vec<::std::vec::Vec<u8>>,
    #[command(flatten)]
    pub server: ServerOptions,
}

#[derive(Args)]
pub(super) struct SubmitArguments {
    #[command(flatten)]
    pub input: SubmittedInput,
    /// The key's id [default: that of a native ciphertext, or of the key that keygen made]
    #[arg(long, value_name = "ID")]
    pub key: Option<KeyId>,
    #[command(flatten)]
    pub digest: DigestOptions,
    /// The result's form under a tfhe-rs key
    #[arg(long, default_value = "uint")]
    pub format: FormatName,
    /// Make this safe to repeat: the same id and values give the same job
    #[arg(long, value_name = "ID")]
    pub request_id: Option<String>,
    #[command(flatten)]
    pub job: JobOptions,
    #[command(flatten)]
    pub server: ServerOptions,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum FormatName {
    /// A FheUint, or for --equals a FheBool
    Uint,
    /// A CompressedCiphertextList of that one value
    List,
    /// Two FheUint128, the high half first
    Halves,
}

#[derive(Args)]
pub(super) struct DigestOptions {
    /// keccak256, sha3-224, sha3-256, sha3-384, sha3-512, shake128, shake256, sha256 or sm3
    #[arg(short, long, default_value = "keccak256", value_name = "NAME")]
    pub algorithm: Algorithm,
    /// A SHAKE digest's length [default: 32 for shake128, 64 for shake256]
    #[arg(long, value_name = "BYTES")]
    pub length: Option<u32>,
    /// Keep only these bytes of the digest, such as 12..32 for an address
    #[arg(long, value_name = "START..END", value_parser = parse_slice)]
    pub slice: Option<Range<u32>>,
    /// Give only whether the digest, or its slice, equals these bytes
    #[arg(long, value_name = "0x…", value_parser = parse_hex)]
    pub equals: Option<::std::vec::Vec<u8>>,
}

#[derive(Args)]
pub(super) struct JobOptions {
    /// Run every task on two workers, and have a third decide if they differ
    #[arg(long)]
    pub checked: bool,
    /// Use only workers of this arithmetic version, such as kernel-1
    #[arg(long, value_name = "VERSION")]
    pub arithmetic: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Server")]
pub(super) struct ServerOptions {
    /// The server, or several coordinators separated by commas. Without one, `hash` runs its own and
    /// the other commands use http://127.0.0.1:7810
    #[arg(long, env = "VEILHASH_SERVER", value_name = "URL")]
    pub server: Option<String>,
    /// The tenant's token. Other users can see a flag, so prefer the variable
    #[arg(long, env = "VEILHASH_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// The certificate of the cluster's authority [default: the system's roots]
    #[arg(long, env = "VEILHASH_CA", value_name = "FILE")]
    pub ca: Option<PathBuf>,
}

fn parse_slice(text: &str) -> Result<Range<u32>, &'static str> {
    let bounds = text
        .split_once("..")
        .and_then(|(start, end)| Some(start.trim().parse().ok()?..end.trim().parse().ok()?));
    bounds.ok_or("give two byte offsets, as in 12..32")
}
