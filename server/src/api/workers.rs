//! The workers' service: what a ticket lets its holder read, and hand in.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Streaming};
use veilhash_keys::FileKind;
use veilhash_proto::worker as api;
use veilhash_proto::worker::worker_service_server::WorkerService;
use veilhash_runtime::chunks;

use super::access::next;
use super::session::Session;
use super::{Access, Refusal, Replies, Reply, Token};
use crate::dispatch::{ActiveJob, Dispatcher, Output};
use crate::store::{Ending, StoreError};
use veilhash_scheduler::{Event, Task, WorkerId};

/// Above the two files of the longest digest.
const MAX_FILE_BYTES: usize = 400 << 20;

#[derive(Clone)]
pub(crate) struct WorkerApi {
    pub dispatcher: Arc<Dispatcher>,
    pub access: Arc<Access>,
}

#[tonic::async_trait]
impl WorkerService for WorkerApi {
    type AttendStream = Replies<api::AttendResponse>;
    type FetchKeyStream = Replies<api::FetchKeyResponse>;
    type FetchInputStream = Replies<api::FetchInputResponse>;

    async fn attend(
        &self,
        request: Request<Streaming<api::AttendRequest>>,
    ) -> Reply<Self::AttendStream> {
        let (replies, told) = mpsc::unbounded_channel();
        Session::start(self.clone(), Token::of(request.metadata()), request.into_inner(), replies)
            .await?;
        Ok(Response::new(UnboundedReceiverStream::new(told).boxed()))
    }

    async fn fetch_key(
        &self,
        request: Request<api::FetchKeyRequest>,
    ) -> Reply<Self::FetchKeyStream> {
        let (_, _, job) = self.ticketed(request.into_inner().ticket)?;
        self.dispatcher.metrics.key_cache_misses.inc();
        let (api, file) = (self.clone(), self.dispatcher.store.stream_blob(job.key.clone()));
        let replies = file.map_ok(|chunk| api::FetchKeyResponse { chunk }).or_else(move |error| {
            let (api, job) = (api.clone(), Arc::clone(&job));
            async move { Err(api.lose_key(&job, error).await.into()) }
        });
        Ok(Response::new(replies.boxed()))
    }

    async fn fetch_input(
        &self,
        request: Request<api::FetchInputRequest>,
    ) -> Reply<Self::FetchInputStream> {
        let (_, task, job) = self.ticketed(request.into_inner().ticket)?;
        let wires = job.input_wires(&task.work).await.ok_or(Refusal::TicketRevoked)?;
        let parts = job.input_parts(&task.work);
        let dispatcher = Arc::clone(&self.dispatcher);
        dispatcher
            .metrics
            .task_bytes
            .inc_by(wires.len() as u64 + parts.iter().map(|part| part.size).sum::<u64>());

        let description = chunks(job.description.clone())
            .map(|job| api::FetchInputResponse { job, ..Default::default() });
        let wires =
            chunks(wires).map(|wires| api::FetchInputResponse { wires, ..Default::default() });
        let store = dispatcher.store.clone();
        let parts = stream::iter(parts).flat_map(move |part| {
            let place = part.place as u32;
            store.stream_blob(part).map_ok(move |chunk| api::FetchInputResponse {
                parts: HashMap::from([(place, chunk)]),
                ..Default::default()
            })
        });
        let parts = parts.map_err(move |error| {
            if let StoreError::Damaged(_) = error {
                dispatcher.fail(&job, Ending::damaged(&error));
            }
            Refusal::Store(error).into()
        });
        Ok(Response::new(stream::iter(description.chain(wires).map(Ok)).chain(parts).boxed()))
    }

