//! Runs the tasks of one assignment: fetches their inputs, computes them together, and returns
//! each output.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use veilhash_batch::BatchEvaluator;
use veilhash_gates::{BackendChoice, Evaluator};
use veilhash_proto::worker as api;
use veilhash_proto::worker::attend_request::Content as FromWorker;
use veilhash_runtime::{CONNECTION_WINDOW, STREAM_WINDOW, chunks};

use crate::executor::{Executor, reason_for};
use crate::session::Link;
use crate::task::{Meter, TaskInput, TaskOutput};
use crate::{batch, gates};

/// How many of a bundle's tasks move at once. They leave half of the connection's window free, so
/// that heartbeats get through.
const TRANSFERS_AT_ONCE: usize = (CONNECTION_WINDOW / STREAM_WINDOW / 2) as usize;

/// A loaded key, which decides the engine.
enum Key {
    Gates(Arc<Evaluator>),
    /// With its companion, if it has one.
    Batch(Arc<BatchEvaluator>, Option<Arc<Evaluator>>),
}

/// An assignment that is being worked on. Dropping it stops the work.
pub(crate) struct RunningAssignment {
    tickets: Vec<u64>,
    meter: Arc<Meter>,
    _task: AbortOnDropHandle<()>,
}

impl RunningAssignment {
    pub fn start(executor: &Arc<Executor>, link: &Link, assignment: api::Assignment) -> Self {
        let tickets: Vec<u64> =
            assignment.tasks.iter().filter_map(|task| Some(task.ticket.as_ref()?.number)).collect();
        let jobs: Vec<&str> = assignment.tasks.iter().map(|task| task.job_id.as_str()).collect();
        let span = tracing::info_span!("task", job = jobs.join(","));
        let executor = Arc::clone(executor);
        let link = link.clone();
        let meter = Arc::<Meter>::default();
        let held = tickets.clone();
        let work = perform(Arc::clone(&executor), link.clone(), assignment, Arc::clone(&meter));
        let task = async move {
            if let Err(error) = work.await {
                // If the back end is lost, the coordinator must not hand the task straight back.
                if executor.draining.is_cancelled() {
                    link.send(FromWorker::Drain(api::Drain {}));
                }
                give_up(&link, &held, &error);
            }
        };
        Self { tickets, meter, _task: AbortOnDropHandle::new(tokio::spawn(task.instrument(span))) }
    }

    /// The share of the assignment's gates that are done.
    pub fn progress(&self) -> f64 {
        self.meter.share()
    }

    /// Forgets a ticket, and returns whether any is left.
    pub fn revoke(&mut self, ticket: u64) -> bool {
        self.tickets.retain(|&held| held != ticket);
        !self.tickets.is_empty()
    }
}

impl Drop for RunningAssignment {
    fn drop(&mut self) {
        self.meter.cancel();
    }
}

/// Reports to the coordinator that the tasks with these tickets have failed.
fn give_up(link: &Link, tickets: &[u64], error: &anyhow::Error) {
    let reason = reason_for(error);
    tracing::warn!(reason, "a task was given up");
    tickets.iter().for_each(|&ticket| {
        link.send(FromWorker::Failure(api::Failure { ticket, reason: reason.clone() }))
    });
}

async fn perform(
    executor: Arc<Executor>,
    mut link: Link,
    assignment: api::Assignment,
    meter: Arc<Meter>,
) -> Result<()> {
    let first = assignment.tasks.first().context("the assignment is empty")?;
    let ticket = first.ticket.clone();
    let key = match assignment.arithmetic == veilhash_batch::ARITHMETIC {
        true => batch_keys(&executor, &mut link, assignment.key, ticket).await?,
        false => {
            let request = api::FetchKeyRequest { ticket, companion: false };
            let backend = executor.backend.clone();
            Key::Gates(gate_key(&executor, &mut link, assignment.key, request, backend).await?)
        }
    };
    // A task without stages only asks the worker to load the key.
    if first.stages.is_none() {
        return return_output(link, first, TaskOutput::default()).await;
    }

    // One task's trouble with the coordinator must not cost the others their work.
    let number =
        |task: &api::Task| task.ticket.iter().map(|ticket| ticket.number).collect::<Vec<u64>>();
    let mut inputs = Vec::new();
    let fetches: Vec<_> = assignment.tasks.iter().map(|task| fetch(link.clone(), task)).collect();
    let fetched: Vec<_> = stream::iter(fetches).buffered(TRANSFERS_AT_ONCE).collect().await;
    for (task, input) in assignment.tasks.iter().zip(fetched) {
        match input {
            Ok(input) => inputs.push(input),
            Err(error) => give_up(&link, &number(task), &error),
        }
    }
    let tasks: Vec<api::Task> = inputs.iter().map(|input| input.task.clone()).collect();
    let started = Instant::now();
    let speed = match key {
        Key::Gates(_) => &executor.gates_speed,
        Key::Batch(..) => &executor.batch_speed,
    };
    let measured = Arc::clone(&meter);
    let compute = move |executor: &Executor| match key {
        Key::Gates(key) => gates::compute(&executor.circuits, &key, &mut inputs, &measured),
        Key::Batch(key, gates) => {
            let compute = |input| batch::compute(&key, gates.as_deref(), input, &measured);
            inputs.iter().map(compute).collect()
        }
    };
    let outputs = executor.compute(compute).await?;
    speed.record(meter.gates_done(), started.elapsed());
    tracing::info!(
        gates = meter.gates_done(),
        seconds = started.elapsed().as_secs_f32(),
        "computed"
    );
    let link = &link;
    let returns = tasks.iter().zip(outputs).map(|(task, output)| async move {
        let returned = return_output(link.clone(), task, output).await;
        returned.unwrap_or_else(|error| give_up(link, &number(task), &error));
    });
    let returns: Vec<_> = returns.collect();
    stream::iter(returns).buffer_unordered(TRANSFERS_AT_ONCE).collect::<()>().await;
    Ok(())
}

