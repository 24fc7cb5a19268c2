//! Reads many messages from a file, for `--lines` and `--rows`.

mod columns;
mod lines;
mod numbers;
mod table;
mod tidy;
mod warnings;

use std::path::Path;

use anyhow::{Context, Result, ensure};
pub(super) use columns::{Column, TableRows};
use veilhash_keys::MAX_ROWS;

use super::input::Input;
use super::message::{ClearMessage, ClearPart};
use crate::{Layout, parallel};

/// A file of rows whose values are all known. It can be read any number of times.
#[derive(Clone)]
pub(super) enum ClearRows {
    Lines(Input),
    Table(TableRows<ClearPart>),
}

/// A row as it stands in its file.
#[derive(Clone)]
struct Line {
    /// The line that it starts on, from 1.
    number: u64,
    cells: Vec<Vec<u8>>,
}

impl ClearRows {
    pub fn of_lines(path: &Path) -> Result<Self> {
        let input = Input::open(path)?;
        warnings::warn_of_first(&input, lines::lines(&input), warnings::of_line);
        Ok(Self::Lines(input))
    }

    pub fn of_table(path: &Path, layout: Layout, parts: &[String]) -> Result<Self> {
        TableRows::open(path, layout, parts, ClearPart::parse).map(Self::Table)
    }

    pub fn layout(&self) -> Layout {
        match self {
            Self::Lines(_) => Layout::Packed,
            Self::Table(table) => table.layout,
        }
    }

    /// Does `work` on each row's message, on all cores. An error names the file and the line.
    pub fn map<T: Send, Work>(
        &self,
        work: Work,
    ) -> impl Iterator<Item = Result<T>> + Send + use<T, Work>
    where
        Work: Fn(ClearMessage) -> Result<T> + Send + Sync,
    {
        let (input, lines): (_, Box<dyn Iterator<Item = _> + Send>) = match self {
            Self::Lines(input) => (input, Box::new(lines::lines(input))),
            Self::Table(rows) => (&rows.table.input, Box::new(rows.table.clone().rows())),
        };
        let rows = self.clone();
        map_lines(input, lines, move |line| work(rows.message(line)?))
    }

    fn message(&self, line: &Line) -> Result<ClearMessage> {
        match self {
            Self::Lines(_) => ClearMessage::of_line(text(&line.cells[0])?),
            Self::Table(rows) => {
                Ok(ClearMessage { layout: rows.layout, parts: rows.parts(line, Column::part)? })
            }
        }
    }
}

/// Does `work` on each line, on all cores, and refuses a file of no rows or of too many.
fn map_lines<T: Send, Lines, Work>(
    input: &Input,
    lines: Lines,
    work: Work,
) -> impl Iterator<Item = Result<T>> + Send + use<T, Lines, Work>
where
    Lines: Iterator<Item = Result<Line>> + Send,
    Work: Fn(&Line) -> Result<T> + Send + Sync,
{
    let mut lines = lines.peekable();
    let no_rows = lines.peek().is_none().then(|| Err(anyhow::anyhow!("it has no rows")));
    let row = move |(line, count): (Result<Line>, u64)| {
        ensure!(count <= MAX_ROWS, "it has more rows than a job's limit of {MAX_ROWS}");
        let line = line?;
        work(&line).with_context(|| format!("line {}", line.number))
    };
    let name = input.to_string();
    (parallel::map(lines.zip(1..), row).chain(no_rows))
        .map(move |row| row.with_context(|| name.clone()))
}

/// A cell's text. A NUL or a replacement character shows that the file's encoding was misread.
fn text(cell: &[u8]) -> Result<&str> {
    let text = str::from_utf8(cell).ok();
    text.filter(|text| !text.contains(['\0', char::REPLACEMENT_CHARACTER]))
        .context("it is not clean UTF-8 text; save the file as UTF-8, which Excel calls CSV UTF-8")
}