    async fn return_output(
        &self,
        request: Request<Streaming<api::ReturnOutputRequest>>,
    ) -> Reply<api::ReturnOutputResponse> {
        let mut stream = request.into_inner();
        let mut first = next(&mut stream).await?.unwrap_or_default();
        let (worker, task, job) = self.ticketed(first.ticket.take())?;
        let expected = job.output_length(&task.work);
        let output = receive(first, &mut stream, expected.unwrap_or(MAX_FILE_BYTES)).await?;
        let bytes = [&output.wires, &output.result, &output.full_digest]
            .map(Bytes::len)
            .iter()
            .sum::<usize>();
        self.dispatcher.metrics.task_bytes.inc_by(bytes as u64);

        let (output, hash) = crate::blocking(move || {
            let hash = is_well_formed(&output, expected).then(|| fingerprint(&output));
            (output, hash)
        })
        .await;
        let Some(hash) = hash else {
            self.dispatcher.handle(Event::Failed(task.ticket, "a malformed output".to_owned()));
            return Err(Refusal::invalid("the output is malformed").into());
        };
        match self.dispatcher.accept(worker, task.ticket, output, hash) {
            true => Ok(Response::new(api::ReturnOutputResponse {})),
            false => Err(Refusal::TicketRevoked.into()),
        }
    }
}

impl WorkerApi {
    /// A session's id is a secret that only an admitted worker is told, and that ends with its
    /// token. So these calls go on while the database is down.
    fn ticketed(
        &self,
        ticket: Option<api::Ticket>,
    ) -> Result<(WorkerId, Task, Arc<ActiveJob>), Refusal> {
        let held = ticket.and_then(|ticket| {
            let worker = ticket.session.parse().ok()?;
            self.dispatcher.task(worker, ticket.number).map(|(task, job)| (worker, task, job))
        });
        held.ok_or(Refusal::TicketRevoked)
    }

    /// A key that is damaged is dropped, so that uploading it again mends it.
    async fn lose_key(&self, job: &Arc<ActiveJob>, error: StoreError) -> Refusal {
        if let StoreError::Damaged(_) = error {
            let _ = self.dispatcher.store.delete_key(&job.record.tenant, job.record.key).await;
            self.dispatcher.fail(
                job,
                Ending::Failed(
                    "STORAGE_DAMAGED",
                    format!("{error}; upload it and submit the job again"),
                ),
            );
        }
        error.into()
    }
}

/// An output, or as much of it as shows that it is too long.
async fn receive(
    first: api::ReturnOutputRequest,
    stream: &mut Streaming<api::ReturnOutputRequest>,
    most: usize,
) -> Result<Output, Refusal> {
    let (mut fields, mut message) = ([(); 3].map(|()| BytesMut::new()), Some(first));
    while let Some(api::ReturnOutputRequest { wires, result, full_digest, .. }) = message {
        fields
            .iter_mut()
            .zip([wires, result, full_digest])
            .for_each(|(field, more)| field.extend_from_slice(&more));
        let is_too_long = fields.iter().map(BytesMut::len).sum::<usize>() > most;
        message = if is_too_long { None } else { next(stream).await? };
    }
    let [wires, result, full_digest] = fields.map(BytesMut::freeze);
    Ok(Output { wires, result, full_digest })
}

/// `expected` is the length of the wires, or none if the output is a job's files.
fn is_well_formed(output: &Output, expected: Option<usize>) -> bool {
    match expected {
        Some(length) => {
            output.wires.len() == length
                && output.result.is_empty()
                && output.full_digest.is_empty()
        }
        None => {
            output.wires.is_empty()
                && FileKind::FullDigest.is_whole(&output.full_digest)
                && (FileKind::Digest.is_whole(&output.result)
                    || matches!(FileKind::of(&output.result), Ok(FileKind::TfheRs(_))))
        }
    }
}

fn fingerprint(output: &Output) -> [u8; 32] {
    let hashes = [&output.wires, &output.result, &output.full_digest]
        .map(|field| *blake3::hash(field).as_bytes());
    blake3::hash(hashes.as_flattened()).into()
}
