//! Fetching a job's result. That of rows is joined from its groups' files as it is sent.

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use veilhash_keys::ResultJoiner;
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
                join(self.store().clone(), &job, ResultJoiner::new(shape.encoding(), shape.rows))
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
    let pieces = stream::try_unfold((0, Some(joiner)), move |(group, joiner)| {
        let store = store.clone();
        let holder = holder.clone();
        async move {
            let Some(mut joiner) = joiner else { return Ok(None) };
            if group == groups {
                return Ok(Some((joiner.finish(), (group, None))));
            }
            let file = store.read_blob(&store.blob_at(&holder, Role::Result, group).await?).await?;
            // A worker made the file, so it is trusted no more than a tenant's.
            let piece = crate::panics::contain(|| joiner.piece(&file).ok()).flatten();
            let piece = piece.ok_or(StoreError::Damaged(Role::Result.name()))?;
            Ok::<_, StoreError>(Some((piece, (group + 1, Some(joiner)))))
        }
    });
    pieces
        .map_ok(|piece| stream::iter(veilhash_runtime::chunks(piece.into()).map(Ok)))
        .try_flatten()
        .boxed()
}
