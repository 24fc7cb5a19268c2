//! Workers that have a second engine.

use super::*;

fn engines(first_speed: f64) -> Vec<EngineSpec> {
    let engine = |(arithmetic, gates_per_second): (&str, f64)| EngineSpec {
        arithmetic: arithmetic.to_owned(),
        gates_per_second,
        width: 1,
    };
    [("kernel-1", first_speed), ("second", 400.0)].map(engine).into()
}

fn on_second_engine() -> JobSpec {
    JobSpec { arithmetic: Some("second".to_owned()), ..serial("a") }
}

#[test]
fn only_a_worker_that_has_a_jobs_engine_is_given_it() {
    let mut pool = Pool::with_workers(1);
    pool.add(1, on_second_engine());
    assert_eq!(pool.scheduler.stalled_jobs(), [(id(1), 0)]);
    pool.join_with(2, engines(400.0));
    assert_eq!((pool.tasks(1).len(), pool.tasks(2).len()), (0, 1));
    pool.run();
    pool.assert_computed(1);
}

#[test]
fn a_task_is_sized_by_the_speed_of_its_own_engine() {
    let mut pool = Pool::with_workers(0);
    pool.join_with(1, engines(400.0));
    let speeds = vec![None, Some(800.0)];
    pool.send(Event::Heartbeat { worker: id(1), progress: 0.0, speeds, keys: Vec::new() });
    pool.add(2, on_second_engine());
    assert_eq!(pool.task(1).work, Work::Stages(0..5));
    pool.add(1, serial("a"));
    pool.answer(1, RIGHT);
    assert_eq!(pool.task(1).work, Work::Stages(0..2));
    assert_eq!(pool.scheduler.job(id(1)).unwrap().arithmetic.as_deref(), Some("kernel-1"));
}

#[test]
fn a_job_does_not_wait_for_a_worker_that_is_faster_only_on_another_engine() {
    let mut pool = Pool::with_workers(0);
    pool.join_with(1, engines(1e6));
    pool.join_with(2, engines(400.0));
    pool.add(1, serial("a"));
    pool.add(2, on_second_engine());
    assert_eq!((pool.task(1).job, pool.task(2).job), (id(1), id(2)));
}

#[test]
fn an_engine_without_width_takes_no_bundle() {
    let mut pool = Pool::with_workers(0);
    pool.join_with_width(1, 400.0, 0);
    pool.add_all([narrow("a"), narrow("a")]);
    assert_eq!(pool.task(1).job, id(1));
}
