//! What the commands print. Tables and JSON show the same facts.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Result;
use serde_json::{Value as Json, json};

use super::message::text_or_hex;
use crate::{Job, Key, Status, Timestamp, Worker};

pub(super) fn line(text: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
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
        &["id", "algorithm", "state", "bootstraps_done", "bootstraps", "create_time", "detail"],
        json,
    )
}

pub(super) fn keys(keys: &[Key], json: bool) -> Result<()> {
    let facts = |key: &Key| {
        json!({
            "id": key.id.to_string(),
            "parameters": key.parameters,
            "stored_bytes": key.stored_bytes,
            "compresses": key.compresses,
            "rerandomizes": key.rerandomizes,
            "create_time": time(key.create_time),
            "accepted_tags": key.accepted_tags.iter().map(|tag| text_or_hex(tag)).collect::<Json>(),
        })
    };
    table(
        keys.iter().map(facts).collect(),
        &["id", "parameters", "stored_bytes", "rerandomizes", "create_time", "accepted_tags"],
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
            &["name", "state", "backend", "arithmetic", "threads", "gates_per_second"],
            false,
        )),
    }
}

fn job_facts(job: &Job) -> Json {
    json!({
        "id": job.id,
        "key_id": job.key_id.to_string(),
        "algorithm": job.algorithm.name(),
        "state": name(job.state.as_str_name(), "JOB_STATE_"),
        "detail": job.detail,
        "failure_reason": job.failure_reason,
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
