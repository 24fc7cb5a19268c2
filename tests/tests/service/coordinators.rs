//! Two coordinators on one store.

use rustix::process::Signal;

use crate::support::*;

/// A job under way on the first of two coordinators, whose client knows only the second.
async fn two_coordinators() -> (Service, Coordinator, String) {
    let mut service = Service::start(1).await;
    let second = service.cluster.coordinator().await;
    service.client = Client::connect(&second.address).await.unwrap();
    let id = service.long_job_under_way().await;
    (service, second, id)
}

#[tokio::test]
async fn when_one_dies_the_other_finishes_its_jobs_and_its_workers_move_over() {
    let mut service = Service::start(0).await;
    let mut second = service.cluster.coordinator().await;
    let both = format!("{},{}", service.coordinator.worker_address, second.worker_address);
    service.workers.push(service.cluster.worker_with(&["--coordinator", &both, "--threads=1"]));
    service.client =
        Client::connect(&format!("{},{}", service.coordinator.address, second.address))
            .await
            .unwrap();
    let id = service.long_job_under_way().await;
    let owner = if second.process.log().contains("a job starts") {
        &mut second
    } else {
        &mut service.coordinator
    };
    owner.process.kill();
    service.assert_undisturbed(&id).await;
}

#[tokio::test]
async fn one_that_wakes_after_its_lease_changes_nothing() {
    let (service, second, id) = two_coordinators().await;
    service.coordinator.process.signal(Signal::STOP);
    // If the first coordinator was stopped inside a write, it holds SQLite's one lock, and the
    // second must wait for it.
    let _worker = service.cluster.worker(&second);
    tokio::time::sleep(std::time::Duration::from_secs(4)).await;
    service.coordinator.process.signal(Signal::CONT);
    service.assert_undisturbed(&id).await;
    let ends = [&service.coordinator, &second].map(|coordinator| {
        coordinator.process.log().matches(&format!("a job ended job=\"{id}\"")).count()
    });
    assert_eq!(ends.iter().sum::<usize>(), 1);
}

#[tokio::test]
async fn either_can_cancel_a_job_that_the_other_owns() {
    let (service, _second, id) = two_coordinators().await;
    service.client.cancel(&id).await.unwrap();
    assert_eq!(service.decrypted(service.keccak(b"a")).await, keccak256(b"a"));
    assert_eq!(service.client.job(&id).await.unwrap().state(), JobState::Cancelled);
    assert_eq!(service.client.status().await.unwrap().workers.len(), 1);
}

#[tokio::test]
async fn one_that_is_stopped_hands_its_jobs_on() {
    let (mut service, second, id) = two_coordinators().await;
    service.coordinator.process.signal(Signal::TERM);
    assert!(service.coordinator.process.exit().await.success());
    let _worker = service.cluster.worker(&second);
    service.assert_undisturbed(&id).await;
}
