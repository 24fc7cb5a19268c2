//! Tidies CSV before the `csv` crate reads it, as that crate keeps the spaces around a cell, takes
//! a quote after such a space for text, and lets an unclosed quote swallow the rows below it.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};

/// More than a row of the longest message takes, in hex and beside other columns.
const MAX_RECORD_BYTES: usize = 4 << 20;

/// CSV in which every record ends with one line feed, and no cell has spaces around it but inside
/// its quotes. A read gives at most one record, so an error never hides the records before it.
pub(super) struct TidyCsv<R> {
    source: io::Bytes<R>,
    separator: u8,
    /// What is left to give of the latest record.
    record: VecDeque<u8>,
    /// The line that the source is on, from 1.
    line: u64,
    /// The source's latest byte.
    previous: u8,
}

/// Where in a cell the next byte falls.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    Unquoted,
    Quoted,
    /// After a quote that closes the cell, unless another follows at once.
    Closed,
}

impl<R: BufRead> TidyCsv<R> {
    pub fn new(source: R, separator: u8) -> Self {
        Self { source: source.bytes(), separator, record: VecDeque::new(), line: 1, previous: 0 }
    }

    fn read_record(&mut self) -> io::Result<()> {
        let first_line = self.line;
        let refuse = |cause| Err(io::Error::other(format!("line {first_line}: {cause}")));
        let mut place = Place::Start;
        while let Some(byte) = self.source.next().transpose()? {
            let previous = std::mem::replace(&mut self.previous, byte);
            match (place, byte) {
                (Place::Quoted, b'"') => place = Place::Closed,
                (Place::Quoted, _) => self.line += u64::from(byte == b'\n'),
                (_, b'\n') if previous == b'\r' => continue,
                (_, b'\n' | b'\r') => {
                    self.line += 1;
                    self.end_cell(b'\n');
                    return Ok(());
                }
                _ if byte == self.separator => {
                    self.end_cell(byte);
                    place = Place::Start;
                    continue;
                }
                (Place::Start | Place::Closed, b' ') => continue,
                (Place::Start, b'"') => place = Place::Quoted,
                (Place::Closed, b'"') if previous == b'"' => place = Place::Quoted,
                (Place::Closed, _) => {
                    return refuse("text follows a cell's closing quote; write a quote as \"\"");
                }
                (Place::Start | Place::Unquoted, _) => place = Place::Unquoted,
            }
            self.record.push_back(byte);
            if self.record.len() > MAX_RECORD_BYTES {
                return refuse("the row is longer than 4 MiB, or a quote is never closed");
            }
        }
        if place == Place::Quoted {
            return refuse("a quote is never closed");
        }
        if !self.record.is_empty() {
            self.end_cell(b'\n');
        }
        Ok(())
    }

    fn end_cell(&mut self, end: u8) {
        while self.record.pop_back_if(|byte| *byte == b' ').is_some() {}
        self.record.push_back(end);
    }
}

impl<R: BufRead> Read for TidyCsv<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.record.is_empty() {
            self.read_record()?;
        }
        self.record.read(buffer)
    }
}
