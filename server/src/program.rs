//! The stages that a job runs, whichever engine runs them.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use veilhash_circuit::{Circuit, Shard, Stage};
use veilhash_keys::{FileKind, GroupPlan, GroupStage, Wires};
use veilhash_scheduler::{StageCost, Work};

pub(crate) enum Program {
    /// One message, on gates.
    Circuit(Arc<Circuit>, Wires),
    /// A group of rows, on the batch engine.
    Group(GroupPlan),
}

impl Program {
    pub fn stage_count(&self) -> usize {
        match self {
            Self::Circuit(circuit, _) => circuit.stages().len(),
            Self::Group(plan) => plan.stages().len(),
        }
    }

    pub fn costs(&self) -> Arc<[StageCost]> {
        let unshared = |&GroupStage { gates, .. }: &GroupStage| StageCost {
            gates,
            shards: 1,
            depth: 1,
            breadth: gates,
            bytes: 0,
        };
        match self {
            Self::Circuit(circuit, wires) => StageCost::of(circuit, wires.byte_length(1)),
            Self::Group(plan) => plan.stages().iter().map(unshared).collect(),
        }
    }

    /// The size of the state once so many stages have run.
    pub fn state_bytes(&self, stages: usize) -> usize {
        match self {
            Self::Circuit(circuit, wires) => wires.byte_length(circuit.state_len(stages)),
            Self::Group(plan) => {
                plan.stages()[..stages].last().map_or(0, |stage| stage.state_bytes)
            }
        }
    }

    /// The encrypted parts that some stages read, each by its row and its place in that row.
    pub fn parts_read(&self, stages: Range<usize>) -> BTreeSet<(usize, usize)> {
        match self {
            Self::Circuit(circuit, _) => {
                let wires = circuit.stages()[stages].iter().flat_map(Stage::message_wires);
                wires.map(|wire| (0, wire.part)).collect()
            }
            Self::Group(plan) => {
                plan.stages()[stages].iter().flat_map(|stage| stage.parts.clone()).collect()
            }
        }
    }

    /// The bytes of state that a task must give, or none if it gives the job's files.
    pub fn output_length(&self, work: &Work) -> Option<usize> {
        match work {
            Work::Stages(stages) if stages.end == self.stage_count() => None,
            Work::Stages(stages) => Some(self.state_bytes(stages.end)),
            Work::Shards { stage, shards } => {
                let (circuit, wires) = self.sharded();
                let shards = &circuit.stages()[*stage].shards()[shards.clone()];
                Some(wires.byte_length(shards.iter().map(Shard::output_count).sum()))
            }
            Work::LoadKey => Some(0),
        }
    }

    /// The kind of file that holds its results for later jobs.
    pub fn full_digest_kind(&self) -> FileKind {
        match self {
            Self::Circuit(..) => FileKind::FullDigest,
            Self::Group(_) => FileKind::FullPackedDigests,
        }
    }

    /// The circuit and the wires of a program that has a stage shared out.
    pub fn sharded(&self) -> (&Circuit, &Wires) {
        match self {
            Self::Circuit(circuit, wires) => (circuit, wires),
            Self::Group(_) => unreachable!("a group's stages have one shard each"),
        }
    }
}
