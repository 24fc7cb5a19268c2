//! Reads a file in which each line is a message.

use std::io::BufRead;

use anyhow::{Result, ensure};
use veilhash_circuit::MAX_MESSAGE_BYTES;

use super::Line;
use crate::command::input::Input;

/// The longest message in hex, with its `0x` and a line end.
const MAX_LINE_BYTES: usize = 2 * MAX_MESSAGE_BYTES + 4;

/// The lines, without their ends. An empty line is the empty message, but for those at the file's end.
pub(super) fn lines(input: &Input) -> impl Iterator<Item = Result<Line>> + Send + use<> {
    let mut text = input.text();
    let lines = (1..).map_while(move |number| read_line(&mut text, number).transpose());
    // Empty lines are held back until a line that is not empty follows them.
    let mut first_held = 1;
    let is_empty = |line: &Line| line.cells[0].is_empty();
    lines.filter(move |line| !line.as_ref().is_ok_and(is_empty)).flat_map(move |line| {
        let number = line.as_ref().map_or(first_held, |line| line.number);
        let held = std::mem::replace(&mut first_held, number + 1)..number;
        held.map(|number| Ok(Line { number, cells: vec![Vec::new()] })).chain([line])
    })
}

fn read_line(text: impl BufRead, number: u64) -> Result<Option<Line>> {
    let mut bytes = Vec::new();
    if text.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
        return Ok(None);
    }
    ensure!(
        bytes.len() <= MAX_LINE_BYTES,
        "line {number}: it is longer than the limit of {MAX_MESSAGE_BYTES} bytes for a message"
    );
    bytes.pop_if(|byte| *byte == b'\n');
    bytes.pop_if(|byte| *byte == b'\r');
    ensure!(
        !bytes.contains(&b'\r'),
        "line {number}: it holds a carriage return; save the file with Unix or Windows line ends"
    );
    // Spaces around hex can only be padding.
    if let hex @ [b'0', b'x' | b'X', ..] = bytes.trim_ascii() {
        bytes = hex.to_vec();
    }
    Ok(Some(Line { number, cells: vec![bytes] }))
}
