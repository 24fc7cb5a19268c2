//! The examples, on toy parameters.

#[path = "../../../client/examples/contracts.rs"]
#[expect(dead_code, reason = "its `main` makes a real key")]
mod contracts;

use std::os::unix::fs::symlink;
use std::process::Command;

use veilhash_tests::free_port;

use crate::support::*;

#[tokio::test]
async fn every_case_of_contracts_gives_the_digest_that_it_expects() {
    let service = Service::start(2).await;
    contracts::run(&service.client, service.key, None).await.unwrap();
}

#[test]
fn three_parties_arrive_at_the_root_of_the_open_bids() {
    let cluster = local_cluster();
    for name in ["veilhash", "veilhash-server", "veilhash-worker"] {
        symlink(env!("CARGO_BIN_EXE_veilhash-toy"), cluster.path(name)).unwrap();
    }
    let mut script = Command::new("../client/examples/sealed_bids.sh");
    script.env("PROGRAMS", cluster.path("")).env("PARAMETERS", toy::TFHE_RS.name);
    // The most that a proof under the toy public key covers.
    script.env("PROOF_BITS", "128");
    let printed =
        run(script.envs(["PORT", "WORKER_PORT"].map(|name| (name, free_port().to_string()))));
    assert!(printed.unwrap().ends_with("The open bids give the same root."));
}
