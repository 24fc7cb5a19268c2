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
use veilhash_scheduler::Task;

use super::access::next;
use super::session::Session;
use super::{Access, Caller, Refusal, Replies, Reply};
use crate::Dispatcher;
use crate::dispatch::{Notice, Output, Setback, Ticket};
use crate::inputs::KeyFile;
use crate::services::Services;
use crate::snapshot::WireSnapshot;
use crate::store::{JobFailure, Role, StoreError};

/// The limit on a job's two result files together. Those of the longest digest take less.
const MAX_FILE_BYTES: usize = 400 << 20;

/// The service that workers call.
#[derive(Clone)]
pub(crate) struct WorkerApi {
    pub services: Arc<Services>,
    pub dispatcher: Dispatcher,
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
        let (replies, outgoing) = mpsc::unbounded_channel();
        Session::start(self.clone(), Caller::of(&request), request.into_inner(), replies).await?;
        Ok(Response::new(UnboundedReceiverStream::new(outgoing).boxed()))
    }

    async fn fetch_key(
        &self,
        request: Request<api::FetchKeyRequest>,
    ) -> Reply<Self::FetchKeyStream> {
        let api::FetchKeyRequest { ticket, companion } = request.into_inner();
        let (ticket, _, snapshot) = self.redeem(ticket).await?;
        let key = &snapshot.job.key;
        let key = if companion { key.companion.as_deref() } else { Some(key) };
        let key =
            Arc::new(key.ok_or_else(|| Refusal::invalid("the key has no companion"))?.clone());
        self.services.metrics.key_cache_misses.inc();
        let store = self.services.store.clone();
        let file = stream::iter(key.blobs.clone()).flat_map(move |blob| store.stream_blob(blob));
        let api = self.clone();
        let replies = file.map_ok(|chunk| api::FetchKeyResponse { chunk }).or_else(move |error| {
            let api = api.clone();
            let key = Arc::clone(&key);
            async move {
                let setback = api.key_setback(&key, &error).await;
                api.dispatcher.notify(Notice::KeyUnreadable(ticket, setback));
                Err(Refusal::Store(error).into())
            }
        });
        Ok(Response::new(replies.boxed()))
    }

    async fn fetch_input(
        &self,
        request: Request<api::FetchInputRequest>,
    ) -> Reply<Self::FetchInputStream> {
        let (ticket, task, snapshot) = self.redeem(request.into_inner().ticket).await?;
        let job = Arc::clone(&snapshot.job);
        let wires = snapshot.input_wires(&task.work).await;
        let parts = job.input_parts(&task.work);
        let moved = self.services.metrics.task_bytes.clone();
        moved.inc_by(parts.iter().map(|(_, part)| part.size()).sum());

        let description = (0..).zip(job.descriptions.clone()).flat_map(|(row, description)| {
            chunks(description).map(move |job| api::FetchInputResponse {
                row,
                job,
                ..Default::default()
            })
        });
        let wires = wires.flat_map(|wires| stream::iter(chunks(wires))).map(move |wires| {
            moved.inc_by(wires.len() as u64);
            api::FetchInputResponse { wires, ..Default::default() }
        });
        let store = self.services.store.clone();
        let parts = stream::iter(parts).flat_map(move |((row, place), part)| {
            part.stream(&store).map_ok(move |chunk| api::FetchInputResponse {
                row: row as u32,
                parts: HashMap::from([(place as u32, chunk)]),
                ..Default::default()
            })
        });
        let dispatcher = self.dispatcher.clone();
        let parts = parts.map_err(move |error| {
            dispatcher.notify(Notice::PartUnreadable(ticket, Setback::from(&error)));
            Refusal::Store(error).into()
        });
        Ok(Response::new(stream::iter(description).chain(wires).map(Ok).chain(parts).boxed()))
    }

    async fn return_output(
        &self,
        request: Request<Streaming<api::ReturnOutputRequest>>,
    ) -> Reply<api::ReturnOutputResponse> {
        let mut stream = request.into_inner();
        let mut first = next(&mut stream).await?.unwrap_or_default();
        let (ticket, task, WireSnapshot { job, .. }) = self.redeem(first.ticket.take()).await?;
        let expected = job.program.output_length(&task.work);
        let output = receive(first, &mut stream, expected).await?;
        let bytes = [&output.wires, &output.result, &output.full_digest]
            .map(Bytes::len)
            .iter()
            .sum::<usize>();
        self.services.metrics.task_bytes.inc_by(bytes as u64);

        let (output, hash) = crate::blocking(move || {
            // Only a checked job's outputs are ever compared.
            let hash = is_well_formed(&output, expected, job.program.full_digest_kind())
                .then(|| if job.is_checked { fingerprint(&output) } else { [0; 32] });
            (output, hash)
        })
        .await;
        let Some(hash) = hash else {
            self.dispatcher.notify(Notice::TaskFailed(ticket, "a malformed output".to_owned()));
            return Err(Refusal::invalid("the output is malformed").into());
        };
        match self.dispatcher.accept(ticket, output, hash).await {
            true => Ok(Response::new(api::ReturnOutputResponse {})),
            false => Err(Refusal::TicketRevoked.into()),
        }
    }
}

