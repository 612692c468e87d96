//! The line-by-line difference of two texts.

use std::ops::Range;
use std::time::Instant;

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline, group_diff_ops};

use super::display;

const CONTEXT_LINES: usize = 3;
/// A line that is cut is left out, unless at least this many bytes of it fit.
const MIN_PARTIAL_LINE: usize = 120;

/// The start of a unified diff's hunks, and the line counts of all of them.
#[derive(Default)]
pub(super) struct Hunks {
    text: String,
    limit: usize,
    lines: usize,
    added: usize,
    removed: usize,
}

impl Hunks {
    /// Keeps little more than `limit` bytes. Past `deadline` the hunks are coarser but still right.
    pub fn new(old: &[u8], new: &[u8], limit: usize, deadline: Instant) -> Self {
        let old = split_lines(old);
        let new = split_lines(new);
        let operations = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));

        let mut hunks = Self {
            limit,
            ..Self::default()
        };
        for group in group_diff_ops(operations, CONTEXT_LINES) {
            hunks.push_hunk(&group, &old, &new);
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
        let (whole_lines, partial_line) = fits.split_at(fits.rfind('\n').map_or(0, |at| at + 1));
        let mut text = whole_lines.to_owned();
        if partial_line.len() >= MIN_PARTIAL_LINE {
            text += &format!("{partial_line}…\n");
        }

        let left_out = self.lines - whole_lines.lines().count();
        text += &format!(
            "[cut: {left_out} of {} diff lines; in all, {} added and {} removed]\n",
            self.lines, self.added, self.removed
        );
        text
    }

    fn push_hunk(&mut self, operations: &[DiffOp], old: &[&[u8]], new: &[&[u8]]) {
        if operations.is_empty() {
            return;
        }

        let from = header_range(operations, DiffOp::old_range);
        let to = header_range(operations, DiffOp::new_range);
        self.push_lines('@', &[format!("@ -{from} +{to} @@\n").as_bytes()]);

        for (tag, old_range, new_range) in operations.iter().map(DiffOp::as_tag_tuple) {
            if tag == DiffTag::Equal {
                self.push_lines(' ', &old[old_range]);
            } else {
                self.removed += old_range.len();
                self.added += new_range.len();
                self.push_lines('-', &old[old_range]);
                self.push_lines('+', &new[new_range]);
            }
        }
    }

    /// Counts `lines`, and appends them with `sign` in front while there is room.
    fn push_lines(&mut self, sign: char, lines: &[&[u8]]) {
        for &line in lines {
            let (body, ending, line_count) = match line.strip_suffix(b"\n") {
                Some(body) => (body, "\n", 1),
                None => (line, "\n\\ No newline at end of file\n", 2),
            };

            self.lines += line_count;
            if self.text.len() > self.limit {
                continue;
            }

            // The extra bytes put a character that is split here beyond every possible cut.
            let room = self.limit.saturating_add(4);
            self.text.push(sign);
            display::push_line(&mut self.text, body.get(..room).unwrap_or(body));
            self.text += ending;
        }
    }
}

fn split_lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

/// One side of a hunk's header, such as `12,3`.
fn header_range(operations: &[DiffOp], side: fn(&DiffOp) -> Range<usize>) -> String {
    let start = operations.first().map_or(0, |first| side(first).start);

    match operations
        .iter()
        .map(|operation| side(operation).len())
        .sum()
    {
        0 => format!("{start},0"),
        1 => format!("{}", start + 1),
        length => format!("{},{length}", start + 1),
    }
}
