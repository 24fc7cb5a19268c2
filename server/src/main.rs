//! The `veilhash-server` program, on the parameter sets that ship.

fn main() -> std::process::ExitCode {
    veilhash_server::main(veilhash_keys::Catalogue::SECURE)
}
