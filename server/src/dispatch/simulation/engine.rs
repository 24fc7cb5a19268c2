//! A stand-in for an engine, whose state is one number. A stage that is skipped, repeated, taken
//! from another job or computed in another arithmetic gives another result.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use bytes::Bytes;
use veilhash_scheduler::{JobId, StageCost, Work};

use crate::dispatch::{Output, Snapshot};

pub const STAGES: usize = 6;
pub const STAGE: StageCost =
    StageCost { gates: 1000, shards: 4, depth: 1, breadth: 1000, bytes: 1000 };

#[derive(Clone, Copy, Debug)]
pub struct State {
    pub stage: usize,
    value: u64,
}

impl State {
    pub fn first(job: JobId) -> Self {
        Self { stage: 0, value: mix(job) }
    }

    /// What a worker of this arithmetic gives for a task that starts from this state.
    pub fn compute(self, work: &Work, arithmetic: &str) -> Output {
        match work {
            Work::LoadKey => Output::default(),
            Work::Shards { stage, shards } => {
                assert_eq!(*stage, self.stage);
                Output { wires: self.shards(shards.clone(), arithmetic), ..Output::default() }
            }
            Work::Stages(stages) => {
                assert_eq!(stages.start, self.stage);
                let next = |state: Self, _| state.join(&state.shards(0..STAGE.shards, arithmetic));
                let value =
                    Bytes::from(stages.clone().fold(self, next).value.to_le_bytes().to_vec());
                match stages.end {
                    STAGES => Output { result: value, ..Output::default() },
                    _ => Output { wires: value, ..Output::default() },
                }
            }
        }
    }

    fn shards(self, shards: Range<usize>, arithmetic: &str) -> Bytes {
        shards.flat_map(|shard| mix((self.value, shard, arithmetic)).to_le_bytes()).collect()
    }

    fn join(self, outputs: &[u8]) -> Self {
        Self { stage: self.stage + 1, value: mix(outputs) }
    }
}

impl Snapshot for State {
    fn stage(&self) -> usize {
        self.stage
    }

    fn after(&self, work: &Work, outputs: Vec<Bytes>) -> Self {
        match work {
            Work::Stages(stages) => Self {
                stage: stages.end,
                value: u64::from_le_bytes(outputs[0][..].try_into().unwrap()),
            },
            _ => self.join(&outputs.concat()),
        }
    }
}

fn mix(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
