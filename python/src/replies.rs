//! Turns what a server reports into the dataclasses of `veilhash/_replies.py`.

use std::time::SystemTime;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use veilhash::{Job, Key, Status, Timestamp, Worker};

use crate::values::Object;

/// Calls a dataclass with these keyword arguments.
macro_rules! dataclass {
    ($py:expr, $class:ident { $($field:ident: $value:expr),* $(,)? }) => {{
        let fields = PyDict::new($py);
        $(fields.set_item(stringify!($field), $value)?;)*
        $py.import("veilhash._replies")?.getattr(stringify!($class))?.call((), Some(&fields))
    }};
}

pub fn job<'py>(py: Python<'py>, job: &Job) -> PyResult<Object<'py>> {
    dataclass!(
        py,
        Job {
            id: job.id.as_str(),
            key_id: job.key_id.to_string(),
            algorithm: job.algorithm.name(),
            engine: job.engine.to_string(),
            state: state(job.state.as_str_name(), "JOB_STATE_"),
            detail: &job.detail,
            failure_reason: &job.failure_reason,
            progress: job.progress(),
            rows: job.rows,
            result_rows: job.result_rows,
            log2_failure: job.log2_failure,
            jobs_ahead: job.jobs_ahead,
            time_left: job.time_left,
            create_time: time(job.create_time),
            end_time: time(job.end_time),
            expire_time: time(job.expire_time),
        }
    )
}

pub fn key<'py>(py: Python<'py>, key: &Key) -> PyResult<Object<'py>> {
    dataclass!(
        py,
        UploadedKey {
            id: key.id.to_string(),
            parameters: &key.parameters,
            has_batch_key: key.batch_key_id.is_some(),
            stored_bytes: key.stored_bytes,
            create_time: time(key.create_time),
        }
    )
}

pub fn status<'py>(py: Python<'py>, status: &Status) -> PyResult<Object<'py>> {
    let workers = status.workers.iter().map(|each| worker(py, each));
    dataclass!(
        py,
        Status {
            version: &status.version,
            workers: workers.collect::<PyResult<Vec<_>>>()?,
            queued_jobs: status.queued_jobs,
            running_jobs: status.running_jobs,
            stored_bytes: status.stored_bytes,
        }
    )
}

fn worker<'py>(py: Python<'py>, worker: &Worker) -> PyResult<Object<'py>> {
    dataclass!(
        py,
        Worker {
            name: &worker.name,
            backend: &worker.backend,
            threads: worker.threads,
            state: state(worker.state.as_str_name(), "WORKER_STATE_"),
        }
    )
}

fn state(constant: &str, prefix: &str) -> String {
    constant.trim_start_matches(prefix).to_lowercase()
}

fn time(time: Option<Timestamp>) -> Option<SystemTime> {
    time?.try_into().ok()
}
