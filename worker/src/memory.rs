//! How much memory a worker has, and whether that is enough for the batch engine.

use bytesize::ByteSize;
use sysinfo::System;
use veilhash_keys::BatchKeyInfo;

use crate::Options;

/// What a worker takes besides its keys and the batch engine's work: the program, and a task's files.
const OVERHEAD: ByteSize = ByteSize::mb(200);

/// What a group under a `tfhe-rs` key takes more: the evaluation key, which reads its values.
const COMPANION: ByteSize = ByteSize::mb(400);

/// What a worker that holds a batch key keeps within, unless it is given a larger key cache.
const BATCH_WORKER: ByteSize = ByteSize::mb(3500);

/// Why a worker does not run the batch engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the batch engine takes {} of memory, and there are {}", needed.display().si(), available.display().si())]
pub struct NotEnoughMemory {
    /// What the batch engine takes.
    pub needed: ByteSize,
    /// What the worker may use.
    pub available: ByteSize,
}

/// The memory of the machine, or of the control group if that has less.
pub(crate) fn of_this_process() -> ByteSize {
    let mut system = System::new().expect("it fails only on systems that sysinfo does not support");
    system.refresh_memory();
    ByteSize(system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory))
}

impl Options {
    /// Whether a worker with these settings runs the batch engine.
    pub fn check_batch_memory(&self) -> Result<(), NotEnoughMemory> {
        let needed = OVERHEAD + COMPANION + ByteSize(self.batch_key_bytes());
        if needed <= self.memory {
            Ok(())
        } else {
            Err(NotEnoughMemory { needed, available: self.memory })
        }
    }

    /// The memory of a batch key with one group at work, whichever parameter set it has.
    pub(crate) fn batch_key_bytes(&self) -> u64 {
        self.catalogue.0.iter().map(|set| set.batch.worker_bytes()).max().unwrap_or(0)
    }

    /// The size of a batch key's file, whichever parameter set it has.
    pub(crate) fn batch_file_bytes(&self) -> u64 {
        self.catalogue.0.iter().map(BatchKeyInfo::file_bytes).max().unwrap_or(0)
    }

    /// The memory that batch keys and the evaluation keys beside them may take together.
    pub(crate) fn room_with_batch_keys(&self) -> u64 {
        let wanted = (BATCH_WORKER.0 - OVERHEAD.0).max(self.key_cache.map_or(0, |cache| cache.0));
        wanted.min(self.memory.0.saturating_sub(OVERHEAD.0))
    }
}

#[cfg(test)]
mod tests {
    use veilhash_keys::Catalogue;
    use veilhash_runtime::Coordinators;

    use super::*;

    /// 256 rows of two `FheUint256` take a worker to 3.17 GB.
    #[test]
    fn the_batch_engine_needs_the_memory_of_its_largest_group() {
        let coordinators = Coordinators::new("127.0.0.1:0", None, None).unwrap();
        let options = Options::new(coordinators, Catalogue::SECURE);
        let runs_with = |memory| Options { memory, ..options.clone() }.check_batch_memory().is_ok();
        assert!(!runs_with(ByteSize::mb(3200)) && runs_with(BATCH_WORKER));
    }
}
