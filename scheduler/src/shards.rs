//! Decides whether to share a stage's shards out among workers, and which go to whom.

use std::ops::Range;

use crate::job::JobEntry;
use crate::worker::{Candidate, WorkerEntry};
use crate::{Settings, StageCost, WorkerId};

/// How fast the coordinator does its own work on a shared stage, which is the sums and the copying.
const COORDINATOR_BYTES_PER_SECOND: f64 = 400e6;

/// Each helper's shards, if the helpers would finish the stage sooner than `alone` would by itself.
///
/// Each shard in turn goes to the helper that would be done with it first. So another helper never
/// makes the stage longer, and one that is too slow gets nothing.
pub(crate) fn share_out(
    job: &JobEntry,
    stage: &StageCost,
    alone: &WorkerEntry,
    helpers: &[Candidate<'_>],
    settings: &Settings,
) -> Option<Vec<(WorkerId, Range<usize>)>> {
    if stage.shards < 2 || helpers.len() < 2 {
        return None;
    }
    let mut counts = vec![0; helpers.len()];
    let mut seconds = 0.0;
    for _ in 0..stage.shards {
        let done =
            |helper: usize| job.engine(helpers[helper].1).seconds_for(stage, counts[helper] + 1);
        let first = (0..helpers.len()).min_by(|&one, &other| done(one).total_cmp(&done(other)))?;
        seconds = done(first);
        counts[first] += 1;
    }
    let transfer_seconds = stage.bytes as f64
        * (settings.link_bytes_per_second.recip() + COORDINATOR_BYTES_PER_SECOND.recip());
    if seconds + transfer_seconds >= job.engine(alone).seconds_for(stage, stage.shards) {
        return None;
    }

    let mut next = 0;
    let share = |(&(id, _), count): (&Candidate<'_>, usize)| {
        next += count;
        (count > 0).then(|| (id, next - count..next))
    };
    Some(helpers.iter().zip(counts).filter_map(share).collect())
}
