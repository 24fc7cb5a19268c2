//! A job that this coordinator is running: what its tasks read, and what they have given.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use bytes::Bytes;
use veilhash_circuit::Circuit;
use veilhash_keys::Wires;

use super::snapshot::Snapshot;
use crate::lock;
use crate::store::{Blob, JobRecord};
use veilhash_scheduler::{StageCost, Task, TicketId, Work};

pub(crate) struct ActiveJob {
    pub record: JobRecord,
    /// The engine's description of it, for workers.
    pub description: Bytes,
    pub key: Blob,
    pub stages: Arc<[StageCost]>,
    pub(super) parts: Vec<Blob>,
    pub(super) circuit: Arc<Circuit>,
    pub(super) wires: Wires,
    pub(super) progress: Mutex<Progress>,
    /// Held while a checkpoint is written. It has the stage and the time of the last.
    pub(super) checkpoint: tokio::sync::Mutex<(usize, Instant)>,
}

pub(super) struct Progress {
    pub snapshot: Arc<Snapshot>,
    /// That of the workers whose outputs have come in.
    pub arithmetic: String,
    /// Those of the current step.
    pub outputs: HashMap<TicketId, Output>,
}

/// What a task gives: wires, or if it finishes the job, its two files.
#[derive(Clone, Debug, Default)]
pub(crate) struct Output {
    pub wires: Bytes,
    pub result: Bytes,
    pub full_digest: Bytes,
}

impl ActiveJob {
    /// The wires that a task starts from. None if its step is over.
    pub async fn input_wires(&self, work: &Work) -> Option<Bytes> {
        let (snapshot, work) = (self.snapshot(), work.clone());
        crate::blocking(move || match work {
            Work::Stages(stages) if stages.start == snapshot.stage => Some(snapshot.state()),
            Work::Shards { stage, shards } if stage == snapshot.stage => {
                Some(snapshot.shard_inputs(shards))
            }
            _ => None,
        })
        .await
    }

    /// The parts that a task reads.
    pub fn input_parts(&self, work: &Work) -> Vec<Blob> {
        let Work::Stages(stages) = work else { return Vec::new() };
        let wires =
            self.circuit.stages()[stages.clone()].iter().flat_map(|stage| stage.message_wires());
        let read: BTreeSet<u64> = wires.map(|wire| wire.part as u64).collect();
        self.parts.iter().filter(|part| read.contains(&part.place)).cloned().collect()
    }

    /// The bytes of wires that a task must give, or none if it gives the job's files.
    pub fn output_length(&self, work: &Work) -> Option<usize> {
        match work {
            Work::Stages(stages) if stages.end == self.stages.len() => None,
            Work::Stages(stages) => {
                Some(self.wires.byte_length(self.circuit.state_len(stages.end)))
            }
            Work::Shards { stage, shards } => {
                let shards = &self.circuit.stages()[*stage].shards()[shards.clone()];
                Some(self.wires.byte_length(shards.iter().map(|shard| shard.output_count()).sum()))
            }
            Work::LoadKey => Some(0),
        }
    }

    pub(super) fn snapshot(&self) -> Arc<Snapshot> {
        Arc::clone(&lock(&self.progress).snapshot)
    }

    pub(super) fn arithmetic(&self) -> String {
        lock(&self.progress).arithmetic.clone()
    }

    pub(super) fn hold_output(&self, ticket: TicketId, output: Output, arithmetic: &str) {
        let mut progress = lock(&self.progress);
        progress.outputs.insert(ticket, output);
        arithmetic.clone_into(&mut progress.arithmetic);
    }

    pub(super) fn take_output(&self, ticket: TicketId) -> Output {
        lock(&self.progress)
            .outputs
            .remove(&ticket)
            .expect("the scheduler counts only outputs that are held")
    }

    /// Ends a step with the outputs of these tasks.
    pub(super) fn advance(&self, tasks: &[Task]) {
        let mut outputs: Vec<Bytes> =
            tasks.iter().map(|task| self.take_output(task.ticket).wires).collect();
        let mut progress = lock(&self.progress);
        progress.outputs.clear();
        progress.snapshot = match &tasks[0].work {
            Work::Stages(stages) => progress.snapshot.after_stages(stages.end, outputs.remove(0)),
            _ => Arc::clone(&progress.snapshot).after_shards(outputs),
        };
    }
}