impl WorkerApi {
    /// A ticket's task, and the state that it starts from.
    ///
    /// A ticket holds its session's id: a secret that only an admitted worker is told, and that
    /// ends with its token. So these calls need no token, and go on while the database is down.
    async fn redeem(
        &self,
        ticket: Option<api::Ticket>,
    ) -> Result<(Ticket, Task, WireSnapshot), Refusal> {
        let ticket = ticket
            .and_then(|ticket| {
                Some(Ticket { worker: ticket.session.parse().ok()?, number: ticket.number })
            })
            .ok_or(Refusal::TicketRevoked)?;
        let (task, snapshot) = self.dispatcher.task(ticket).await.ok_or(Refusal::TicketRevoked)?;
        Ok((ticket, task, snapshot))
    }

    /// Decides what becomes of the jobs whose key cannot be read. A damaged key is dropped, so that
    /// uploading it again mends it.
    async fn key_setback(&self, key: &KeyFile, error: &StoreError) -> Setback {
        let StoreError::Damaged(_) = error else { return error.into() };
        let store = &self.services.store;
        let KeyFile { holder, blobs, .. } = key;
        let is_mended = match blobs[0].role {
            Role::BatchKey => store.drop_damaged_batch_key(holder, &blobs[0]).await,
            _ => store.drop_damaged_key(holder, &blobs[0]).await,
        };
        match is_mended {
            Ok(true) => Setback::Passing("its key has been uploaded again".to_owned()),
            Ok(false) => {
                let detail = format!("{error}; upload it and submit the job again");
                Setback::Final(JobFailure::new("STORAGE_DAMAGED", detail))
            }
            Err(error) => error.into(),
        }
    }
}

/// Reads a task's output off a stream, and stops as soon as it is known to be too long.
/// `expected` is as for [`is_well_formed`].
async fn receive(
    first: api::ReturnOutputRequest,
    stream: &mut Streaming<api::ReturnOutputRequest>,
    expected: Option<usize>,
) -> Result<Output, Refusal> {
    let most = expected.unwrap_or(MAX_FILE_BYTES);
    let mut fields = [expected.unwrap_or(0), 0, 0].map(BytesMut::with_capacity);
    let mut message = Some(first);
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

/// Whether an output has the form that its task calls for. `expected` is the length of the wires,
/// or `None` if the task finishes its job, and so gives files.
fn is_well_formed(output: &Output, expected: Option<usize>, full_digest: FileKind) -> bool {
    match expected {
        Some(length) => {
            output.wires.len() == length
                && output.result.is_empty()
                && output.full_digest.is_empty()
        }
        None => {
            output.wires.is_empty()
                && full_digest.is_whole(&output.full_digest)
                && FileKind::is_result(&output.result)
        }
    }
}

/// The hash that two workers' outputs are compared by, in a checked job.
fn fingerprint(output: &Output) -> [u8; 32] {
    let hashes = [&output.wires, &output.result, &output.full_digest]
        .map(|field| *blake3::hash(field).as_bytes());
    blake3::hash(hashes.as_flattened()).into()
}
