//! Which job goes next, to which workers, and in what pieces.

use super::*;

fn with_the_key(workers: u128) -> Pool {
    let mut pool = Pool::with_workers(workers);
    (1..=workers).for_each(|worker| pool.beat(worker, 0.0, &["a's key"]));
    pool
}

#[test]
fn with_work_for_all_each_worker_gets_whole_rounds() {
    let mut pool = with_the_key(2);
    pool.send(Event::JobsAdded(vec![(id(1), job("a")), (id(2), job("a"))]));
    assert_eq!([pool.task(1).work, pool.task(2).work], [Work::Stages(0..2), Work::Stages(0..2)]);
}

#[test]
fn idle_workers_share_a_round_by_their_speeds() {
    let mut pool = with_the_key(1);
    pool.join(2, 1200.0);
    pool.beat(2, 0.0, &["a's key"]);
    pool.add(1, job("a"));
    assert_eq!(
        [pool.task(2).work, pool.task(1).work],
        [0..60, 60..80].map(|shards| Work::Shards { stage: 0, shards })
    );
    pool.run();
    pool.assert_computed(1);
}

#[test]
fn a_worker_faster_than_the_link_gets_the_whole_permutation() {
    let mut pool = with_the_key(8);
    pool.join(9, 100_000.0);
    pool.add(1, job("a"));
    assert_eq!((pool.task(9).work, pool.scheduler.tickets.len()), (Work::Stages(0..STAGES), 1));
}

#[test]
fn a_job_waits_for_a_busy_gpu_unless_the_queue_is_long_or_the_gpu_is_lost() {
    let busy_gpu = || {
        let mut pool = with_the_key(1);
        pool.join(9, 100_000.0);
        (1..=2).for_each(|number| pool.add(number, job("a")));
        assert_eq!((pool.task(9).job, pool.tasks(1)), (id(1), vec![]));
        pool
    };
    let mut pool = busy_gpu();
    pool.answer(9, RIGHT);
    assert_eq!((pool.task(9).job, pool.task(9).work), (id(2), Work::Stages(0..STAGES)));

    let mut pool = busy_gpu();
    (3..=130).for_each(|number| pool.add(number, job("a")));
    assert_eq!(pool.task(1).job, id(2));

    let mut pool = busy_gpu();
    pool.send(Event::WorkerLeft(id(9)));
    pool.run();
    (1..=2).for_each(|job| pool.assert_computed(job));
}

#[test]
fn an_idle_worker_loads_the_key_and_then_helps() {
    let mut pool = Pool::with_workers(2);
    pool.add(1, job("a"));
    assert_eq!([pool.task(1).work, pool.task(2).work], [Work::Stages(0..1), Work::LoadKey]);
    pool.answer(2, RIGHT);
    pool.answer(1, RIGHT);
    assert!(matches!(pool.task(2).work, Work::Shards { stage: 1, .. }));
}

#[test]
fn a_worker_that_holds_the_key_is_preferred() {
    let mut pool = Pool::with_workers(3);
    pool.beat(2, 0.0, &["a's key"]);
    pool.add(1, serial("a"));
    assert_eq!(pool.task(2).job, id(1));
}

#[test]
fn tenants_take_turns_however_many_jobs_each_has() {
    let mut pool = Pool::with_workers(1);
    (1..=6).for_each(|number| pool.add(number, JobSpec { key: number.to_string(), ..serial("a") }));
    pool.add(7, serial("b"));
    pool.run();
    assert_eq!(pool.finished()[..2], [1, 7]);
}

#[test]
fn a_short_job_does_not_wait_behind_a_long_one() {
    let mut pool = Pool::with_workers(1);
    pool.add(1, JobSpec { size_class: 3, ..serial("a") });
    pool.add(2, serial("a"));
    pool.run();
    assert_eq!(pool.finished(), [2, 1]);
}

#[test]
fn narrow_jobs_of_one_key_share_a_batch_and_retry_alone() {
    let mut pool = Pool::with_workers(1);
    pool.send(Event::JobsAdded(
        (1..=4).map(|number| (id(number), narrow(if number == 3 { "b" } else { "a" }))).collect(),
    ));
    assert_eq!(pool.tasks(1).iter().map(|task| task.job).collect::<Vec<_>>(), [1, 2, 4].map(id));

    pool.send(Event::JobRemoved(id(3)));
    pool.send(Event::WorkerLeft(id(1)));
    pool.join(2, 400.0);
    assert_eq!(pool.task(2).job, id(1));
}

#[test]
fn a_job_stays_within_one_arithmetic() {
    let mut pool = Pool::with_workers(1);
    pool.add(1, serial("a"));
    let other = WorkerSpec {
        name: "other".to_owned(),
        arithmetic: "reference-1".to_owned(),
        gates_per_second: 1e4,
        width: 4,
    };
    pool.send(Event::WorkerJoined(id(2), other));
    pool.send(Event::WorkerLeft(id(1)));
    assert_eq!((pool.tasks(2), pool.scheduler.stalled_jobs()), (vec![], vec![(id(1), 1)]));
}
