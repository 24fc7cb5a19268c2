use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn checked() -> JobSpec {
    JobSpec { checked: true, ..job("a") }
}

#[test]
fn a_worker_killed() {
    let mut pool = Pool::with_workers(2);
    pool.add(1, serial("a"));
    let lost = pool.task(1);
    pool.send(Event::WorkerLeft(id(1)));
    assert_eq!(pool.task(2).work, lost.work);
    pool.run();
    pool.assert_computed(1);
}

#[test]
fn a_worker_frozen_then_answering_late() {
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
fn a_task_that_hangs_while_its_worker_beats() {
    let mut pool = Pool::with_workers(1);
    pool.add(1, serial("a"));
    pool.beat(1, 0.5, &[]);
    pool.now = STALL_TIMEOUT + Duration::from_secs(1);
    pool.beat(1, 0.5, &[]);
    assert!(pool.send(Event::Tick).contains(&Action::Dismiss(id(1), Dismissal::Unresponsive)));
}

#[test]
fn the_coordinator_killed_mid_job() {
    let mut restarted = Pool::with_workers(1);
    restarted.add(1, JobSpec { next_stage: 2, ..serial("a") });
    assert_eq!(
        (restarted.task(1).work, restarted.scheduler.gates_done(id(1))),
        (Work::Stages(2..4), Some(3200))
    );
}

#[test]
fn the_coordinator_killed_between_writing_a_blob_and_its_row() {
    // The result was never recorded, so the job comes back at its checkpoint, and the worker's
    // ticket from the earlier life means nothing.
    let mut restarted = Pool::with_workers(1);
    restarted.add(1, JobSpec { next_stage: 4, ..serial("a") });
    assert!(restarted.scheduler.task(id(99), restarted.task(1).ticket).is_none());
    assert!(matches!(restarted.answer(1, RIGHT)[..], [Action::Finish(..)]));
}

#[test]
fn the_clients_connection_lost_while_it_waits() {
    // A job is bound to no connection: it goes on unwatched, and its progress is there to be read.
    let mut pool = Pool::with_workers(1);
    pool.add(1, serial("a"));
    pool.answer(1, RIGHT);
    pool.beat(1, 0.25, &[]);
    assert_eq!(pool.scheduler.gates_done(id(1)), Some(3200 + 800));
    pool.run();
    pool.assert_computed(1);
}

#[test]
fn a_worker_draining_on_sigterm() {
    let mut pool = Pool::with_workers(2);
    pool.add(1, serial("a"));
    assert_eq!(pool.send(Event::WorkerDraining(id(1))), []);
    assert!(pool.answer(1, RIGHT).contains(&Action::Dismiss(id(1), Dismissal::Drained)));
    assert_eq!(pool.task(2).work, Work::Stages(2..4));
    pool.run();
    assert!(!pool.said.iter().any(|action| matches!(action, Action::Retry(..))));
}

#[test]
fn a_duplicate_result() {
    let mut pool = Pool::with_workers(1);
    pool.add(1, serial("a"));
    let first = pool.task(1);
    pool.answer(1, RIGHT);
    assert_eq!(pool.send(Event::Returned(first.ticket, WRONG)), []);
    pool.run();
    pool.assert_computed(1);
}

#[test]
fn a_malformed_result() {
    let mut pool = Pool::with_workers(2);
    pool.add(1, serial("a"));
    pool.send(Event::Failed(pool.task(1).ticket, "a malformed output".to_owned()));
    assert_eq!((pool.tasks(1), pool.task(2).work), (vec![], Work::Stages(0..2)));
    pool.run();
    pool.assert_computed(1);
}

#[test]
fn a_task_that_kills_every_worker() {
    let mut pool = Pool::with_workers(5);
    pool.add(1, serial("a"));
    while let Some(worker) = pool.scheduler.tickets.values().next().map(|ticket| ticket.worker) {
        pool.send(Event::WorkerLeft(worker));
    }
    assert!(matches!(pool.failure(), Some(Failure::Attempts { attempts: 3, .. })));
    assert_eq!(pool.scheduler.workers_in_service().count(), 2);
}

#[test]
fn a_task_that_kills_the_only_worker_each_time_it_restarts() {
    let (mut pool, mut attempts) = (Pool::with_workers(0), 0);
    for worker in 1..=3 {
        pool.join(worker, 400.0);
        pool.add(1, JobSpec { attempts, ..serial("a") });
        pool.send(Event::WorkerLeft(id(worker)));
        attempts = pool.scheduler.stalled_jobs().first().map_or(0, |&(_, attempts)| attempts);
        pool.send(Event::JobRemoved(id(1)));
    }
    assert!(matches!(pool.failure(), Some(Failure::Attempts { attempts: 3, .. })));
}

#[test]
fn a_job_that_kills_the_only_worker_does_not_fail_the_rest_of_its_batch() {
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
    assert!(matches!(pool.failure(), Some(Failure::Attempts { attempts: 3, .. })));
}

#[test]
fn no_worker_at_all() {
    let mut pool = Pool::with_workers(0);
    pool.add(1, job("a"));
    pool.now = Duration::from_secs(86_400);
    assert_eq!((pool.send(Event::Tick), pool.scheduler.stalled_jobs()), (vec![], vec![(id(1), 0)]));
    pool.join(1, 400.0);
    pool.run();
    pool.assert_computed(1);
}

#[test]
fn a_cancel_that_races_the_end() {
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
fn a_full_disk() {
    // Nothing waits for storage: while one result cannot be stored, the next job has the worker.
    let mut pool = Pool::with_workers(1);
    pool.add(1, JobSpec { next_stage: 4, ..serial("a") });
    pool.add(2, serial("b"));
    assert!(matches!(pool.answer(1, RIGHT)[..], [Action::Finish(..), Action::Assign(..)]));
}

#[test]
fn a_damaged_stored_blob() {
    // A damaged part takes its job away. The worker that asked for it bears no blame.
    let mut pool = Pool::with_workers(1);
    pool.add(1, serial("a"));
    let task = pool.task(1);
    pool.send(Event::JobRemoved(id(1)));
    assert_eq!(pool.send(Event::Failed(task.ticket, "the stored part is damaged".to_owned())), []);
    assert_eq!(pool.scheduler.worker_state(id(1)), Some(WorkerState::Idle));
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
fn a_mismatch_with_nobody_to_decide() {
    let mut pool = Pool::with_workers(1);
    pool.add(1, checked());
    assert_eq!(pool.tasks(1), [], "one worker cannot check itself");
    pool.join(2, 400.0);
    pool.answer(1, WRONG);
    pool.answer(2, RIGHT);
    assert_eq!(pool.failure(), Some(&Failure::Undecided(vec!["1".to_owned(), "2".to_owned()])));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_job_ends_once_whatever_happens(events in prop::collection::vec((0..8u8, 1..6u128), 0..120)) {
        let (mut pool, mut jobs) = (Pool::with_workers(3), 0);
        for (kind, worker) in events {
            let ticket = pool.tasks(worker).first().map_or(0, |task| task.ticket);
            match kind {
                0 if pool.scheduler.worker_state(id(worker)).is_none() => pool.join(worker, 200.0 * worker as f64),
                1 => drop(pool.send(Event::WorkerLeft(id(worker)))),
                2 => drop(pool.send(Event::WorkerDraining(id(worker)))),
                3 => drop(pool.send(Event::Failed(ticket, String::new()))),
                4 if jobs < 4 => {
                    jobs += 1;
                    pool.add(jobs, JobSpec { checked: worker == 1, ..job(["a", "b"][worker as usize % 2]) });
                }
                _ => drop(pool.send(Event::Returned(ticket, RIGHT))),
            }
        }
        pool.join(10, 400.0);
        pool.join(11, 400.0);
        pool.run();
        for job in 1..=jobs {
            match pool.said.iter().filter(|action| matches!(action, Action::Fail(of, _) if *of == id(job))).count() {
                0 => pool.assert_computed(job),
                failures => prop_assert!(failures == 1 && !pool.finished().contains(&job)),
            }
        }
    }
}
