//! The library's examples, on toy parameters.

#[path = "../../../client/examples/contracts.rs"]
#[expect(dead_code, reason = "its `main` makes a real key")]
mod contracts;

use crate::support::*;

#[tokio::test]
async fn every_case_of_contracts_gives_the_digest_that_it_expects() {
    let service = Service::start(2).await;
    contracts::run(&service.client, service.key, None).await.unwrap();
}
