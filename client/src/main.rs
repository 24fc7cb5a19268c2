//! The `veilhash` program, on the parameter sets that ship.

fn main() -> std::process::ExitCode {
    veilhash::command::main(veilhash::Catalogue::SECURE)
}
