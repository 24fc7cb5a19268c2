//! Running several narrow jobs on one worker together.

use super::*;

#[test]
fn narrow_jobs_of_one_key_share_a_bundle_and_retry_alone() {
    let mut pool = Pool::with_workers(1);
    pool.add_all(["a", "a", "b", "a"].map(narrow));
    assert_eq!(pool.tasks(1).iter().map(|task| task.job).collect::<Vec<_>>(), [1, 2, 4].map(id));

    pool.send(Event::JobRemoved(id(3)));
    pool.send(Event::WorkerLeft(id(1)));
    pool.join(2, 400.0);
    assert_eq!(pool.task(2).job, id(1));
}

#[test]
fn a_bundle_grows_until_its_layers_keep_the_worker_at_full_speed() {
    // Full speed needs a layer of 32 times the width, and each job brings 22 gates.
    let block = StageCost { gates: 22_000, shards: 1, depth: 1000, breadth: 22, bytes: 0 };
    for (width, bundle) in [(2, 3), (3, 5), (1000, MAX_BUNDLE_JOBS)] {
        let mut pool = Pool::with_workers(0);
        pool.join_with_width(1, 400.0, width);
        pool.add_all(vec![JobSpec { stages: [block].into(), ..job("a") }; 12]);
        assert_eq!(pool.tasks(1).len(), bundle, "width {width}");
    }
}

#[test]
fn jobs_are_not_bundled_while_each_can_have_a_worker() {
    let mut pool = Pool::with_workers(2);
    pool.add_all(["a", "a"].map(narrow));
    assert_eq!([pool.task(1).job, pool.task(2).job], [1, 2].map(id));
}
