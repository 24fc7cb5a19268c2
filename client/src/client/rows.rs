//! The calls for jobs that have rows.

use std::io::Seek;

use veilhash_keys::ResultEncoding;
use veilhash_proto::v1::RowsMode;

use super::{Client, MAX_CIPHERTEXT_BYTES};
use crate::connection::call_with_stream;
use crate::expectation::Expectation;
use crate::rows::{Encoder, Outbox, check_rows};
use crate::{Error, Job, JobId, ResultFormat, Rows, RowsResult, parallel};

/// More than a row's result takes under a native key, even of the longest SHAKE digest.
const MAX_NATIVE_ROW_BYTES: u64 = 1 << 20;

/// # Rows
impl Client {
    /// Submits a job of rows, waits for it, and gives its [checked](crate#checking-results) result.
    pub async fn hash_rows(&self, rows: Rows) -> Result<RowsResult, Error> {
        let (job, expectation) = self.queue_rows(rows, RowsMode::Each).await?;
        self.fetch_rows(&job.id, self.wait(&job.id, Some(expectation)).await?).await
    }

    /// Queues a job whose result has a value for each row. It is on the server's disk when this
    /// returns.
    ///
    /// Rows are encrypted on all cores, and sent as they come. Until then a temporary file keeps
    /// what was sent, in case the call must be made again.
    pub async fn submit_rows(&self, rows: Rows) -> Result<Job, Error> {
        let (job, expectation) = self.queue_rows(rows, RowsMode::Each).await?;
        self.expectations().insert(&job.id, expectation).map(|()| job)
    }

    /// Waits for a job of rows, and gives its [checked](crate#checking-results) result.
    pub async fn result_rows(&self, id: &str) -> Result<RowsResult, Error> {
        let expectation = self.expectations().get(id);
        self.fetch_rows(id, self.wait(id, expectation).await?).await
    }

    /// Does [`Self::submit_merkle_root`], and then gives the root as [`Self::result`] does.
    pub async fn merkle_root(&self, rows: Rows) -> Result<Vec<u8>, Error> {
        let (job, expectation) = self.queue_rows(rows, RowsMode::MerkleRoot).await?;
        self.fetch(&job.id, Some(expectation)).await
    }

    /// Queues a job whose result is the root of OpenZeppelin's `StandardMerkleTree` of the rows,
    /// with `sortLeaves: false`. A slice or a comparison applies to the root.
    pub async fn submit_merkle_root(&self, rows: Rows) -> Result<Job, Error> {
        let (job, expectation) = self.queue_rows(rows, RowsMode::MerkleRoot).await?;
        self.expectations().insert(&job.id, expectation).map(|()| job)
    }

    async fn queue_rows(&self, rows: Rows, mode: RowsMode) -> Result<(Job, Expectation), Error> {
        let outbox = &Outbox::new(Encoder::new(rows, mode, self.clone()))?;
        let reply = self.call(|mut stub| async move {
            call_with_stream(outbox.messages(), |messages| stub.submit_job(messages)).await
        });
        let job = Job::from_reply(reply.await?.job)?;
        let expectation = outbox.expectation();
        Ok((job, expectation.ok_or(Error::BadReply("it came before the job's last row"))?))
    }

    /// Downloads and checks the result of a job that has succeeded. No row reaches the caller
    /// before all have passed.
    pub(super) async fn fetch_rows(
        &self,
        id: &str,
        expectation: Expectation,
    ) -> Result<RowsResult, Error> {
        let rows = expectation.rows.clone().ok_or(Error::NoRows(JobId(id.to_owned())))?;
        let row_bytes = match expectation.form {
            Some(ResultEncoding::Native | ResultEncoding::TfheRs(ResultFormat::List)) => {
                MAX_NATIVE_ROW_BYTES
            }
            _ => MAX_CIPHERTEXT_BYTES,
        };
        let limit = rows.count.saturating_mul(row_bytes).max(MAX_CIPHERTEXT_BYTES);
        let mut file = self.download(id, limit, tempfile::tempfile).await?;
        let id = id.to_owned();
        parallel::unblock(move || {
            file.rewind().map_err(Error::temporary_file)?;
            check_rows(&expectation, &rows, &file).map_err(Error::wrong_result(&id))?;
            file.rewind().map_err(Error::temporary_file)?;
            Ok(RowsResult { file, rows: rows.count })
        })
        .await
    }
}
