//! Prepares text for a terminal or a log.

use std::error::Error;

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

/// The first `max_characters` of untrusted text, with a space for each character that could move
/// the cursor, break the line, reorder the text or hide in it.
pub fn printable(text: &str, max_characters: usize) -> String {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator, Unassigned};
    let shown = |character: char| match character.general_category() {
        // A later Unicode may make a format character of an unassigned one.
        Control | Format | LineSeparator | ParagraphSeparator | Unassigned => ' ',
        _ => character,
    };
    text.chars().take(max_characters).map(shown).collect()
}

/// An error and its causes on one line, without those that an outer message already quotes.
pub fn describe(error: &dyn Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.map(ToString::to_string).fold(error.to_string(), |line, cause| {
        if line.contains(&cause) { line } else { format!("{line}: {cause}") }
    })
}
