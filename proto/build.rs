//! Generates the types and the reflection descriptor, without `protoc`.

use std::error::Error;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=veilhash");
    let compile = |file: &str| -> Result<protox::Compiler, protox::Error> {
        let mut compiler = protox::Compiler::new(["."])?;
        compiler.include_imports(true).include_source_info(true).open_file(file)?;
        Ok(compiler)
    };
    let clients = compile("veilhash/v1/veilhash.proto")?;
    let workers = compile("veilhash/worker/v1/worker.proto")?;

    let descriptor = PathBuf::from(std::env::var("OUT_DIR")?).join("descriptor.bin");
    std::fs::write(descriptor, clients.encode_file_descriptor_set())?;
    for compiler in [clients, workers] {
        tonic_prost_build::configure().bytes(".").compile_fds(compiler.file_descriptor_set())?;
    }
    Ok(())
}