/// The evaluation key with this handle, from the cache or else from the coordinator.
async fn gate_key(
    executor: &Arc<Executor>,
    link: &mut Link,
    handle: String,
    request: api::FetchKeyRequest,
    backend: BackendChoice,
) -> Result<Arc<Evaluator>> {
    if let Some(key) = executor.keys.gates.get(&handle) {
        return Ok(key);
    }
    let file = fetch_key(link, request).await?;
    let load = move |executor: &Executor| {
        let key = Evaluator::load(&file, executor.options.catalogue, &backend)
            .context("cannot load the key")?;
        let size = key.size() as u64;
        Ok(executor.keys.insert_gate_key(handle, key, size))
    };
    executor.compute(load).await
}

/// The batch key with this handle, and the evaluation key that the handle may name too.
async fn batch_keys(
    executor: &Arc<Executor>,
    link: &mut Link,
    handle: String,
    ticket: Option<api::Ticket>,
) -> Result<Key> {
    let key = batch_key(executor, link, handle.clone(), ticket.clone()).await?;
    let Some((_, companion)) = handle.split_once(' ') else { return Ok(Key::Batch(key, None)) };
    // The batch engine's bytes must not depend on the back end that unpacks its parts.
    let (companion, backend) = match &executor.backend {
        BackendChoice::Reference => (format!("{companion} on the CPU"), BackendChoice::cpu()),
        backend => (companion.to_owned(), backend.clone()),
    };
    let request = api::FetchKeyRequest { ticket, companion: true };
    Ok(Key::Batch(key, Some(gate_key(executor, link, companion, request, backend).await?)))
}

/// As [`gate_key`], for a batch key.
async fn batch_key(
    executor: &Arc<Executor>,
    link: &mut Link,
    handle: String,
    ticket: Option<api::Ticket>,
) -> Result<Arc<BatchEvaluator>> {
    // On the computing threads, so that a load for a revoked task has ended, and may have brought it.
    let cached = executor.compute({
        let handle = handle.clone();
        move |executor| Ok(executor.keys.batch.get(&handle))
    });
    if let Some(key) = cached.await? {
        return Ok(key);
    }
    executor.keys.make_room_for_batch_key();
    let file = fetch_key(link, api::FetchKeyRequest { ticket, companion: false }).await?;
    let load = move |executor: &Executor| {
        let key = BatchEvaluator::load(&file, executor.options.catalogue)
            .context("cannot load the batch key")?;
        Ok(executor.keys.insert_batch_key(handle, key))
    };
    executor.compute(load).await
}

async fn fetch_key(link: &mut Link, request: api::FetchKeyRequest) -> Result<Vec<u8>> {
    let mut stream = link.client.fetch_key(request).await?.into_inner();
    let mut file = Vec::new();
    while let Some(message) = stream.message().await? {
        file.extend_from_slice(&message.chunk);
    }
    Ok(file)
}

async fn fetch(mut link: Link, task: &api::Task) -> Result<TaskInput> {
    let mut stream = link
        .client
        .fetch_input(api::FetchInputRequest { ticket: task.ticket.clone() })
        .await?
        .into_inner();
    let mut input = TaskInput { task: task.clone(), ..TaskInput::default() };
    while let Some(message) = stream.message().await? {
        let row = message.row as usize;
        input.rows.entry(row).or_default().extend_from_slice(&message.job);
        input.wires.extend_from_slice(&message.wires);
        for (place, chunk) in message.parts {
            input.parts.entry((row, place as usize)).or_default().extend_from_slice(&chunk);
        }
    }
    Ok(input)
}

async fn return_output(mut link: Link, task: &api::Task, output: TaskOutput) -> Result<()> {
    let blank = api::ReturnOutputRequest::default;
    let messages =
        std::iter::once(api::ReturnOutputRequest { ticket: task.ticket.clone(), ..blank() })
            .chain(
                chunks(output.wires.into())
                    .map(|wires| api::ReturnOutputRequest { wires, ..blank() }),
            )
            .chain(
                chunks(output.result.into())
                    .map(|result| api::ReturnOutputRequest { result, ..blank() }),
            )
            .chain(
                chunks(output.full_digest.into())
                    .map(|full_digest| api::ReturnOutputRequest { full_digest, ..blank() }),
            );
    link.client.return_output(stream::iter(messages.collect::<Vec<_>>())).await?;
    Ok(())
}
