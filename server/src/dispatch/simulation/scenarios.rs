//! One staged fault at a time. A job takes six seconds on one worker.

use veilhash_scheduler::WorkerState;

use super::store::{Fault, StoreCall, TIMEOUT, answered_after, broken};
use super::worker::honest;
use super::*;
use crate::dispatch::Setback;
use crate::store::JobFailure;

/// A coordinator with one worker, and what cuts the worker off.
async fn one_worker() -> (Cluster, Coordinator, CancellationToken) {
    let mut cluster = Cluster::new(1);
    let coordinator = cluster.coordinator().await;
    let worker = cluster.worker(&coordinator, honest("w"));
    (cluster, coordinator, worker)
}

fn stage_faults(cluster: &Cluster, call: StoreCall, faults: &[Fault]) {
    cluster.tables().next_faults.insert(call, faults.iter().rev().copied().collect());
}

fn damaged() -> Option<Setback> {
    Some(Setback::Final(JobFailure::new("STORAGE_DAMAGED", "")))
}

fn metric(coordinator: &Coordinator, name: &str) -> u64 {
    let page = coordinator.metrics.encode();
    let prefix = format!("veilhash_{name} ");
    page.lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn an_undisturbed_job_starts_at_once_and_shows_its_progress() {
    let (cluster, coordinator, _) = one_worker().await;
    sleep(SECOND + SECOND / 4).await;
    let mut endings = coordinator.dispatcher.endings();
    let id = cluster.submit(&coordinator, "x");
    sleep(SECOND / 4).await;
    assert_eq!(cluster.tables().assignments.len(), 1, "it did not wait for a tick");
    cluster.until("progress shows", |tables| tables.jobs[&id].record.done == 2000).await;
    assert_eq!(metric(&coordinator, "gates_per_second"), 1000);
    assert_eq!(metric(&coordinator, "key_cache_bytes"), 7);
    cluster.succeeds(id).await;
    assert_eq!(endings.recv().await, Ok(id));

    let tables = cluster.tables();
    assert_eq!((tables.jobs[&id].record.claims, tables.calls[&StoreCall::Checkpoint]), (1, 1));
    assert_eq!((tables.outputs_counted, tables.fenced_writes), (3, 0));
    assert_eq!(metric(&coordinator, "gates_total"), 6000);
}

#[tokio::test(start_paused = true)]
async fn a_coordinator_that_lost_its_lease_claims_its_own_job_again() {
    let (cluster, coordinator, _) = one_worker().await;
    let _other = cluster.coordinator().await;
    let id = cluster.submit(&coordinator, "x");
    cluster.until("it runs", |tables| !tables.assignments.is_empty()).await;
    cluster.tables().cut_off.insert(coordinator.owner);
    cluster.until("the other requeues it", |tables| tables.jobs[&id].owner.is_none()).await;
    cluster.tables().cut_off.clear();
    cluster.succeeds(id).await;
    assert_eq!(cluster.tables().jobs[&id].record.claims, 2);
    cluster.succeeds(cluster.submit(&coordinator, "x")).await;
}

#[tokio::test(start_paused = true)]
async fn a_job_is_claimed_again_while_the_loop_still_runs_it() {
    let (cluster, coordinator, _) = one_worker().await;
    let _other = cluster.coordinator().await;
    let id = cluster.submit(&coordinator, "x");
    cluster.until("it runs", |tables| !tables.assignments.is_empty()).await;
    // The row changes under the loop, and a claim comes before the renewal that would show it.
    stage_faults(&cluster, StoreCall::Renew, &[Fault::Slow(2 * SECOND, Duration::ZERO); 2]);
    cluster.tables().row(id).owner = None;
    cluster.tables().row(id).record.state = JobState::Queued;
    coordinator.dispatcher.notify(Notice::JobsQueued);
    cluster.succeeds(id).await;
    assert_eq!(cluster.tables().jobs[&id].loads, [0, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_silent_database_ends_readiness_with_the_lease_and_admits_nothing() {
    let (cluster, coordinator, _) = one_worker().await;
    sleep(SECOND / 2).await;
    stage_faults(&cluster, StoreCall::Renew, &[Fault::Silent(None)]);
    sleep(TIMING.lease - SECOND).await;
    assert!(coordinator.dispatcher.is_ready());
    sleep(2 * SECOND).await;
    assert!(!coordinator.dispatcher.is_ready());
    let id = cluster.submit(&coordinator, "x");
    sleep(SECOND).await;
    assert_eq!(cluster.state(id), JobState::Queued);
    cluster.succeeds(id).await;
    assert!(coordinator.dispatcher.is_ready());
}

#[tokio::test(start_paused = true)]
async fn a_failing_database_ends_readiness_at_once_and_is_asked_once_a_tick() {
    let (mut cluster, coordinator, _) = one_worker().await;
    sleep(SECOND / 2).await;
    stage_faults(&cluster, StoreCall::Renew, &[Fault::Refused; 100]);
    sleep(SECOND).await;
    assert!(!coordinator.dispatcher.is_ready());
    let renewals = cluster.tables().calls[&StoreCall::Renew];
    for name in ["a", "b", "c"] {
        cluster.worker(&coordinator, honest(name));
        sleep(SECOND / 10).await;
    }
    assert_eq!(cluster.tables().calls[&StoreCall::Renew], renewals);
}

#[tokio::test(start_paused = true)]
async fn a_loop_has_its_lease_before_it_runs_and_is_not_ready_once_dead() {
    let (_cluster, coordinator, _) = one_worker().await;
    let dispatcher = coordinator.dispatcher.clone();
    assert!(dispatcher.is_ready());
    coordinator.kill().await;
    assert!(!dispatcher.is_ready());
}

#[tokio::test(start_paused = true)]
async fn a_claim_whose_answer_is_lost_is_given_back() {
    let (cluster, coordinator, _) = one_worker().await;
    stage_faults(&cluster, StoreCall::Claim, &[Fault::AnswerLost]);
    let id = cluster.submit(&coordinator, "x");
    cluster.succeeds(id).await;
    assert_eq!(cluster.tables().jobs[&id].record.claims, 2);
}

#[tokio::test(start_paused = true)]
async fn a_job_whose_claim_always_fails_is_tried_ever_less_often() {
    let (cluster, coordinator, _) = one_worker().await;
    stage_faults(&cluster, StoreCall::Claim, &[Fault::AnswerLost; 100]);
    let id = cluster.submit(&coordinator, "x");
    sleep(60 * SECOND).await;
    assert!((3..8).contains(&cluster.tables().jobs[&id].record.claims));
}

#[tokio::test(start_paused = true)]
async fn a_claim_whose_answer_is_slow_is_kept() {
    let (cluster, coordinator, _) = one_worker().await;
    stage_faults(&cluster, StoreCall::Claim, &[answered_after(3)]);
    let id = cluster.submit(&coordinator, "x");
    cluster.succeeds(id).await;
    assert_eq!(cluster.tables().jobs[&id].record.claims, 1);
}

#[tokio::test(start_paused = true)]
async fn a_late_requeue_does_not_take_a_later_claim_away() {
    let (mut cluster, coordinator, worker) = one_worker().await;
    let id = cluster.submit(&coordinator, "x");
    cluster.until("it runs", |tables| !tables.assignments.is_empty()).await;
    stage_faults(&cluster, StoreCall::Requeue, &[Fault::Silent(Some(TIMEOUT + 4 * SECOND))]);
    worker.cancel();
    sleep(SECOND).await;
    cluster.worker(&coordinator, honest("next"));
    cluster.succeeds(id).await;
    let tables = cluster.tables();
    assert_eq!((tables.jobs[&id].record.claims, tables.fenced_writes > 0), (2, true));
}

#[tokio::test(start_paused = true)]
async fn a_job_that_cannot_load_says_why_and_holds_up_no_other() {
    let (cluster, coordinator, _) = one_worker().await;
    let stuck = cluster.submit(&coordinator, "x");
    cluster.tables().row(stuck).load_setback = Some(broken().into());
    for tenant in ["x", "y"] {
        cluster.succeeds(cluster.submit(&coordinator, tenant)).await;
    }
    sleep(120 * SECOND).await;
    let record = cluster.tables().jobs[&stuck].record.clone();
    assert_eq!(record.detail, "waiting to try again: the server's storage is full");
    assert_eq!(record.claims, 8, "its pauses double from one second to 32");
    cluster.tables().row(stuck).load_setback = None;
    cluster.until("it runs", |tables| tables.jobs[&stuck].record.done > 0).await;
    assert_eq!(cluster.tables().jobs[&stuck].record.detail, "");
    cluster.succeeds(stuck).await;
}

#[tokio::test(start_paused = true)]
async fn a_slow_load_holds_up_only_its_own_bundle_and_that_only_briefly() {
    let (cluster, coordinator, _) = one_worker().await;
    let [slow, sibling, other] = ["x", "x", "y"].map(|tenant| cluster.submit(&coordinator, tenant));
    cluster.tables().row(slow).load_time = 100 * SECOND;
    sleep(SECOND / 2).await;
    assert_eq!(cluster.tables().assignments[0].1[0].job, other);
    cluster.succeeds(sibling).await;
    assert_eq!(cluster.tables().jobs[&slow].loads, [0; 0]);
}

#[tokio::test(start_paused = true)]
async fn jobs_that_come_together_share_a_bundle_and_a_failing_key_blames_no_worker() {
    let mut cluster = Cluster::new(1);
    let coordinator = cluster.coordinator().await;
    cluster.worker(&coordinator, Traits { width: 1000, ..honest("wide") });
    cluster.tables().key_setback = Some(broken().into());
    let jobs = [(); 3].map(|()| cluster.submit(&coordinator, "x"));
    sleep(60 * SECOND).await;
    assert_eq!(cluster.tables().assignments[0].1.len(), 3);
    assert_eq!(metric(&coordinator, "task_retries_total"), 0);
    cluster.tables().key_setback = None;
    for id in jobs {
        cluster.succeeds(id).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_whole_bundle_is_ready_when_the_one_before_it_ends() {
    let mut cluster = Cluster::new(1);
    let coordinator = cluster.coordinator().await;
    let jobs = [(); 24].map(|()| cluster.submit(&coordinator, "x"));
    cluster.worker(&coordinator, Traits { width: 1000, ..honest("wide") });
    sleep(5 * SECOND).await;
    let held = |job: &&JobId| !cluster.tables().jobs[*job].loads.is_empty();
    assert_eq!(jobs.iter().filter(held).count(), 2 * veilhash_scheduler::MAX_BUNDLE_JOBS);
}

#[tokio::test(start_paused = true)]
async fn a_damaged_blob_fails_its_job_alone() {
    let (cluster, coordinator, _) = one_worker().await;
    let [at_load, in_task, sound] = [(); 3].map(|()| cluster.submit(&coordinator, "x"));
    cluster.tables().row(at_load).load_setback = damaged();
    cluster.tables().row(in_task).part_setback = damaged();
    cluster.succeeds(sound).await;
    for id in [at_load, in_task] {
        assert_eq!(cluster.tables().jobs[&id].record.reason, "STORAGE_DAMAGED");
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_disk_keeps_a_result_waiting_while_the_next_job_runs() {
    let (cluster, coordinator, _) = one_worker().await;
    stage_faults(&cluster, StoreCall::End, &[Fault::Refused; 5]);
    stage_faults(&cluster, StoreCall::Checkpoint, &[Fault::Refused; 100]);
    let [first, second] = [(); 2].map(|()| cluster.submit(&coordinator, "x"));
    let says_why =
        |tables: &Tables| tables.jobs[&first].record.detail.contains("cannot be stored yet");
    cluster.until("it says why", says_why).await;
    assert_eq!(cluster.tables().assignments.last().unwrap().1[0].job, second);
    cluster.succeeds(first).await;
    assert_eq!(cluster.tables().jobs[&first].loads, [0], "it was not computed again");
}

#[tokio::test(start_paused = true)]
async fn a_killed_coordinators_job_goes_on_from_its_checkpoint() {
    let (mut cluster, coordinator, _) = one_worker().await;
    let id = cluster.submit(&coordinator, "x");
    cluster.until("it has a checkpoint", |tables| tables.jobs[&id].checkpoint.is_some()).await;
    coordinator.kill().await;
    let next = cluster.coordinator().await;
    cluster.worker(&next, honest("w"));
    cluster.succeeds(id).await;
    assert_eq!(cluster.tables().jobs[&id].loads, [0, 4]);
}

#[tokio::test(start_paused = true)]
async fn checkpoints_go_on_after_one_fails() {
    let (cluster, coordinator, _) = one_worker().await;
    stage_faults(&cluster, StoreCall::Checkpoint, &[Fault::Refused; 100]);
    for tenant in ["a", "b", "c", "d", "e", "f"] {
        cluster.submit(&coordinator, tenant);
    }
    cluster.until("all succeed", |tables| tables.count(JobState::Succeeded) == 6).await;
    assert!(cluster.tables().calls[&StoreCall::Checkpoint] > 6, "some job tried twice");
}

#[tokio::test(start_paused = true)]
async fn a_state_that_is_saved_is_not_written_again_when_its_job_is_requeued() {
    let (cluster, coordinator, worker) = one_worker().await;
    let id = cluster.submit(&coordinator, "x");
    cluster.until("it has a checkpoint", |tables| tables.jobs[&id].checkpoint.is_some()).await;
    sleep(SECOND / 4).await;
    worker.cancel();
    cluster.until("it is requeued", |tables| tables.count(JobState::Queued) == 1).await;
    assert_eq!(cluster.tables().calls[&StoreCall::Checkpoint], 1);
}

#[tokio::test(start_paused = true)]
async fn a_stopped_coordinator_saves_its_jobs_and_gives_them_up_at_once() {
    let (mut cluster, coordinator, _) = one_worker().await;
    let id = cluster.submit(&coordinator, "x");
    sleep(3 * SECOND).await;
    let asked = Instant::now();
    coordinator.stop().await;
    assert!(asked.elapsed() < SECOND);
    assert_eq!(cluster.state(id), JobState::Queued);
    let next = cluster.coordinator().await;
    assert_eq!(next.dispatcher.status().borrow().workers, [], "its lease is gone");
    cluster.worker(&next, honest("w"));
    cluster.succeeds(id).await;
    assert_eq!(cluster.tables().jobs[&id].loads, [0, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_job_starts_over_when_its_arithmetic_is_gone_unless_it_was_asked_for() {
    let (mut cluster, coordinator, old) = one_worker().await;
    let [free, pinned] = ["x", "y"].map(|tenant| cluster.submit(&coordinator, tenant));
    cluster.tables().row(pinned).record.arithmetic = Some("one".to_owned());
    cluster.tables().row(pinned).record.any_arithmetic = false;
    cluster.until("it has a checkpoint", |tables| tables.jobs[&free].checkpoint.is_some()).await;
    old.cancel();
    cluster.worker(&coordinator, Traits { arithmetic: "two", ..honest("new") });
    cluster.succeeds(free).await;
    assert_eq!(cluster.tables().jobs[&free].loads, [0, 0]);
    assert_eq!(cluster.state(pinned), JobState::Queued);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_job_frees_its_worker_whichever_coordinator_was_asked() {
    for is_told in [true, false] {
        let (cluster, coordinator, _) = one_worker().await;
        let [cancelled, next] = [(); 2].map(|()| cluster.submit(&coordinator, "x"));
        sleep(SECOND / 4).await;
        cluster.tables().cancel(cancelled);
        if is_told {
            coordinator.dispatcher.notify(Notice::JobGone(cancelled));
        }
        sleep(if is_told { SECOND / 4 } else { SECOND }).await;
        assert_eq!(cluster.tables().assignments.last().unwrap().1[0].job, next);
    }
}

#[tokio::test(start_paused = true)]
async fn failed_attempts_are_counted_across_claims() {
    let mut cluster = Cluster::new(1);
    let coordinator = cluster.coordinator().await;
    let id = cluster.submit(&coordinator, "x");
    stage_faults(&cluster, StoreCall::Requeue, &[Fault::Refused]);
    for _ in 0..3 {
        let gone = cluster.worker(&coordinator, Traits { is_frozen: true, ..honest("frozen") });
        gone.cancelled().await;
        sleep(3 * SECOND).await;
    }
    assert_eq!(cluster.tables().jobs[&id].record.reason, "TASK_KEEPS_FAILING");
}

#[tokio::test(start_paused = true)]
async fn a_task_that_workers_give_up_fails_its_job() {
    let (cluster, coordinator, _) = one_worker().await;
    let id = cluster.submit(&coordinator, "x");
    cluster.tables().row(id).defeats_workers = true;
    sleep(SECOND).await;
    assert!(cluster.tables().jobs[&id].record.detail.ends_with("worker w reported: it cannot"));
}

#[tokio::test(start_paused = true)]
async fn a_liar_stays_set_aside_across_a_restart_until_it_is_readmitted() {
    let liar = Traits { lies: true, ..honest("liar") };
    let mut cluster = Cluster::new(1);
    let coordinator = cluster.coordinator().await;
    for traits in [liar, honest("a"), honest("b")] {
        cluster.worker(&coordinator, traits);
    }
    let id = cluster.submit(&coordinator, "x");
    cluster.tables().row(id).record.checked = true;
    cluster.succeeds(id).await;
    coordinator.stop().await;

    let next = cluster.coordinator().await;
    cluster.worker(&next, liar);
    let id = cluster.submit(&next, "x");
    sleep(10 * SECOND).await;
    assert_eq!(next.dispatcher.status().borrow().workers[0].state, WorkerState::SetAside);
    assert_eq!(cluster.state(id), JobState::Queued);
    cluster.tables().set_aside.clear();
    cluster.succeeds(id).await;
}

#[tokio::test(start_paused = true)]
async fn tenants_share_the_room_for_jobs_and_a_shorter_job_always_gets_in() {
    let (mut cluster, coordinator, _) = one_worker().await;
    cluster.worker(&coordinator, honest("second"));
    cluster.worker(&coordinator, honest("third"));
    for tenant in ["x", "y"].repeat(20) {
        cluster.submit(&coordinator, tenant);
    }
    sleep(2 * SECOND + SECOND / 2).await;
    assert_eq!(cluster.tables().count(JobState::Running), 2 * 7, "eight, and two for each worker");
    let short = cluster.submit(&coordinator, "x");
    cluster.tables().row(short).record.size_class = 0;
    sleep(SECOND / 4).await;
    assert_eq!(cluster.tables().count(JobState::Running), 2 * 7 + 1);
    assert_eq!(cluster.state(short), JobState::Running);
}

#[tokio::test(start_paused = true)]
async fn a_tenants_quota_counts_its_own_jobs_and_grows_by_two_for_each_worker() {
    let (mut cluster, coordinator, _) = one_worker().await;
    for name in ["b", "c", "d"] {
        cluster.worker(&coordinator, honest(name));
    }
    for _ in 0..20 {
        cluster.submit(&coordinator, "x");
    }
    sleep(SECOND + SECOND / 2).await;
    assert_eq!(cluster.tables().count(JobState::Running), 8 + 2 * 4);
    let newcomer = cluster.submit(&coordinator, "y");
    sleep(SECOND / 4).await;
    assert_eq!(cluster.state(newcomer), JobState::Running);
    assert_eq!(cluster.tables().count(JobState::Running), 8 + 2 * 4 + 1);
}

#[tokio::test(start_paused = true)]
async fn checkpoints_keep_their_interval() {
    let (cluster, coordinator, _) = one_worker().await;
    // It waits behind another job, so a checkpoint is due after its first step.
    let [ahead, id] = [(); 2].map(|()| cluster.submit(&coordinator, "x"));
    cluster.succeeds(ahead).await;
    cluster.succeeds(id).await;
    let saved = cluster.tables().jobs[&id].checkpoint.unwrap();
    assert_eq!(saved.stage, 2, "its second step ended too soon after that one");
}
