//! What the commands print. Tables and JSON show the same facts.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use serde_json::{Value as Json, json};

use super::message::text_or_hex;
use crate::{Job, Key, Plaintext, Status, Timestamp, Worker};

pub(super) fn line(text: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}

/// Prints a digest, a message or the outcome of a comparison.
pub(super) fn value(value: &Plaintext, json: bool) -> Result<()> {
    if json { line(value_in_json(value)) } else { line(value) }
}

/// Prints a value a line as they come, in JSON as an array. There is at least one.
pub(super) fn values(values: impl Iterator<Item = Result<Plaintext>>, json: bool) -> Result<()> {
    let mut output = BufWriter::new(io::stdout().lock());
    for (row, value) in values.enumerate() {
        let value = value?;
        if json {
            write!(output, "{}\n  {}", if row == 0 { "[" } else { "," }, value_in_json(&value))?;
        } else {
            writeln!(output, "{value}")?;
        }
    }
    if json {
        writeln!(output, "\n]")?;
    }
    Ok(output.flush()?)
}

fn value_in_json(value: &Plaintext) -> Json {
    match value {
        Plaintext::Boolean(value) => json!(value),
        Plaintext::Bytes(_) => json!(value.to_string()),
    }
}

/// Prints a JSON object as it is, or as one line for each field that has a plain value.
pub(super) fn facts(facts: &Json, json: bool) -> Result<()> {
    if json {
        return line(format_args!("{facts:#}"));
    }
    let facts = facts
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_array() && !cell(value).is_empty());
    aligned(facts.map(|(name, value)| vec![name.replace('_', " "), cell(value)]).collect())
}

pub(super) fn job(job: &Job, json: bool) -> Result<()> {
    facts(&job_facts(job), json)
}

pub(super) fn jobs(jobs: &[Job], json: bool) -> Result<()> {
    table(
        jobs.iter().map(job_facts).collect(),
        &["id", "algorithm", "engine", "rows", "state", "percent_done", "create_time", "detail"],
        json,
    )
}

pub(super) fn keys(keys: &[Key], json: bool) -> Result<()> {
    let facts = |key: &Key| {
        json!({
            "id": key.id.to_string(),
            "parameters": key.parameters,
            "stored_bytes": key.stored_bytes,
            "batch_key_id": key.batch_key_id.map(|id| id.to_string()),
            "has_batch_key": key.batch_key_id.is_some(),
            "compresses": key.compresses,
            "rerandomizes": key.rerandomizes,
            "create_time": time(key.create_time),
            "accepted_tags": key.accepted_tags.iter().map(|tag| text_or_hex(tag)).collect::<Json>(),
        })
    };
    table(
        keys.iter().map(facts).collect(),
        &[
            "id",
            "parameters",
            "stored_bytes",
            "has_batch_key",
            "rerandomizes",
            "create_time",
            "accepted_tags",
        ],
        json,
    )
}

pub(super) fn status(status: &Status, json: bool) -> Result<()> {
    let worker = |worker: &Worker| {
        json!({
            "name": worker.name,
            "state": name(worker.state.as_str_name(), "WORKER_STATE_"),
            "backend": worker.backend,
            "arithmetic": worker.arithmetic,
            "batch_arithmetic": worker.batch_arithmetic,
            "threads": worker.threads,
            "gates_per_second": worker.gates_per_second.round() as u64,
        })
    };
    let workers: Vec<Json> = status.workers.iter().map(worker).collect();
    let all = json!({
        "version": status.version,
        "queued_jobs": status.queued_jobs,
        "running_jobs": status.running_jobs,
        "stored_bytes": status.stored_bytes,
        "workers": workers,
    });
    facts(&all, json)?;
    match (json, workers.is_empty()) {
        (true, _) => Ok(()),
        (false, true) => line("\nNo worker is connected."),
        (false, false) => line("").and(table(
            workers,
            &[
                "name",
                "state",
                "backend",
                "arithmetic",
                "batch_arithmetic",
                "threads",
                "gates_per_second",
            ],
            false,
        )),
    }
}

fn job_facts(job: &Job) -> Json {
    json!({
        "id": job.id,
        "key_id": job.key_id.to_string(),
        "algorithm": job.algorithm.name(),
        "engine": job.engine.to_string(),
        "rows": job.rows.max(1),
        "state": name(job.state.as_str_name(), "JOB_STATE_"),
        "detail": job.detail,
        "failure_reason": job.failure_reason,
        "jobs_ahead": job.jobs_ahead,
        "percent_done": (100.0 * job.progress()) as u64,
        "seconds_left": job.time_left.map(|left| left.as_secs_f64().ceil() as u64),
        "bootstraps": job.bootstraps,
        "bootstraps_done": job.bootstraps_done,
        "log2_failure": job.log2_failure,
        "rerandomized": job.rerandomized,
        "checked": job.checked,
        "arithmetic": job.arithmetic,
        "create_time": time(job.create_time),
        "end_time": time(job.end_time),
        "expire_time": time(job.expire_time),
    })
}

fn table(rows: Vec<Json>, columns: &[&str], json: bool) -> Result<()> {
    if json {
        return line(format_args!("{:#}", Json::Array(rows)));
    }
    let heading = columns.iter().map(|column| column.replace('_', " ").to_uppercase()).collect();
    let rows = rows.iter().map(|row| columns.iter().map(|column| cell(&row[column])).collect());
    aligned(std::iter::once(heading).chain(rows).collect())
}

fn aligned(rows: Vec<Vec<String>>) -> Result<()> {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    rows.iter().try_for_each(|row| {
        let cells: Vec<String> =
            row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        line(cells.join("  ").trim_end())
    })
}

fn cell(value: &Json) -> String {
    match value {
        Json::String(text) => text.clone(),
        Json::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(" "),
        Json::Null => String::new(),
        other => other.to_string(),
    }
}

/// Turns a constant of the API, such as `JOB_STATE_QUEUED`, into a word.
fn name(constant: &str, prefix: &str) -> String {
    constant.trim_start_matches(prefix).to_lowercase()
}

fn time(time: Option<Timestamp>) -> Option<String> {
    time.map(|time| time.to_string())
}
