//! Random sequences of events.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_job_ends_once_whatever_happens(events in prop::collection::vec((0..9u8, 1..6u128), 0..120)) {
        let mut pool = Pool::with_workers(3);
        let mut jobs = 0;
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
                5 => drop(pool.send(Event::SetAside([worker.to_string()].into()))),
                _ => drop(pool.send(Event::Returned(ticket, RIGHT))),
            }
        }
        pool.join(10, 400.0);
        pool.join(11, 400.0);
        pool.run();
        for job in 1..=jobs {
            match pool.actions.iter().filter(|action| matches!(action, Action::Fail(of, _) if *of == id(job))).count() {
                0 => pool.assert_computed(job),
                failures => prop_assert!(failures == 1 && !pool.finished().contains(&job)),
            }
        }
    }
}
