//! The line-by-line difference of two texts.

use std::ops::Range;
use std::time::Instant;

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline, group_diff_ops};

use super::summary::is_deceptive;

const CONTEXT: usize = 3;
/// A line that is cut is left out, unless at least this many bytes of it fit.
const USEFUL_PART: usize = 120;

/// The start of a unified diff's hunks, and counts of the whole.
#[derive(Default)]
pub(super) struct Hunks {
    text: String,
    limit: usize,
    lines: usize,
    added: usize,
    removed: usize,
}

impl Hunks {
    /// Keeps little more than `limit` bytes. Past `deadline` the hunks are coarser, but still right.
    pub fn new(old: &[u8], new: &[u8], limit: usize, deadline: Instant) -> Self {
        let [old, new] = [old, new].map(|text| {
            text.split_inclusive(|&byte| byte == b'\n')
                .collect::<Vec<_>>()
        });
        let mut hunks = Self {
            limit,
            ..Self::default()
        };
        let operations = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
        for group in group_diff_ops(operations, CONTEXT) {
            let Some(first) = group.first() else { continue };
            let from = span(
                first.old_range().start,
                group.iter().map(|operation| operation.old_range()),
            );
            let to = span(
                first.new_range().start,
                group.iter().map(|operation| operation.new_range()),
            );
            hunks.push('@', &[format!("@ -{from} +{to} @@\n").as_bytes()]);
            for (tag, old_range, new_range) in
                group.iter().map(|operation| operation.as_tag_tuple())
            {
                if tag == DiffTag::Equal {
                    hunks.push(' ', &old[old_range]);
                } else {
                    hunks.removed += old_range.len();
                    hunks.added += new_range.len();
                    hunks.push('-', &old[old_range]);
                    hunks.push('+', &new[new_range]);
                }
            }
        }
        hunks
    }

    pub fn size(&self) -> usize {
        self.text.len()
    }

    /// At most `limit` bytes of hunks, and then a line that says what was cut, if anything was.
    pub fn cut(&self, limit: usize) -> String {
        if self.text.len() <= limit {
            return self.text.clone();
        }
        let fits = &self.text[..self.text.floor_char_boundary(limit)];
        let (whole, part) = fits.split_at(fits.rfind('\n').map_or(0, |at| at + 1));
        let part = if part.len() < USEFUL_PART {
            String::new()
        } else {
            format!("{part}…\n")
        };
        let Self {
            lines,
            added,
            removed,
            ..
        } = self;
        let left_out = lines - whole.lines().count();
        format!(
            "{whole}{part}[cut: {left_out} of {lines} diff lines; in all, {added} added and {removed} removed]\n"
        )
    }

    fn push(&mut self, sign: char, lines: &[&[u8]]) {
        for line in lines {
            let (body, ended) = line
                .strip_suffix(b"\n")
                .map_or((*line, false), |body| (body, true));
            self.lines += if ended { 1 } else { 2 };
            if self.text.len() > self.limit {
                continue;
            }
            self.text.push(sign);
            // A few bytes over, so that a character split here lies past every cut.
            let room = self.limit.saturating_add(4);
            push_visibly(&mut self.text, body.get(..room).unwrap_or(body));
            self.text += if ended {
                "\n"
            } else {
                "\n\\ No newline at end of file\n"
            };
        }
    }
}

/// One side of a hunk's header.
fn span(start: usize, ranges: impl Iterator<Item = Range<usize>>) -> String {
    match ranges.map(|range| range.len()).sum() {
        0 => format!("{start},0"),
        1 => format!("{}", start + 1),
        length => format!("{},{length}", start + 1),
    }
}

fn push_visibly(text: &mut String, bytes: &[u8]) {
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '\t' => text.push(c),
                '\0'..' ' => text.extend(char::from_u32(u32::from('␀') + u32::from(c))),
                c if is_deceptive(c) || c == '\u{feff}' => {
                    *text += &format!("<U+{:04X}>", u32::from(c))
                }
                c => text.push(c),
            }
        }
        text.extend(chunk.invalid().iter().map(|byte| format!("<{byte:02X}>")));
    }
}
