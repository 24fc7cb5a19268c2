//! Whether sharing a stage out among workers pays, and how to share it.

use std::ops::Range;

use super::worker::Worker;
use super::{Settings, StageCost, WorkerId};

/// The coordinator's own work on a stage that is shared out, as a rate: the sums, and the copying.
const COORDINATOR_BYTES_PER_SECOND: f64 = 400e6;

/// Each helper's shards, if that ends the stage sooner than `alone` would end it by itself.
///
/// Each shard in turn goes to the helper that would be done with it first. So another helper never
/// makes the stage longer, and one that is too slow gets nothing.
pub(super) fn shares(
    stage: &StageCost,
    alone: &Worker,
    helpers: &[(WorkerId, &Worker)],
    settings: &Settings,
) -> Option<Vec<(WorkerId, Range<usize>)>> {
    if stage.shards < 2 || helpers.len() < 2 {
        return None;
    }
    let (mut counts, mut seconds) = (vec![0; helpers.len()], 0.0);
    for _ in 0..stage.shards {
        let done = |helper: usize| helpers[helper].1.seconds_for(stage, counts[helper] + 1);
        let first = (0..helpers.len()).min_by(|&one, &other| done(one).total_cmp(&done(other)))?;
        seconds = done(first);
        counts[first] += 1;
    }
    let moving = stage.bytes as f64
        * (settings.link_bytes_per_second.recip() + COORDINATOR_BYTES_PER_SECOND.recip());
    if seconds + moving >= alone.seconds_for(stage, stage.shards) {
        return None;
    }

    let mut next = 0;
    let share = |(&(id, _), count): (&(WorkerId, &Worker), usize)| {
        next += count;
        (count > 0).then(|| (id, next - count..next))
    };
    Some(helpers.iter().zip(counts).filter_map(share).collect())
}
