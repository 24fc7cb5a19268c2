//! `veilhash`.

fn main() -> std::process::ExitCode {
    veilhash::command::main(veilhash::Catalogue::SECURE)
}
