//! Warns of text that is not what it looks like. It is hashed as it is, as a contract would hash it.

use anyhow::Result;

use super::Line;
use crate::command::input::Input;

/// Warns once, of the first cell in which `find` finds something.
pub(super) fn warn_of_first(
    input: &Input,
    lines: impl Iterator<Item = Result<Line>>,
    find: fn(&str) -> Option<&'static str>,
) {
    for Line { number, cells } in lines.map_while(Result::ok) {
        if let Some(what) = cells.iter().find_map(|cell| find(str::from_utf8(cell).ok()?)) {
            return eprintln!("warning: {input}: line {number} has {what}, and is hashed as it is");
        }
    }
}

pub(super) fn of_line(text: &str) -> Option<&'static str> {
    match text {
        "" => Some("no text"),
        _ if text.trim_ascii() != text => Some("a space at its start or end"),
        _ => of_cell(text),
    }
}

pub(super) fn of_cell(text: &str) -> Option<&'static str> {
    text.chars().find_map(|character| match character {
        '\r' => Some("a Windows line end inside a cell"),
        '\u{a0}' | '\u{202f}' => Some("a no-break space"),
        '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}' => {
            Some("an invisible character")
        }
        '\u{300}'..='\u{36f}' => Some("an accent that is a character of its own"),
        '\u{2018}'..='\u{201d}' => Some("a curly quote"),
        _ => None,
    })
}
