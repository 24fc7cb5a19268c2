//! Checked jobs, whose tasks run on two workers, and the workers that are set aside.

use std::assert_matches;

use super::*;

fn checked() -> JobSpec {
    JobSpec { checked: true, ..job("a") }
}

fn set_aside(workers: &[u128]) -> Event {
    Event::SetAside(workers.iter().map(ToString::to_string).collect())
}

#[test]
fn a_worker_that_lies_is_outvoted_and_set_aside() {
    let mut pool = Pool::with_workers(3);
    pool.add(1, checked());
    assert_eq!((pool.task(1).work, pool.tasks(3)), (pool.task(2).work, vec![]));
    pool.answer(1, WRONG);
    pool.answer(2, RIGHT);
    assert!(pool.answer(3, RIGHT).contains(&Action::SetAside("1".to_owned(), id(1))));

    pool.send(Event::WorkerLeft(id(1)));
    pool.join(1, 400.0);
    assert_eq!(pool.scheduler.worker_state(id(1)), Some(WorkerState::SetAside));
    pool.run();
    pool.assert_computed(1);
}

#[test]
fn a_disagreement_with_no_third_worker_fails_the_job() {
    let mut pool = Pool::with_workers(1);
    pool.add(1, checked());
    assert_eq!(pool.tasks(1), [], "one worker cannot check itself");
    pool.join(2, 400.0);
    pool.answer(1, WRONG);
    pool.answer(2, RIGHT);
    assert_eq!(pool.failure(), Some(&Failure::Undecided(vec!["1".to_owned(), "2".to_owned()])));
}

#[test]
fn a_name_that_is_set_aside_before_its_worker_joins_gets_no_task() {
    let mut pool = Pool::with_workers(0);
    pool.send(set_aside(&[1]));
    pool.join(1, 400.0);
    pool.add(1, serial("a"));
    assert_eq!(pool.scheduler.worker_state(id(1)), Some(WorkerState::SetAside));
    assert_eq!(pool.scheduler.workers_in_service().count(), 0);
    assert_eq!(pool.scheduler.stalled_jobs(), [(id(1), 0)]);
}

#[test]
fn setting_a_busy_worker_aside_moves_its_task_and_costs_the_job_no_attempt() {
    let mut pool = Pool::with_workers(3);
    pool.add(1, JobSpec { attempts: 2, ..serial("a") });
    pool.add(2, serial("b"));
    let revoked = pool.task(1);
    let actions = pool.send(set_aside(&[1]));
    let moved = pool.task(3);
    assert_eq!(moved.work, revoked.work);
    assert_eq!(
        actions,
        [Action::Revoke(id(1), revoked.ticket), Action::Assign(id(3), vec![moved])]
    );
    assert_eq!(pool.send(Event::Returned(revoked.ticket, WRONG)), []);
    assert_eq!(pool.send(set_aside(&[1])), [], "the same names again change nothing");
    pool.run();
    (1..=2).for_each(|job| pool.assert_computed(job));
}

#[test]
fn a_worker_that_is_no_longer_set_aside_gets_tasks_again() {
    let mut pool = Pool::with_workers(2);
    pool.send(set_aside(&[1, 2]));
    pool.add(1, serial("a"));
    pool.send(set_aside(&[1]));
    assert_eq!((pool.tasks(1), pool.task(2).job), (vec![], id(1)));
}

#[test]
fn setting_aside_the_only_worker_that_could_break_a_tie_fails_the_job() {
    let mut pool = Pool::with_workers(3);
    pool.add(1, checked());
    pool.answer(1, WRONG);
    pool.answer(2, RIGHT);
    assert_eq!(pool.failure(), None);
    pool.send(set_aside(&[3]));
    assert_matches!(pool.failure(), Some(Failure::Undecided(_)));
}

#[test]
fn an_outvoted_worker_loses_its_task_of_another_job() {
    let mut pool = Pool::with_workers(3);
    pool.add(1, checked());
    pool.answer(1, WRONG);
    pool.add(2, serial("b"));
    let other = pool.task(1);
    pool.answer(2, RIGHT);
    assert!(pool.answer(3, RIGHT).contains(&Action::Revoke(id(1), other.ticket)));
}

#[test]
fn a_worker_that_failed_an_earlier_step_may_check_a_later_one() {
    let mut pool = Pool::with_workers(3);
    pool.add(1, checked());
    pool.fail(1);
    pool.answer(2, RIGHT);
    pool.beat(2, 0.0, &["b's key"]);
    pool.add(2, serial("b"));
    pool.answer(3, RIGHT);
    assert_eq!([1, 2, 3].map(|worker| pool.task(worker).job), [1, 2, 1].map(id));
}

#[test]
fn one_output_of_two_is_half_a_checked_tasks_progress() {
    let mut pool = Pool::with_workers(2);
    pool.add(1, checked());
    pool.answer(1, RIGHT);
    assert_eq!(pool.scheduler.gates_done(id(1)), Some(3200 / 2));
}
