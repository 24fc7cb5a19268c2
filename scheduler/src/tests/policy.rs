//! Which job goes next, and to which worker.

use super::*;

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
fn a_job_stays_within_one_arithmetic() {
    let mut pool = Pool::with_workers(1);
    pool.add(1, serial("a"));
    let other =
        EngineSpec { arithmetic: "reference-1".to_owned(), gates_per_second: 1e4, width: 4 };
    pool.join_with(2, vec![other]);
    pool.send(Event::WorkerLeft(id(1)));
    assert_eq!((pool.tasks(2), pool.scheduler.stalled_jobs()), (vec![], vec![(id(1), 1)]));
}

#[test]
fn a_job_waits_only_for_a_worker_that_is_eight_times_faster() {
    for (gates_per_second, waits) in [(3199.0, false), (3200.0, true)] {
        let mut pool = Pool::with_workers(1);
        pool.join(9, gates_per_second);
        (1..=2).for_each(|number| pool.add(number, serial("a")));
        assert_eq!(pool.tasks(1).is_empty(), waits);
    }
}

#[test]
fn a_short_job_a_checked_job_and_a_retry_do_not_wait_for_a_busy_gpu() {
    let add_busy_gpu = |pool: &mut Pool| {
        pool.join(9, 100_000.0);
        pool.add(9, narrow("b"));
        assert_eq!(pool.task(9).job, id(9));
    };
    let short = JobSpec {
        stages: [StageCost { gates: 100, shards: 1, breadth: 40, ..ROUND }].into(),
        ..job("a")
    };
    for spec in [short, JobSpec { checked: true, ..serial("a") }] {
        let mut pool = Pool::with_workers(1);
        add_busy_gpu(&mut pool);
        pool.add(1, spec);
        assert_eq!(pool.task(1).job, id(1));
    }

    let mut pool = Pool::with_workers(2);
    pool.add(1, serial("a"));
    add_busy_gpu(&mut pool);
    pool.fail(1);
    assert_eq!(pool.task(2).job, id(1));
}
