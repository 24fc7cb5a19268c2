//! Sharing a stage's shards among workers, and preloading keys for that.

use std::assert_matches;

use super::*;
use crate::shards::COORDINATOR_BYTES_PER_SECOND;

fn rounds(round: StageCost) -> JobSpec {
    JobSpec { stages: [round; STAGES].into(), ..job("a") }
}

fn shards_of_the_first_stage(shards: std::ops::Range<usize>) -> Work {
    Work::Shards { stage: 0, shards }
}

#[test]
fn with_work_for_all_each_worker_gets_whole_rounds() {
    let mut pool = with_the_key(2);
    pool.add_all([job("a"), job("a")]);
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
        [0..60, 60..80].map(shards_of_the_first_stage)
    );
    pool.run();
    pool.assert_computed(1);
}

#[test]
fn a_wide_worker_gets_no_more_shards_than_its_widest_layer_has_room_for() {
    let mut pool = Pool::with_workers(0);
    for worker in 1..=12 {
        pool.join_with_width(worker, 6400.0, 64);
        pool.beat(worker, 0.0, &["a's key"]);
    }
    pool.add(1, job("a"));
    assert_eq!(pool.task(1).work, shards_of_the_first_stage(0..8));
    assert_eq!(pool.scheduler.tickets.len(), 10);
}

#[test]
fn a_worker_faster_than_the_link_gets_the_whole_permutation() {
    let mut pool = with_the_key(8);
    pool.join(9, 100_000.0);
    pool.add(1, job("a"));
    assert_eq!((pool.task(9).work, pool.scheduler.tickets.len()), (Work::Stages(0..STAGES), 1));
}

#[test]
fn a_helper_too_slow_for_one_shard_gets_none() {
    let mut pool = with_the_key(2);
    pool.join(3, 10.0);
    pool.beat(3, 0.0, &["a's key"]);
    pool.add(1, job("a"));
    assert_eq!(
        [pool.task(1).work, pool.task(2).work],
        [0..40, 40..80].map(shards_of_the_first_stage)
    );
    assert_eq!(pool.tasks(3), []);
}

#[test]
fn a_stage_that_takes_longer_to_move_than_sharing_saves_stays_whole() {
    // Two workers save 2 s. The slower of the link and the coordinator sets the pace.
    let (shared, whole) = (shards_of_the_first_stage(0..40), Work::Stages(0..2));
    for (link, seconds, work) in
        [(1e8, 1.9, &shared), (1e8, 2.1, &whole), (1e12, 1.9, &shared), (1e12, 2.1, &whole)]
    {
        let bytes = (seconds * COORDINATOR_BYTES_PER_SECOND.min(link)) as u64;
        let mut pool = with_the_key(2);
        pool.scheduler.settings.link_bytes_per_second = link;
        pool.add(1, rounds(StageCost { bytes, ..ROUND }));
        assert_eq!(&pool.task(1).work, work);
    }
}

#[test]
fn a_job_whose_last_stage_is_shared_ends_with_a_task_that_makes_its_result() {
    let mut pool = with_the_key(2);
    pool.add(1, JobSpec { next_stage: STAGES - 1, ..rounds(StageCost { shards: 2, ..ROUND }) });
    pool.answer(1, RIGHT);
    pool.answer(2, RIGHT);
    assert_eq!(pool.task(1).work, Work::Stages(STAGES..STAGES));
    assert_matches!(pool.answer(1, RIGHT)[..], [Action::Finish(..)]);
}

#[test]
fn an_idle_worker_loads_the_key_and_then_helps() {
    let mut pool = Pool::with_workers(2);
    pool.add(1, job("a"));
    assert_eq!([pool.task(1).work, pool.task(2).work], [Work::Stages(0..1), Work::LoadKey]);
    pool.answer(2, RIGHT);
    pool.answer(1, RIGHT);
    assert_matches!(pool.task(2).work, Work::Shards { stage: 1, .. });
}

#[test]
fn tasks_stay_one_stage_long_while_a_helper_loads_the_key() {
    let mut pool = Pool::with_workers(2);
    pool.add(1, job("a"));
    pool.answer(1, RIGHT);
    assert_eq!([pool.task(1).work, pool.task(2).work], [Work::Stages(1..2), Work::LoadKey]);
}

#[test]
fn two_workers_at_a_time_preload() {
    let mut pool = Pool::with_workers(5);
    let loading = |pool: &Pool| -> Vec<u128> {
        (1..=5)
            .filter(|&worker| pool.tasks(worker).iter().any(|task| task.work == Work::LoadKey))
            .collect()
    };
    pool.add(1, job("a"));
    assert_eq!(loading(&pool), [2, 3]);
    pool.answer(2, RIGHT);
    assert_eq!(loading(&pool), [3, 4]);
}

#[test]
fn a_key_is_preloaded_for_a_later_stage_that_can_be_shared() {
    let mut pool = Pool::with_workers(2);
    pool.add(1, JobSpec { stages: [StageCost { shards: 1, ..ROUND }, ROUND].into(), ..job("a") });
    assert_eq!(pool.task(2).work, Work::LoadKey);
}

#[test]
fn a_gpu_that_is_busy_with_another_job_does_not_stop_a_preload() {
    let mut pool = Pool::with_workers(0);
    pool.join(1, 400.0);
    pool.add(1, job("a"));
    pool.join(9, 100_000.0);
    pool.add(2, narrow("b"));
    pool.join(2, 400.0);
    assert_eq!((pool.task(9).job, pool.task(2).work), (id(2), Work::LoadKey));
}

#[test]
fn a_failed_preload_is_not_repeated_and_costs_the_job_no_attempt() {
    let mut pool = Pool::with_workers(2);
    pool.add(1, JobSpec { attempts: 2, ..job("a") });
    assert_eq!(pool.fail(2), []);
    pool.run();
    pool.assert_computed(1);
}
