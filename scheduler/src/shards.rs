//! Decides whether to share a stage's shards out among workers, and which go to whom.

use std::ops::Range;

use crate::job::JobEntry;
use crate::worker::{Candidate, WorkerEntry};
use crate::{Settings, StageCost, WorkerId};

/// About how fast the coordinator sums and copies the bytes of a shared stage. The benchmarks' table
/// `cluster` measures it.
pub(crate) const COORDINATOR_BYTES_PER_SECOND: f64 = 1.25e9;

/// What a shared stage takes beside its bytes and its gates: the calls' round trips, and the sums
/// that all shards need.
const SHARING_SECONDS: f64 = 0.004;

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
    // The coordinator works on some bytes while the link carries others, so the slower sets the pace.
    let bytes_per_second = settings.link_bytes_per_second.min(COORDINATOR_BYTES_PER_SECOND);
    let transfer_seconds = SHARING_SECONDS + stage.bytes as f64 / bytes_per_second;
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
