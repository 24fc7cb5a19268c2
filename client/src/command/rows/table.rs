//! Finds named columns in CSV as spreadsheets save it, and reads their cells.

use std::cmp::Reverse;
use std::io::{BufRead, Read};

use anyhow::{Context, Result, bail, ensure};
use veilhash_runtime::printable;

use super::Line;
use super::tidy::TidyCsv;
use crate::command::input::Input;

/// What spreadsheets separate cells with. Of two that fit equally well, the first is taken.
const SEPARATORS: [u8; 3] = *b",;\t";

/// How many lines that are not empty may come before the header.
const MAX_TITLE_LINES: usize = 1000;

/// How much of a line an error quotes.
const MAX_QUOTED_CHARACTERS: usize = 200;

/// A file whose header has been found.
#[derive(Clone)]
pub(super) struct Table {
    pub input: Input,
    separator: u8,
    header: Line,
    /// The place in a row of each named column.
    columns: Vec<usize>,
}

impl Table {
    /// Finds the first line that holds all the names, whatever their letter case.
    pub fn find(input: Input, names: &[&str]) -> Result<Self> {
        let separators = declared_separator(&input)?.map_or(SEPARATORS.to_vec(), |one| vec![one]);
        let found =
            |line: &Line| names.iter().filter(|name| !places(line, name).is_empty()).count();
        let mut candidates = Vec::new();
        let mut failures = Vec::new();
        for &separator in &separators {
            for line in records(&input, separator).take(MAX_TITLE_LINES + 1) {
                let Ok(line) = line.map_err(|error| failures.push(error)) else { break };
                let is_header = found(&line) == names.len();
                candidates.push((separator, line));
                if is_header {
                    break;
                }
            }
        }
        let best = (candidates.into_iter())
            .min_by_key(|(_, line)| (Reverse(found(line)), line.number, Reverse(line.cells.len())));
        let is_found = best.as_ref().is_some_and(|(_, line)| found(line) == names.len());
        if !is_found && failures.len() == separators.len() {
            return Err(failures.remove(0));
        }
        let (separator, header) = best.context("it is empty")?;
        let columns = names.iter().map(|name| column(&header, name)).collect::<Result<_>>()?;
        Ok(Self { input, separator, header, columns })
    }

    /// The rows below the header that are not empty, each with the cells of the named columns.
    pub fn rows(self) -> impl Iterator<Item = Result<Line>> + Send {
        let header = self.header.number;
        let mut lines = records(&self.input, self.separator)
            .skip_while(move |line| line.as_ref().is_ok_and(|line| line.number <= header))
            .peekable();
        std::iter::from_fn(move || {
            let line = lines.next()?;
            Some(line.and_then(|line| self.row(line, lines.peek().is_none())))
        })
    }

    fn row(&self, line: Line, is_last: bool) -> Result<Line> {
        let number = line.number;
        self.check(&line, is_last).with_context(|| format!("line {number}"))?;
        // A spreadsheet may leave out the empty cells at a row's end.
        let cell = |&place: &usize| line.cells.get(place).cloned().unwrap_or_default();
        Ok(Line { number, cells: self.columns.iter().map(cell).collect() })
    }

    /// Refuses a line that is no row of values, or whose cells may be in the wrong columns.
    fn check(&self, line: &Line, is_last: bool) -> Result<()> {
        ensure!(
            !self.is_true_header(line),
            "it looks like the header, but the title on line {} has the same names; remove the title",
            self.header.number
        );
        let cells = &line.cells;
        let expected = self.header.cells.len();
        let may_be_split = |pair: &[Vec<u8>]| {
            pair[0].last().is_some_and(u8::is_ascii_digit)
                && matches!(pair[1][..], [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'])
        };
        ensure!(
            cells.len() <= expected
                || cells[expected..].iter().all(|cell| cell.is_empty())
                    && !cells.windows(2).any(may_be_split),
            "it has {} cells, but the header has {expected}; put quotes around text that holds {:?}, \
             and write numbers without separators",
            cells.len(),
            char::from(self.separator)
        );
        ensure!(*cells != self.header.cells, "it repeats the header; remove it");
        let is_totals = ["total", "totals", "grand total", "sum"].contains(&&*folded(&cells[0]));
        ensure!(!(is_last && is_totals && expected > 1), "it is a row of totals; remove it");
        Ok(())
    }

    /// Whether a line holds the names among more cells than the header, which then is only a title.
    fn is_true_header(&self, line: &Line) -> bool {
        let filled = |line: &Line| line.cells.iter().filter(|cell| !cell.is_empty()).count();
        let holds = |&column: &usize| !places(line, &folded(&self.header.cells[column])).is_empty();
        filled(line) > filled(&self.header) && self.columns.iter().all(holds)
    }
}

/// The separator that a first line such as `sep=;` declares.
fn declared_separator(input: &Input) -> Result<Option<u8>> {
    let mut line = Vec::new();
    input.text().take(8).read_until(b'\n', &mut line)?;
    ensure!(
        !line.starts_with(b"PK\x03\x04") && !line.starts_with(b"\xd0\xcf\x11\xe0"),
        "it is a workbook; save the sheet as CSV"
    );
    let line = line.strip_prefix(b"\"").unwrap_or(&line).to_ascii_lowercase();
    Ok(line.strip_prefix(b"sep=").and_then(<[u8]>::first).copied())
}

/// The records that are not empty. They end with the first error.
fn records(input: &Input, separator: u8) -> impl Iterator<Item = Result<Line>> + Send + use<> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(TidyCsv::new(input.text(), separator));
    let mut record = csv::ByteRecord::new();
    let mut next = move || {
        if !reader.read_byte_record(&mut record)? {
            return Ok(None);
        }
        // Counted back from the record's end, as its own position is before any empty lines.
        let inner_lines = record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
        let number = reader.position().line() - 1 - inner_lines;
        Ok(Some(Line { number, cells: record.iter().map(Vec::from).collect() }))
    };
    let is_empty = |line: &Line| line.cells.iter().all(|cell| cell.trim_ascii().is_empty());
    std::iter::from_fn(move || next().transpose())
        .filter(move |line| !line.as_ref().is_ok_and(is_empty))
}

/// The one column of this name. `header` is the line that holds the most of the names.
fn column(header: &Line, name: &str) -> Result<usize> {
    let number = header.number;
    match places(header, name)[..] {
        [place] => Ok(place),
        [first, second, ..] => bail!(
            "line {number}: columns {} and {} are both named {name:?}; rename one",
            first + 1,
            second + 1
        ),
        [] => bail!(
            "there is no column named {name:?}; line {number} has {}",
            printable(
                &String::from_utf8_lossy(&header.cells.join(&b", "[..])),
                MAX_QUOTED_CHARACTERS
            )
        ),
    }
}

/// The places of the cells that hold this name.
fn places(line: &Line, name: &str) -> Vec<usize> {
    let name = folded(name.as_bytes());
    (0..line.cells.len()).filter(|&place| folded(&line.cells[place]) == name).collect()
}

/// A name, without its padding and its letter case.
fn folded(cell: &[u8]) -> String {
    String::from_utf8_lossy(cell).trim().to_lowercase()
}
