//! The ways to give one message. The doc comments here are the text of `--help`.

use std::path::PathBuf;

use clap::Args;

use crate::Layout;

#[derive(Args)]
#[group(required = true, multiple = false)]
pub(in crate::command) struct MessageArguments {
    /// Text, or after 0x bytes in hex; or - to read that from standard input
    pub message: Option<String>,
    /// Text, whatever it looks like
    #[arg(long, allow_hyphen_values = true)]
    pub text: Option<String>,
    /// The bytes of a file, or with - of standard input
    #[arg(long, value_name = "PATH")]
    pub file: Option<PathBuf>,
    /// abi.encodePacked of parts: TYPE:VALUE, which is encrypted, or public:TYPE:VALUE
    #[arg(long, num_args = 1.., value_name = "PART")]
    pub packed: Vec<String>,
    /// abi.encode of such parts, as in uint256:1 'uint16[]:[7,9]' '(uint8,string):(5,hi)'
    #[arg(long, num_args = 1.., value_name = "PART")]
    pub abi: Vec<String>,
    /// Two parts of 32 bytes, the lesser first, as in a Merkle proof
    #[arg(long, num_args = 2, value_name = "PART")]
    pub sorted: Vec<String>,
    /// What personal_sign signs for this message (EIP-191)
    #[arg(long, value_name = "MESSAGE")]
    pub eip191: Option<String>,
    /// What eth_signTypedData_v4 signs for this JSON (EIP-712)
    #[arg(long, value_name = "FILE")]
    pub typed_data: Option<PathBuf>,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub(in crate::command) struct SubmittedInput {
    /// A ciphertext's file, or - for standard input; or parts, as for --packed
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// abi.encodePacked of parts: TYPE:@FILE[#INDEX], job:ID[#ROW][:TYPE], public:TYPE:VALUE or
    /// TYPE:VALUE
    #[arg(long, num_args = 1.., value_name = "PART")]
    pub packed: Vec<String>,
    /// abi.encode of such parts
    #[arg(long, num_args = 1.., value_name = "PART")]
    pub abi: Vec<String>,
    /// Two parts of 32 bytes, the lesser first, as in a Merkle proof
    #[arg(long, num_args = 2, value_name = "PART")]
    pub sorted: Vec<String>,
    /// What personal_sign signs for a ciphertext's file, or for one part (EIP-191)
    #[arg(long, value_name = "FILE|PART")]
    pub eip191: Option<PathBuf>,
    /// What eth_signTypedData_v4 signs for this JSON, in which a value may be {"file": "FILE"}
    #[arg(long, value_name = "FILE")]
    pub typed_data: Option<PathBuf>,
}

impl MessageArguments {
    /// The parts as typed, if the message is a list of parts.
    pub fn parts(&self) -> Option<(Layout, &[String])> {
        layout_and_parts(&self.packed, &self.abi, &self.sorted)
    }
}

impl SubmittedInput {
    /// The parts as typed, if a flag gives their layout.
    pub fn parts(&self) -> Option<(Layout, &[String])> {
        layout_and_parts(&self.packed, &self.abi, &self.sorted)
    }
}

fn layout_and_parts<'a>(
    packed: &'a [String],
    abi: &'a [String],
    sorted: &'a [String],
) -> Option<(Layout, &'a [String])> {
    let lists = [(Layout::Packed, packed), (Layout::Abi, abi), (Layout::Sorted, sorted)];
    lists.into_iter().find(|(_, parts)| !parts.is_empty())
}
