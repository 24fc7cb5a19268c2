//! The `veilhash-worker` program, on the parameter sets that ship.

fn main() -> std::process::ExitCode {
    veilhash_worker::main(veilhash_keys::Catalogue::SECURE)
}
