//! Streams the rows of a Python iterable into the library.
//!
//! The iterable is only ever read on the calling thread. A database's cursor may insist on that, and
//! only there does Ctrl-C stop a generator that blocks.

use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::types::PyIterator;
use tokio::sync::mpsc;
use veilhash::{Hash, Job, Part, PartType, Rows};

use crate::errors::Error;
use crate::parts::PartReader;
use crate::tasks::{Task, wait};

/// Rows are read a page at a time, as taking the GIL back from a busy thread takes milliseconds.
const PAGE_ROWS: usize = 1024;
const PAGE_BYTES: usize = 1 << 20;
/// A slow iterable's rows are sent as they come, or the server would take the call for idle.
const PAGE_TIME: Duration = Duration::from_millis(100);

type Page = Vec<Vec<Part>>;

pub struct RowReader {
    /// `None` once it has ended.
    rows: Option<Py<PyIterator>>,
    types: Vec<PartType>,
    parts: PartReader,
    count: u64,
}

impl RowReader {
    pub fn new(rows: Bound<'_, PyIterator>, types: Vec<PartType>, parts: PartReader) -> Self {
        Self { rows: Some(rows.unbind()), types, parts, count: 0 }
    }

    /// The rows, for a call that reads them on this thread after it has released the GIL.
    pub fn into_rows(mut self, template: Hash) -> Rows {
        rows_of_pages(template, move || Python::attach(|py| self.next_page(py)))
    }

    /// Makes a call that reads the rows on another thread, and passes them over to it.
    pub fn submit<Call>(
        mut self,
        py: Python<'_>,
        template: Hash,
        call: impl FnOnce(Rows) -> Call,
    ) -> PyResult<Job>
    where
        Call: Future<Output = Result<Job, veilhash::Error>> + Send + 'static,
    {
        let (sender, mut receiver) = mpsc::channel(1);
        // Only an empty page ends the rows. If a closed channel did, an interrupt would queue a job
        // of the rows so far.
        let receive = move || receiver.blocking_recv().ok_or_else(|| Error::new_err("interrupted"));
        let task = Task::spawn(call(rows_of_pages(template, receive)))?;
        loop {
            let page = self.next_page(py)?;
            let is_last = page.is_empty();
            if wait(py, sender.send(page))?.is_err() || is_last {
                return task.join(py);
            }
        }
    }

    /// The next rows. The page is empty after the last.
    fn next_page(&mut self, py: Python<'_>) -> PyResult<Page> {
        py.check_signals()?;
        let mut page = Page::new();
        self.parts.bytes = 0;
        let start = Instant::now();
        while page.is_empty()
            || (page.len() < PAGE_ROWS
                && self.parts.bytes < PAGE_BYTES
                && start.elapsed() < PAGE_TIME)
        {
            let Some(row) = self.rows.as_ref().and_then(|rows| rows.bind(py).clone().next()) else {
                self.rows = None;
                break;
            };
            self.count += 1;
            let parts = self.parts.parts(&self.types, &row?);
            page.push(parts.map_err(|unfit| unfit.of(&format!("row {}: values", self.count)))?);
        }
        Ok(page)
    }
}

/// The rows of the pages up to the first that is empty.
fn rows_of_pages(
    template: Hash,
    mut next_page: impl FnMut() -> PyResult<Page> + Send + 'static,
) -> Rows {
    let mut page = Page::new().into_iter();
    let mut next_row = move || {
        if page.len() == 0 {
            page = next_page()?.into_iter();
        }
        PyResult::Ok(page.next())
    };
    template.try_rows(std::iter::from_fn(move || next_row().transpose()).fuse())
}
