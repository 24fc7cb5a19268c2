//! Workers that are lost, hang, fail or leave, and events that come too late.

use std::assert_matches;

use super::*;
use crate::pool::STALL_TIMEOUT;

#[test]
fn a_lost_workers_task_goes_to_another() {
    let mut pool = Pool::with_workers(2);
    pool.add(1, serial("a"));
    let lost = pool.task(1);
    pool.send(Event::WorkerLeft(id(1)));
    assert_eq!(pool.task(2).work, lost.work);
    pool.run();
    pool.assert_computed(1);
}

#[test]
fn a_silent_worker_is_dismissed_and_its_late_output_ignored() {
    let mut pool = Pool::with_workers(2);
    pool.add(1, serial("a"));
    let late = pool.task(1);
    pool.now = TIMEOUT;
    pool.beat(2, 0.0, &[]);
    assert_eq!(pool.send(Event::Tick), []);
    pool.now += Duration::from_millis(1);
    assert!(pool.send(Event::Tick).contains(&Action::Dismiss(id(1), Dismissal::Unresponsive)));
    assert_eq!(pool.send(Event::Returned(late.ticket, WRONG)), []);
    pool.run();
    pool.assert_computed(1);
}

#[test]
fn a_worker_whose_task_makes_no_progress_is_dismissed() {
    let mut pool = Pool::with_workers(1);
    pool.add(1, serial("a"));
    pool.now = Duration::from_secs(100);
    pool.beat(1, 0.5, &[]);
    pool.now += STALL_TIMEOUT;
    pool.beat(1, 0.5, &[]);
    assert_eq!(pool.send(Event::Tick), []);
    pool.now += Duration::from_millis(1);
    assert!(pool.send(Event::Tick).contains(&Action::Dismiss(id(1), Dismissal::Unresponsive)));
}

#[test]
fn a_draining_worker_finishes_its_task_and_is_dismissed() {
    let mut pool = Pool::with_workers(2);
    pool.add(1, serial("a"));
    assert_eq!(pool.scheduler.worker_state(id(1)), Some(WorkerState::Busy));
    assert_eq!(pool.send(Event::WorkerDraining(id(1))), []);
    assert_eq!(pool.scheduler.worker_state(id(1)), Some(WorkerState::Draining));
    assert!(pool.answer(1, RIGHT).contains(&Action::Dismiss(id(1), Dismissal::Drained)));
    assert_eq!(pool.task(2).work, Work::Stages(2..4));
    pool.run();
    assert!(!pool.actions.iter().any(|action| matches!(action, Action::Retry(..))));
}

#[test]
fn a_second_output_under_one_ticket_is_ignored() {
    let mut pool = Pool::with_workers(1);
    pool.add(1, serial("a"));
    let first = pool.task(1);
    pool.answer(1, RIGHT);
    assert_eq!(pool.send(Event::Returned(first.ticket, WRONG)), []);
    pool.run();
    pool.assert_computed(1);
}

#[test]
fn a_failed_task_is_retried_on_another_worker() {
    let mut pool = Pool::with_workers(2);
    pool.add(1, serial("a"));
    pool.fail(1);
    assert_eq!((pool.tasks(1), pool.task(2).work), (vec![], Work::Stages(0..2)));
    pool.run();
    pool.assert_computed(1);
}

#[test]
fn a_retry_waits_for_a_busy_worker_that_has_not_failed_the_job() {
    let mut pool = Pool::with_workers(2);
    pool.add_all([serial("a"), JobSpec { next_stage: 4, ..serial("b") }]);
    pool.fail(1);
    assert_eq!((pool.tasks(1), pool.scheduler.stalled_jobs()), (vec![], vec![]));
    pool.answer(2, RIGHT);
    assert_eq!(pool.task(2).job, id(1));
}

#[test]
fn the_only_worker_retries_its_own_failure() {
    let mut pool = Pool::with_workers(1);
    pool.add(1, serial("a"));
    pool.fail(1);
    assert_eq!(pool.task(1).work, Work::Stages(0..2));
}

