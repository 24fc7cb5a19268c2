//! The three programs on toy parameters. Call it `veilhash`, `veilhash-server` or `veilhash-worker`.

use veilhash::{Catalogue, Parameters};
use veilhash_tests::toy;

/// Stands in for a fault in the program: accounting for a job's noise panics.
const PANICKING: Catalogue =
    Catalogue(&[Parameters { noise: |_| panic!("a staged panic"), ..toy::NATIVE }]);

fn main() -> std::process::ExitCode {
    let panics = std::env::var_os("VEILHASH_TOY_PANICS").is_some();
    veilhash_tests::act_as_named(if panics { PANICKING } else { toy::CATALOGUE })
        .expect("run it under the name of one of the three programs")
}
