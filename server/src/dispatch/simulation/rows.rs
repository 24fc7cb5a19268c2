//! Scenarios with rows, and with the second engine. A group takes six seconds on one worker.

use veilhash_keys::EngineKind;

use super::store::broken;
use super::worker::honest;
use super::*;

fn submit_rows(cluster: &Cluster, coordinator: &Coordinator, groups: u64) -> JobId {
    let id = cluster.submit(coordinator, "x");
    cluster.tables().row(id).record.group_count = groups;
    id
}

#[tokio::test(start_paused = true)]
async fn two_coordinators_share_a_job_and_hold_only_a_few_of_its_groups() {
    let mut cluster = Cluster::new(1);
    let coordinators = [cluster.coordinator().await, cluster.coordinator().await];
    cluster.worker(&coordinators[0], honest("a"));
    cluster.worker(&coordinators[1], honest("b"));
    let id = submit_rows(&cluster, &coordinators[0], 40);
    sleep(3 * SECOND).await;
    assert_eq!(cluster.tables().groups_of(id).count(), 2 * 10);
    cluster.succeeds(id).await;
    let tables = cluster.tables();
    tables.groups_of(id).for_each(|group| group.assert_succeeded());
    let tasks = |name| tables.assignments.iter().filter(|(worker, _)| *worker == name).count();
    assert_eq!([tasks("a"), tasks("b")], [60, 60]);
}

#[tokio::test(start_paused = true)]
async fn groups_that_cannot_load_do_not_make_way_for_ever_more() {
    let mut cluster = Cluster::new(1);
    let coordinator = cluster.coordinator().await;
    cluster.worker(&coordinator, honest("w"));
    let id = submit_rows(&cluster, &coordinator, 1000);
    cluster.tables().row(id).load_setback = Some(broken().into());
    sleep(10 * SECOND).await;
    assert!(cluster.tables().groups_of(id).count() <= 20);
}

#[tokio::test(start_paused = true)]
async fn cancelling_a_job_frees_the_workers_of_all_its_groups_at_once() {
    let mut cluster = Cluster::new(1);
    let coordinator = cluster.coordinator().await;
    cluster.worker(&coordinator, honest("w"));
    let id = submit_rows(&cluster, &coordinator, 5);
    let next = cluster.submit(&coordinator, "x");
    sleep(SECOND / 4).await;
    cluster.tables().cancel(id);
    coordinator.dispatcher.notify(Notice::JobGone(id));
    sleep(SECOND / 4).await;
    let tables = cluster.tables();
    assert_eq!((tables.assignments.len(), tables.assignments[1].1[0].job), (2, next));
}

#[tokio::test(start_paused = true)]
async fn a_job_on_the_second_engine_waits_for_a_worker_that_has_it() {
    let mut cluster = Cluster::new(1);
    let coordinator = cluster.coordinator().await;
    cluster.worker(&coordinator, honest("small"));
    let id = cluster.submit(&coordinator, "x");
    cluster.tables().row(id).record.engine = EngineKind::Batch;
    cluster.succeeds(cluster.submit(&coordinator, "x")).await;
    assert_eq!(cluster.tables().jobs[&id].record.claims, 0);
    cluster.worker(&coordinator, Traits { runs_batch: true, ..honest("large") });
    cluster.succeeds(id).await;
}
