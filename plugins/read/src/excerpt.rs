//! A range of lines, in memory that grows with neither the file nor its lines.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use toolpen_common::{BUDGET, Output};
use toolpen_sdk::{Failure, Result};

/// Up to `limit` lines of `text` from line `first`, with a note when the cap cuts them short.
pub fn read(mut text: impl BufRead, size: u64, first: u64, limit: u64) -> Result<String> {
    let skipped = skip_lines(&mut text, first.saturating_sub(1))?;
    if first > 1 && text.fill_buf()?.is_empty() {
        let message = format!("offset {first} is past the end. The file has {skipped} lines.");
        return Err(Failure::new("out_of_range", message));
    }

    let mut output = Output::default();
    let mut bytes = Vec::new();
    let mut replaced = false;
    for number in first..first.saturating_add(limit) {
        bytes.clear();
        // Enough beyond the budget that a character split here is never shown.
        if text
            .by_ref()
            .take(BUDGET as u64 + 4)
            .read_until(b'\n', &mut bytes)?
            == 0
        {
            break;
        }
        let line = String::from_utf8_lossy(&bytes);
        if output.push(&line) {
            replaced |= matches!(line, Cow::Owned(_));
            continue;
        }
        let start = &line[..line.floor_char_boundary(BUDGET)];
        let note = if output.is_empty() && output.push(start) {
            format!(
                "Line {number} is cut after {} bytes; the file has {size}. grep shows the text \
                 around a match anywhere in it. For any later lines, use offset={}.",
                start.len(),
                number + 1
            )
        } else {
            let last = number - 1;
            format!(
                "Capped at lines {first}-{last} of a file of {size} bytes. For more, use offset={number}."
            )
        };
        output.note(&note);
        break;
    }
    if replaced {
        output.note("Bytes that are not UTF-8 are shown as \u{fffd}.");
    }
    Ok(output.into())
}

/// Skips up to `count` lines and returns how many there were.
fn skip_lines(text: &mut impl BufRead, count: u64) -> io::Result<u64> {
    let mut skipped = 0;
    while skipped < count && text.skip_until(b'\n')? > 0 {
        skipped += 1;
    }
    Ok(skipped)
}
