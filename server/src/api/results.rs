//! Fetching a job's result. That of rows is joined from its groups' files as it is sent.

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use veilhash_keys::{Pieces, ResultJoiner};
use veilhash_proto::v1 as api;

use super::{Call, Refusal, Replies, convert};
use crate::store::{JobRecord, JobState, PIECE_BYTES, Role, Store, StoreError};

impl Call {
    pub async fn fetch_result(
        self,
        request: api::FetchResultRequest,
    ) -> Result<Replies<api::FetchResultResponse>, Refusal> {
        let job = self.job(convert::job_id(&request.job_id)?).await?;
        if job.state != JobState::Succeeded {
            return Err(Refusal::NoResult(job.state));
        }
        let first = self.store().blob_at(&job.holder(), Role::Result, 0).await?;
        let mut allowance = self.api.access.open_stream(&self.tenant)?;
        allowance.hold(first.size.min(PIECE_BYTES as u64))?;
        let chunks = match job.summary.result.filter(|shape| shape.rows > 0) {
            Some(shape) => {
                let groups = self.store().spec(job.id).await?.and_then(|spec| spec.groups);
                let granule = groups.ok_or(Refusal::NoJob(job.id))?.granule();
                let catalogue = self.services().catalogue;
                let joiner = ResultJoiner::new(shape.encoding(), shape.rows, granule, catalogue);
                join(self.store().clone(), &job, joiner)
            }
            None => self.store().stream_blob(first),
        };
        let reply = move |chunk: Result<_, _>| {
            let _held = &allowance;
            Ok(api::FetchResultResponse { chunk: chunk.map_err(Refusal::Store)? })
        };
        Ok(chunks.map(reply).boxed())
    }
}

fn join(
    store: Store,
    job: &JobRecord,
    joiner: ResultJoiner,
) -> BoxStream<'static, Result<Bytes, StoreError>> {
    let holder = job.holder();
    let groups = job.group_count;
    let of_groups = stream::try_unfold((0, Some(joiner)), move |(group, joiner)| {
        let store = store.clone();
        let holder = holder.clone();
        async move {
            let Some(mut joiner) = joiner else { return Ok(None) };
            if group == groups {
                let last: Pieces = Box::new(std::iter::once(Ok(joiner.finish())));
                return Ok(Some((last, (group, None))));
            }
            let file = store.read_blob(&store.blob_at(&holder, Role::Result, group).await?).await?;
            // A worker made the file, so it is trusted no more than a tenant's.
            let join = move || (crate::panics::contain(|| joiner.pieces(&file).ok()), joiner);
            let (pieces, joiner) = crate::blocking(join).await;
            let pieces = pieces.flatten().ok_or_else(damaged)?;
            Ok::<_, StoreError>(Some((pieces, (group + 1, Some(joiner)))))
        }
    });
    of_groups
        .map_ok(|pieces| stream::try_unfold(pieces, next_piece))
        .try_flatten()
        .map_ok(|piece| stream::iter(veilhash_runtime::chunks(piece.into()).map(Ok)))
        .try_flatten()
        .boxed()
}

async fn next_piece(mut pieces: Pieces) -> Result<Option<(Vec<u8>, Pieces)>, StoreError> {
    let (piece, pieces) = crate::blocking(move || (pieces.next(), pieces)).await;
    Ok(piece.transpose().map_err(|_| damaged())?.map(|piece| (piece, pieces)))
}

fn damaged() -> StoreError {
    StoreError::Damaged(Role::Result.name())
}
