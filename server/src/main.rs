//! `veilhash-server`.

fn main() -> std::process::ExitCode {
    veilhash_server::main(veilhash_keys::Catalogue::SECURE)
}