#[test]
fn a_task_that_kills_its_workers_fails_its_job_after_three() {
    let mut pool = Pool::with_workers(5);
    pool.add(1, serial("a"));
    while let Some(worker) = pool.scheduler.tickets.values().next().map(|ticket| ticket.worker) {
        pool.send(Event::WorkerLeft(worker));
    }
    assert_matches!(pool.failure(), Some(Failure::Attempts { attempts: 3, .. }));
    assert_eq!(pool.scheduler.workers_in_service().count(), 2);
}

#[test]
fn failed_attempts_add_up_when_a_job_is_removed_and_added_again() {
    let mut pool = Pool::with_workers(0);
    let mut attempts = 0;
    for worker in 1..=3 {
        pool.join(worker, 400.0);
        pool.add(1, JobSpec { attempts, ..serial("a") });
        pool.send(Event::WorkerLeft(id(worker)));
        attempts = pool.scheduler.stalled_jobs().first().map_or(0, |&(_, attempts)| attempts);
        pool.send(Event::JobRemoved(id(1)));
    }
    assert_matches!(pool.failure(), Some(Failure::Attempts { attempts: 3, .. }));
}

#[test]
fn a_job_that_kills_the_only_worker_does_not_fail_the_rest_of_its_bundle() {
    let mut pool = Pool::with_workers(0);
    let mut queue = vec![(id(1), 0), (id(2), 0), (id(3), 0)];
    for worker in 1..=4 {
        pool.join(worker, 400.0);
        let specs = queue.iter().map(|&(id, attempts)| (id, JobSpec { attempts, ..narrow("a") }));
        pool.send(Event::JobsAdded(specs.collect()));
        while let Some(task) =
            pool.tasks(worker).iter().find(|task| task.job == id(2)).or(pool.tasks(worker).first())
        {
            if task.job == id(2) {
                pool.send(Event::WorkerLeft(id(worker)));
            } else {
                pool.send(Event::Returned(task.ticket, RIGHT));
            }
        }
        // The coordinator gives stalled jobs back to the queue, and claims them for the next worker.
        queue = pool.scheduler.stalled_jobs();
        queue.iter().for_each(|&(id, _)| drop(pool.send(Event::JobRemoved(id))));
    }
    assert_eq!(pool.finished(), [1, 3]);
    assert_matches!(pool.failure(), Some(Failure::Attempts { attempts: 3, .. }));
}

#[test]
fn a_job_is_stalled_until_a_worker_joins() {
    let mut pool = Pool::with_workers(0);
    pool.add(1, job("a"));
    pool.now = Duration::from_secs(86_400);
    assert_eq!((pool.send(Event::Tick), pool.scheduler.stalled_jobs()), (vec![], vec![(id(1), 0)]));
    pool.join(1, 400.0);
    pool.run();
    pool.assert_computed(1);
}

#[test]
fn removing_a_job_frees_its_worker_and_its_last_output_is_ignored() {
    let mut pool = Pool::with_workers(1);
    pool.add(1, JobSpec { next_stage: 4, ..serial("a") });
    pool.add(2, serial("b"));
    let last = pool.task(1);
    assert_eq!(pool.send(Event::JobRemoved(id(1)))[0], Action::Revoke(id(1), last.ticket));
    assert_eq!(pool.task(1).job, id(2), "the worker is free at once");
    assert_eq!(pool.send(Event::Returned(last.ticket, RIGHT)), []);

    pool.run();
    assert_eq!((pool.send(Event::JobRemoved(id(2))), pool.finished()), (vec![], vec![2]));
}

#[test]
fn a_failure_under_a_revoked_ticket_is_ignored() {
    let mut pool = Pool::with_workers(1);
    pool.add(1, serial("a"));
    let task = pool.task(1);
    pool.send(Event::JobRemoved(id(1)));
    assert_eq!(pool.send(Event::Failed(task.ticket, "its input is gone".to_owned())), []);
    assert_eq!(pool.scheduler.worker_state(id(1)), Some(WorkerState::Idle));
}
