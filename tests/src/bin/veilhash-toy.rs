//! The three programs on toy parameters. Call it `veilhash`, `veilhash-server` or `veilhash-worker`.

fn main() -> std::process::ExitCode {
    veilhash_tests::act_as_named(veilhash_tests::toy::CATALOGUE)
        .expect("run it under the name of one of the three programs")
}
