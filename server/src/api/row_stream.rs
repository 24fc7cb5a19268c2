//! Reads a job's rows off its call, one at a time.

use tonic::Streaming;
use veilhash_keys::MAX_ROWS;
use veilhash_proto::v1 as api;
use veilhash_proto::v1::submit_job_request::Content;

use super::access::{Allowance, next};
use super::fingerprint::Fingerprint;
use super::{Refusal, parts};

/// The rows of a call, each with its ciphertexts' chunks joined.
pub(super) struct RowStream {
    stream: Streaming<api::SubmitJobRequest>,
    pub fingerprint: Fingerprint,
    allowance: Allowance,
    /// The row whose chunks are arriving.
    latest: Option<api::Row>,
    /// The memory that the call held before its rows.
    base_bytes: u64,
    /// The memory of the latest row, and what the caller holds besides.
    row_bytes: u64,
    other_bytes: u64,
    /// How many rows have been given.
    pub count: u64,
    pub has_ended: bool,
}

impl RowStream {
    pub fn new(
        stream: Streaming<api::SubmitJobRequest>,
        fingerprint: Fingerprint,
        allowance: Allowance,
    ) -> Self {
        Self {
            stream,
            fingerprint,
            base_bytes: allowance.held(),
            allowance,
            latest: None,
            row_bytes: 0,
            other_bytes: 0,
            count: 0,
            has_ended: false,
        }
    }

    /// The next row. It is whole once another row, or the end, has come.
    pub async fn next(&mut self) -> Result<Option<api::Row>, Refusal> {
        while !self.has_ended {
            let message = next(&mut self.stream).await?.and_then(|message| message.content);
            let number = self.count + 1;
            match message {
                Some(Content::Chunk(chunk)) => {
                    self.hold_row(self.row_bytes + chunk.data.len() as u64)
                        .and_then(|()| {
                            parts::append(
                                self.latest.as_mut().map_or(&mut [], |row| &mut row.parts),
                                &chunk,
                            )
                        })
                        .map_err(|refusal| refusal.in_row(number))?;
                }
                Some(Content::Row(row)) => {
                    let whole = self.close_row()?;
                    let held = parts::memory(&row.parts).and_then(|bytes| self.hold_row(bytes));
                    held.map_err(|refusal| refusal.in_row(self.count + 1))?;
                    self.latest = Some(row);
                    if whole.is_some() {
                        return Ok(whole);
                    }
                }
                Some(Content::End(end)) => {
                    let whole = self.close_row()?;
                    self.end(&end).await?;
                    return Ok(whole);
                }
                Some(Content::CrsChunk(_)) => {
                    return Err(Refusal::invalid("the CRS must come before the spec"));
                }
                Some(Content::Spec(_)) | None => {
                    return Err(Refusal::invalid(
                        "the rows must be closed by a RowsEnd, so nothing is queued",
                    ));
                }
            }
        }
        Ok(None)
    }

    /// Counts the memory that the caller holds of earlier rows against the tenant.
    pub fn hold_besides(&mut self, bytes: u64) -> Result<(), Refusal> {
        self.other_bytes = bytes;
        self.hold_row(self.row_bytes)
    }

    fn hold_row(&mut self, bytes: u64) -> Result<(), Refusal> {
        self.row_bytes = bytes;
        self.allowance.hold_at_least(self.base_bytes + self.row_bytes + self.other_bytes)
    }

    fn close_row(&mut self) -> Result<Option<api::Row>, Refusal> {
        let Some(row) = self.latest.take() else { return Ok(None) };
        self.count += 1;
        if self.count > MAX_ROWS {
            return Err(Refusal::Invalid(format!("a job has at most {MAX_ROWS} rows")));
        }
        self.fingerprint.add_row(&row).map_err(|refusal| refusal.in_row(self.count))?;
        Ok(Some(row))
    }

    async fn end(&mut self, end: &api::RowsEnd) -> Result<(), Refusal> {
        if end.count != self.count {
            return Err(Refusal::Invalid(format!(
                "the end counts {} rows, but {} came",
                end.count, self.count
            )));
        }
        if next(&mut self.stream).await?.is_some() {
            return Err(Refusal::invalid("a message follows the end of the rows"));
        }
        self.has_ended = true;
        self.fingerprint.add_end(end)
    }
}
