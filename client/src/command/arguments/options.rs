//! The options that several subcommands share. The doc comments here are the text of `--help`.

use std::ops::Range;
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use crate::command::message::{MessageArguments, parse_hex};
use crate::{Algorithm, Engine, KeyId, ResultFormat};

#[derive(Args)]
pub struct Messages {
    #[command(flatten)]
    pub message: MessageArguments,
    /// A file in which each line is a MESSAGE, or - for standard input
    #[arg(long, value_name = "FILE", group = "MessageArguments")]
    pub lines: Option<PathBuf>,
    /// A CSV file in which each row is a message. A PART may then be TYPE=COLUMN or public:TYPE=COLUMN
    #[arg(long, value_name = "FILE", conflicts_with = "lines")]
    pub rows: Option<PathBuf>,
}

#[derive(Args)]
pub struct HashOptions {
    /// Compute on unencrypted values, in milliseconds
    #[arg(long)]
    pub simulate: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub job: JobOptions,
    #[command(flatten)]
    pub server: ServerOptions,
}

#[derive(Args)]
pub struct QueueOptions {
    /// The key's id [default: that of a native ciphertext, or of the key that keygen made]
    #[arg(long, value_name = "ID")]
    pub key: Option<KeyId>,
    /// The result's form under a tfhe-rs key
    #[arg(long, default_value = "uint")]
    pub format: FormatName,
    /// Make this safe to repeat: the same id and values give the same job
    #[arg(long, value_name = "ID")]
    pub request_id: Option<String>,
}

#[derive(Args)]
pub struct EngineOption {
    /// What computes the job
    #[arg(long, default_value = "auto")]
    pub engine: Engine,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum FormatName {
    /// A FheUint, or for --equals a FheBool
    Uint,
    /// A CompressedCiphertextList of that value, or of every row's
    List,
    /// Two FheUint128, the high half first
    Halves,
}

#[derive(Args, Default)]
pub struct DigestOptions {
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
pub struct JobOptions {
    #[command(flatten)]
    pub engine: EngineOption,
    /// Run every task on two workers, and have a third decide if they differ
    #[arg(long)]
    pub checked: bool,
    /// Use only workers of this arithmetic version, such as kernel-1
    #[arg(long, value_name = "VERSION")]
    pub arithmetic: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Server")]
pub struct ServerOptions {
    /// The server, or several coordinators separated by commas. Without one, `hash` and `merkle` run
    /// their own and the other commands use http://127.0.0.1:7810
    #[arg(long, env = "VEILHASH_SERVER", value_name = "URL")]
    pub server: Option<String>,
    /// The tenant's token. Other users can see a flag, so prefer the variable or a file
    #[arg(long, env = "VEILHASH_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// The file that holds the tenant's token. It goes before --token
    // No variable, as VEILHASH_TOKEN_FILE names a worker's token, which a client must not send.
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// The certificate of the cluster's authority [default: the system's roots]
    #[arg(long, env = "VEILHASH_CA", value_name = "FILE")]
    pub ca: Option<PathBuf>,
}

impl From<FormatName> for ResultFormat {
    fn from(name: FormatName) -> Self {
        match name {
            FormatName::Uint => Self::Uint,
            FormatName::List => Self::List,
            FormatName::Halves => Self::Halves,
        }
    }
}

fn parse_slice(text: &str) -> Result<Range<u32>, &'static str> {
    let bounds = text
        .split_once("..")
        .and_then(|(start, end)| Some(start.trim().parse().ok()?..end.trim().parse().ok()?));
    bounds.ok_or("give two byte offsets, as in 12..32")
}
