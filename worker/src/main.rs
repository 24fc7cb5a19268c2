//! `veilhash-worker`.

fn main() -> std::process::ExitCode {
    veilhash_worker::main(veilhash_keys::Catalogue::SECURE)
}
