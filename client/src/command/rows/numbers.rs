//! Reads whole numbers as spreadsheets write them, and refuses those that are rounded or ambiguous.

use anyhow::{Result, bail, ensure};

/// What some locale puts between a number's thousands, or before its decimals.
const MARKS: [char; 7] = [',', '.', ' ', '\'', '\u{2019}', '\u{a0}', '\u{202f}'];

/// The significant digits that a floating-point number always keeps. Any more may be wrong.
const EXACT_DIGITS: usize = f64::DIGITS as usize;

/// A cell's number in plain digits. Text in any other form, such as hex, stays as it is.
pub(super) fn plain(cell: &str) -> Result<String> {
    let magnitude = cell.trim_start_matches(['-', '+']);
    let sign = &cell[..cell.len() - magnitude.len()];
    if let Some((whole, decimals, exponent)) = scientific(magnitude) {
        let significant = whole.len() + decimals.trim_end_matches('0').len();
        ensure!(
            decimals.len() >= exponent && significant <= EXACT_DIGITS,
            "{cell:?} may have been rounded by a spreadsheet; format the column as text, and enter \
             every digit again"
        );
        let (digits, rest) = decimals.split_at(exponent);
        ensure!(is_zero(rest), "{cell:?} is not a whole number");
        return Ok(format!("{sign}{whole}{digits}"));
    }
    let groups: Vec<&str> = magnitude.split(MARKS).collect();
    if groups.len() == 1 || !groups.iter().all(|group| is_digits(group)) {
        return Ok(cell.to_owned());
    }
    let has_point = magnitude.contains(['.', ',']);
    match groups[..] {
        [whole, last] if has_point && last.len() == 3 && whole.len() <= 3 => bail!(
            "{cell:?} is ambiguous, as its mark may set off thousands or decimals; write plain digits"
        ),
        [whole, decimals] if has_point && is_zero(decimals) => Ok(format!("{sign}{whole}")),
        [_, _] if has_point => bail!(
            "{cell:?} is not a whole number; give the amount in its smallest unit, or as in 1.5 ether"
        ),
        _ => bail!("{cell:?} has separators between its digits; write plain digits"),
    }
}

/// The digits before the point, those after it, and the exponent, of a number such as `1.25E+18`.
fn scientific(text: &str) -> Option<(&str, &str, usize)> {
    let (mantissa, exponent) = text.split_once(['e', 'E'])?;
    let (whole, decimals) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let is_number = is_digits(whole) && (decimals.is_empty() || is_digits(decimals));
    is_number.then_some((whole, decimals, exponent.parse().ok()?))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_zero(digits: &str) -> bool {
    digits.bytes().all(|digit| digit == b'0')
}
