//! A simulated worker, with its session.

use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::Fuse;
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use veilhash_scheduler::{EngineSpec, Task, WorkerId, WorkerSpec, WorkerState};

use super::SECOND;
use super::engine::{STAGE, STAGES, State};
use super::store::Tables;
use crate::dispatch::{Dispatcher, Heartbeat, Notice, Order, Setback, Ticket};
use crate::store::WorkerRecord;

/// A stage takes a second.
const GATES_PER_SECOND: f64 = STAGE.gates as f64;

pub const BATCH: &str = "ckks-1";

#[derive(Clone, Copy, Debug)]
pub struct Traits {
    pub name: &'static str,
    pub arithmetic: &'static str,
    /// Whether it has the second engine too, whose arithmetic is [`BATCH`].
    pub runs_batch: bool,
    /// Whether it gives wrong outputs for checked jobs. Nothing could catch it on others.
    pub lies: bool,
    /// Whether it does nothing once it has joined.
    pub is_frozen: bool,
    /// How many independent gates fill it. A wide one is given several jobs at once.
    pub width: u64,
}

pub fn honest(name: &'static str) -> Traits {
    Traits { name, arithmetic: "one", runs_batch: false, lies: false, is_frozen: false, width: 1 }
}

/// Works for a coordinator until it is sent away, the coordinator dies, or `gone` is cancelled.
pub async fn attend(
    tables: Arc<Mutex<Tables>>,
    dispatcher: Dispatcher<State>,
    traits: Traits,
    gone: CancellationToken,
) {
    let id = WorkerId::from_u128(tables.lock().unwrap().new_number().into());
    let engine = |arithmetic: &str| EngineSpec {
        arithmetic: arithmetic.to_owned(),
        gates_per_second: GATES_PER_SECOND,
        width: traits.width,
    };
    let batch = traits.runs_batch.then_some(BATCH);
    let engines = [traits.arithmetic].into_iter().chain(batch).map(engine).collect();
    let spec = WorkerSpec { name: traits.name.to_owned(), engines };
    let record = WorkerRecord {
        name: spec.name.clone(),
        backend: String::new(),
        arithmetic: traits.arithmetic.to_owned(),
        batch_arithmetic: batch.unwrap_or_default().to_owned(),
        batch_gates_per_second: 0.0,
        threads: 1,
        gates_per_second: 0.0,
        cache_bytes: 0,
        state: WorkerState::Idle,
    };
    let (sender, mut orders) = mpsc::unbounded_channel();
    dispatcher.notify(Notice::WorkerJoined(id, spec, record, sender));

    let worker = Worker { tables, dispatcher, traits, id };
    let mut heartbeats = tokio::time::interval(2 * SECOND);
    let mut keys = Vec::new();
    let mut assignment = Box::pin(Fuse::terminated());
    loop {
        tokio::select! {
            biased;
            () = gone.cancelled() => break,
            () = &mut assignment => {}
            order = orders.recv() => match order {
                Some(Order::Assign { key, arithmetic, tasks }) if !traits.is_frozen => {
                    assert!(arithmetic == traits.arithmetic || batch == Some(&arithmetic));
                    keys.push(key);
                    assignment.set(worker.perform(arithmetic, tasks).fuse());
                }
                // It goes on with a revoked task, so that late outputs are tried too.
                Some(Order::Assign { .. } | Order::Revoke(_)) => {}
                Some(Order::Leave(_)) | None => break,
            },
            _ = heartbeats.tick(), if !traits.is_frozen => {
                let gates_per_second = Some(GATES_PER_SECOND);
                let heartbeat = Heartbeat { progress: 0.0, gates_per_second, keys: keys.clone(), cache_bytes: 7, ..Heartbeat::default() };
                worker.dispatcher.notify(Notice::Heartbeat(id, heartbeat));
            }
        }
    }
    gone.cancel();
    worker.dispatcher.notify(Notice::WorkerLeft(id));
}

struct Worker {
    tables: Arc<Mutex<Tables>>,
    dispatcher: Dispatcher<State>,
    traits: Traits,
    id: WorkerId,
}

impl Worker {
    async fn perform(&self, arithmetic: String, tasks: Vec<Task>) {
        let ticket = |task: &Task| Ticket { worker: self.id, number: task.ticket };
        self.tables.lock().unwrap().assignments.push((self.traits.name, tasks.clone()));
        let key_setback = self.tables.lock().unwrap().read_key();
        if let Some(setback) = key_setback {
            // As a real worker does, it gives up every task when it cannot have their key.
            self.dispatcher.notify(Notice::KeyUnreadable(ticket(&tasks[0]), setback));
            for task in &tasks {
                self.dispatcher.notify(Notice::TaskFailed(ticket(task), "no key".to_owned()));
            }
            return;
        }
        for task in &tasks {
            self.perform_one(ticket(task), &arithmetic).await;
        }
    }

    async fn perform_one(&self, ticket: Ticket, arithmetic: &str) {
        let Some((task, state)) = self.dispatcher.task(ticket).await else { return };
        let (part_setback, is_checked): (Option<Setback>, bool) = {
            let mut tables = self.tables.lock().unwrap();
            (tables.read_part(task.job), tables.jobs[&task.job].record.checked)
        };
        if let Some(setback) = part_setback {
            self.dispatcher.notify(Notice::PartUnreadable(ticket, setback));
            return self.dispatcher.notify(Notice::TaskFailed(ticket, "no part".to_owned()));
        }
        if self.tables.lock().unwrap().jobs[&task.job].defeats_workers {
            return self.dispatcher.notify(Notice::TaskFailed(ticket, "it cannot".to_owned()));
        }
        sleep(SECOND.mul_f64(task.work.gates(&[STAGE; STAGES]) as f64 / GATES_PER_SECOND)).await;
        let lies = self.traits.lies && is_checked;
        let output = state.compute(&task.work, if lies { "wrong" } else { arithmetic });
        let hash = blake3::hash(&[&output.wires[..], &output.result].concat());
        let counted = self.dispatcher.accept(ticket, output.clone(), hash.into()).await;
        self.tables.lock().unwrap().outputs_counted += usize::from(counted);
        assert!(!self.dispatcher.accept(ticket, output, hash.into()).await, "it counted twice");
    }
}
