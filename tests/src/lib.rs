//! Real coordinators and workers as child processes, and toy parameters to run them on.

mod cluster;
mod process;
pub mod toy;

use std::process::ExitCode;

use veilhash::Catalogue;

pub use cluster::{Cluster, Coordinator};
pub use process::{Process, free_port};

/// A value of the `tfhe` crate's, as its users store it.
pub fn serialized(
    value: &(impl serde::Serialize + tfhe::Versionize + tfhe::named::Named),
) -> Vec<u8> {
    let mut file = Vec::new();
    tfhe::safe_serialization::safe_serialize(value, &mut file, 1 << 31)
        .expect("it is within the limit");
    file
}

/// Acts as the program that this executable is named for, if it is named for one. So one link step
/// gives all three.
pub fn act_as_named(catalogue: Catalogue) -> Option<ExitCode> {
    let path = std::path::PathBuf::from(std::env::args_os().next()?);
    match path.file_name()?.to_str()? {
        _ if veilhash_server::is_child_process() => Some(veilhash_server::main(catalogue)),
        "veilhash-server" => Some(veilhash_server::main(catalogue)),
        "veilhash-worker" => Some(veilhash_worker::main(catalogue)),
        "veilhash" => Some(veilhash::command::main(catalogue)),
        _ => None,
    }
}
