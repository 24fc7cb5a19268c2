//! How a job moves through its stages, and what the scheduler reports of that.

use std::assert_matches;

use veilhash_circuit::{Algorithm, Circuit, Request};

use super::*;

#[test]
fn a_job_that_is_added_part_way_resumes_there() {
    let mut pool = Pool::with_workers(1);
    pool.add(1, JobSpec { next_stage: 2, ..serial("a") });
    assert_eq!(pool.task(1).work, Work::Stages(2..4));
    assert_eq!(pool.scheduler.gates_done(id(1)), Some(3200));
}

#[test]
fn progress_counts_finished_steps_and_the_running_tasks_share() {
    let mut pool = Pool::with_workers(1);
    pool.add(1, serial("a"));
    pool.answer(1, RIGHT);
    pool.beat(1, 0.25, &[]);
    assert_eq!(pool.scheduler.gates_done(id(1)), Some(3200 + 800));
}

#[test]
fn a_ticket_names_a_task_only_for_the_worker_that_holds_it() {
    let mut pool = Pool::with_workers(2);
    pool.add(1, serial("a"));
    let task = pool.task(1);
    assert_eq!(pool.scheduler.task(id(1), task.ticket), Some(&task));
    assert_eq!(pool.scheduler.task(id(2), task.ticket), None);
}

#[test]
fn a_worker_that_finishes_a_job_gets_the_next_at_once() {
    let mut pool = Pool::with_workers(1);
    pool.add(1, JobSpec { next_stage: 4, ..serial("a") });
    pool.add(2, serial("b"));
    assert_matches!(pool.answer(1, RIGHT)[..], [Action::Finish(..), Action::Assign(..)]);
}

#[test]
fn progress_counts_the_shards_that_have_returned() {
    let mut pool = with_the_key(4);
    pool.add(1, job("a"));
    pool.answer(1, RIGHT);
    assert_eq!(pool.scheduler.gates_done(id(1)), Some(1600 / 4));
}

#[test]
fn a_jobs_spec_follows_its_stage_and_its_first_workers_arithmetic() {
    let mut pool = Pool::with_workers(1);
    pool.add(1, serial("a"));
    pool.answer(1, RIGHT);
    let spec = pool.scheduler.job(id(1)).unwrap();
    assert_eq!((spec.next_stage, spec.arithmetic.as_deref()), (2, Some("kernel-1")));
}

#[test]
fn stages_without_gates_go_with_a_stage_that_outlasts_the_task_time() {
    let long = StageCost { gates: 8000, shards: 1, ..ROUND };
    let mut pool = Pool::with_workers(1);
    pool.add(1, JobSpec { stages: [OUTPUTS, long, OUTPUTS, long].into(), ..job("a") });
    assert_eq!(pool.task(1).work, Work::Stages(0..3));
}

#[test]
fn a_layer_narrower_than_the_worker_takes_as_long_as_a_full_one() {
    // A round has three layers, so it takes this worker 3 s, and not 1.6 s.
    let mut pool = Pool::with_workers(0);
    pool.join_with_width(1, 1000.0, 1000);
    pool.add(1, serial("a"));
    assert_eq!(pool.task(1).work, Work::Stages(0..3));
}

#[test]
fn a_keccak_round_costs_a_gate_a_bit_and_moves_the_state_both_ways() {
    let circuit = Circuit::new(&Request::secret_bytes(Algorithm::Keccak256, 135)).unwrap();
    let StageCost { gates, shards, depth, breadth, bytes } = StageCost::of(&circuit, 10)[12];
    assert_eq!((gates, shards, depth, breadth, bytes), (1600, 80, 3, 640, 2 * 1600 * 10));
}
