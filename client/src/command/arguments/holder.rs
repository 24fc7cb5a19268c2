//! The arguments of the subcommands that make keys, encrypt and decrypt. The doc comments here are
//! the text of `--help`.

use std::path::PathBuf;

use clap::Args;

use super::{FormatName, Messages};

#[derive(Args)]
pub struct KeygenArguments {
    /// The parameter set: fast (112 MB to upload), compact (16 MB, half the speed), shared, or
    /// tfhe-rs for the tfhe crate's own client, server and public keys [default: fast]
    #[arg(long, value_name = "NAME")]
    pub parameters: Option<String>,
    /// Add a batch key to the key at hand, which is made if need be
    #[arg(long)]
    pub batch: bool,
    /// Make the batch key for this tfhe-rs ClientKey instead
    #[arg(long, value_name = "CLIENT_KEY", requires = "batch", conflicts_with = "parameters")]
    pub from: Option<PathBuf>,
    /// That key's server key, so that a server refuses the batch key for any other [default:
    /// server.key beside the client key, if there is one]
    #[arg(long, value_name = "FILE", requires = "from")]
    pub server_key: Option<PathBuf>,
    /// Write that batch key to this file [default: key/batch.key in the home folder]
    #[arg(short, long, value_name = "FILE", requires = "from")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct CrsArguments {
    /// The tfhe-rs CompactPublicKey [default: the one that keygen made]
    #[arg(long, value_name = "FILE")]
    pub public_key: Option<PathBuf>,
    /// How many bits of a list one proof covers. A longer list takes several proofs
    #[arg(long, default_value_t = 2048)]
    pub bits: usize,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
}

#[derive(Args)]
pub struct EncryptArguments {
    #[command(flatten)]
    pub messages: Messages,
    /// Under a tfhe-rs key, MESSAGE may be a part, TYPE:VALUE, and more may follow. Each becomes one
    /// value of a list, which submit takes as TYPE:@FILE#INDEX
    #[arg(value_name = "PART")]
    pub parts: Vec<String>,
    /// Encrypt under this tfhe-rs CompactPublicKey, which takes no secret and no home folder
    #[arg(long, value_name = "FILE")]
    pub public_key: Option<PathBuf>,
    /// Add a proof to the list, under this CRS
    #[arg(long, value_name = "FILE", requires = "metadata", conflicts_with_all = ["lines", "rows"])]
    pub crs: Option<PathBuf>,
    /// What the proof is tied to, such as its sender: abi.encodePacked of these parts, TYPE:VALUE
    #[arg(long, num_args = 1.., value_name = "PART", requires = "crs")]
    pub metadata: Vec<String>,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
}

#[derive(Args)]
pub struct DecryptArguments {
    /// The file, or - for standard input
    pub file: PathBuf,
    /// The tfhe-rs ClientKey to decrypt with [default: the key that keygen made]
    #[arg(long, value_name = "FILE")]
    pub client_key: Option<PathBuf>,
    /// The --format of a tfhe-rs result. Rows need it if they are halves or have 16 bytes, as the two
    /// look alike
    #[arg(long)]
    pub format: Option<FormatName>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}
