//! How a job moves through its stages, and what the scheduler reports of that.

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
    assert!(matches!(pool.answer(1, RIGHT)[..], [Action::Finish(..), Action::Assign(..)]));
}
