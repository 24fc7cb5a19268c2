//! Converts between the API's messages and the coordinator's own types.

use std::time::{Duration, SystemTime};

use prost_types::Timestamp;
use veilhash_circuit::{Algorithm, Layout};
use veilhash_keys::{Catalogue, EngineKind, KeyId, ResultFormat};
use veilhash_proto::v1 as api;

use super::Refusal;
use crate::rows::RowsMode;
use crate::store::{JobRecord, JobState, KeyRecord, WorkerRecord};
use veilhash_scheduler::{JobId, WorkerState};

const DEFAULT_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;

pub(super) fn key_id(text: &str) -> Result<KeyId, Refusal> {
    text.parse().map_err(Refusal::invalid)
}

pub(super) fn job_id(text: &str) -> Result<JobId, Refusal> {
    text.parse().map_err(|_| Refusal::invalid("a job id is a UUID"))
}

/// A page's size, and the id that it follows.
pub(super) fn page<T: std::str::FromStr>(
    size: u32,
    token: &str,
) -> Result<(usize, Option<T>), Refusal> {
    let after = (!token.is_empty()).then(|| token.parse()).transpose();
    let size = if size == 0 { DEFAULT_PAGE } else { MAX_PAGE.min(size as usize) };
    Ok((
        size,
        after.map_err(|_| Refusal::invalid("the page token is not one that this call gave"))?,
    ))
}

/// Cuts a list that was read one past the page's size, and gives the token of the next page.
pub(super) fn end_page<T>(items: &mut Vec<T>, size: usize, id: impl Fn(&T) -> String) -> String {
    let has_more = items.len() > size;
    items.truncate(size);
    items.last().filter(|_| has_more).map(id).unwrap_or_default()
}

pub(super) fn algorithm(number: i32) -> Result<Algorithm, Refusal> {
    match known(number, "algorithm")? {
        api::Algorithm::Unspecified => Ok(Algorithm::default()),
        named => named.name().parse().map_err(Refusal::invalid),
    }
}

pub(super) fn layout(number: i32) -> Result<Layout, Refusal> {
    Ok(match known(number, "layout")? {
        api::Layout::Unspecified | api::Layout::Packed => Layout::Packed,
        api::Layout::Abi => Layout::Abi,
        api::Layout::Sorted => Layout::Sorted,
    })
}

pub(super) fn format(number: i32) -> Result<ResultFormat, Refusal> {
    Ok(match known(number, "format")? {
        api::ResultFormat::Unspecified | api::ResultFormat::Uint => ResultFormat::Uint,
        api::ResultFormat::List => ResultFormat::List,
        api::ResultFormat::Halves => ResultFormat::Halves,
    })
}

/// The engine that a caller named, if any.
pub(super) fn engine(number: i32) -> Result<Option<EngineKind>, Refusal> {
    Ok(match known(number, "engine")? {
        api::Engine::Unspecified => None,
        api::Engine::Gates => Some(EngineKind::Gates),
        api::Engine::Batch => Some(EngineKind::Batch),
    })
}

/// None for a job of one message.
pub(super) fn rows_mode(number: i32) -> Result<Option<RowsMode>, Refusal> {
    Ok(match known(number, "rows mode")? {
        api::RowsMode::Unspecified => None,
        api::RowsMode::Each => Some(RowsMode::Each),
        api::RowsMode::MerkleRoot => Some(RowsMode::MerkleRoot),
    })
}

/// Reads an enum's variant from its number. A number that a later release defines is refused,
/// rather than taken for the default.
fn known<T: TryFrom<i32>>(number: i32, what: &str) -> Result<T, Refusal> {
    T::try_from(number)
        .map_err(|_| Refusal::Invalid(format!("this server knows no {what} number {number}")))
}

pub(super) fn key(record: KeyRecord, catalogue: Catalogue) -> api::Key {
    api::Key {
        outdated: record.info.is_outdated(catalogue),
        id: record.info.id.to_string(),
        parameters: record.info.parameters,
        stored_bytes: record.size,
        compresses: record.info.compresses,
        rerandomizes: record.info.rerandomizes,
        create_time: Some(time(record.created, Duration::ZERO)),
        accepted_tags: record.info.accepted_tags.into_iter().map(Into::into).collect(),
        batch_key_id: record.batch_key.map(|id| id.to_string()).unwrap_or_default(),
    }
}

pub(super) fn job(record: JobRecord, retention: Duration) -> api::Job {
    let summary = record.summary;
    let state = match record.state {
        JobState::Queued => api::JobState::Queued,
        JobState::Running => api::JobState::Running,
        JobState::Succeeded => api::JobState::Succeeded,
        JobState::Failed => api::JobState::Failed,
        JobState::Cancelled => api::JobState::Cancelled,
    };
    api::Job {
        id: record.id.to_string(),
        key_id: record.key.to_string(),
        algorithm: api::Algorithm::from_name(summary.algorithm.name()).unwrap_or_default().into(),
        state: state.into(),
        detail: record.detail,
        failure_reason: record.reason,
        bootstraps: summary.bootstraps,
        bootstraps_done: if record.state == JobState::Succeeded {
            summary.bootstraps
        } else {
            // On the batch engine, a bootstrap is worth many gates.
            let done = u128::from(record.done.min(record.gates));
            (done * u128::from(summary.bootstraps) / u128::from(record.gates.max(1))) as u64
        },
        log2_failure: summary.log2_failure,
        rerandomized: summary.rerandomized,
        checked: record.checked,
        arithmetic: record.arithmetic.unwrap_or_default(),
        create_time: Some(time(record.created, Duration::ZERO)),
        end_time: record.ended.map(|ended| time(ended, Duration::ZERO)),
        expire_time: record.ended.map(|ended| time(ended, retention)),
        result: summary.result.map(|result| api::ResultShape {
            is_boolean: result.is_boolean,
            length: result.length as u32,
            format: match result.format {
                None => api::ResultFormat::Unspecified,
                Some(ResultFormat::Uint) => api::ResultFormat::Uint,
                Some(ResultFormat::List) => api::ResultFormat::List,
                Some(ResultFormat::Halves) => api::ResultFormat::Halves,
            }
            .into(),
            rows: result.rows,
        }),
        engine: match record.engine {
            EngineKind::Gates => api::Engine::Gates,
            EngineKind::Batch => api::Engine::Batch,
        }
        .into(),
        rows: summary.rows,
        jobs_ahead: None,
        seconds_left: None,
    }
}

pub(super) fn worker(record: WorkerRecord) -> api::Worker {
    let state = match record.state {
        WorkerState::Idle => api::WorkerState::Idle,
        WorkerState::Busy => api::WorkerState::Busy,
        WorkerState::Draining => api::WorkerState::Draining,
        WorkerState::SetAside => api::WorkerState::SetAside,
    };
    let WorkerRecord {
        name, backend, arithmetic, threads, gates_per_second, batch_arithmetic, ..
    } = record;
    api::Worker {
        name,
        backend,
        arithmetic,
        threads,
        gates_per_second,
        state: state.into(),
        batch_arithmetic,
    }
}

fn time(milliseconds: i64, later: Duration) -> Timestamp {
    (SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds as u64) + later).into()
}
