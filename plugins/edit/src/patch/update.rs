//! Applying chunks to a file's text.

use toolpen_sdk::{Failure, Result};

use super::finder::Finder;
use super::{Chunk, Role};
use crate::lines::{self, LF};
use crate::nearest;

/// `text` with `chunks` applied in order.
///
/// Lines that are kept keep their bytes. An added line always has an ending: that of the line
/// which it replaces, or else of its neighbour.
pub fn update(text: &[u8], chunks: &[Chunk]) -> Result<Vec<u8>> {
    let file: Vec<_> = lines::split(text).collect();
    let finder = Finder::new(&file);
    let mut writer = Writer {
        file: &file,
        next: 0,
        text: Vec::with_capacity(text.len()),
    };
    let mut appended = Vec::new();
    for chunk in chunks {
        match locate(chunk, &file, &finder, writer.next)? {
            Some((start, length)) => writer.apply(start, &chunk.lines[..length]),
            None => appended.extend_from_slice(chunk.unpadded()),
        }
    }
    writer.apply(file.len(), &appended);
    Ok(writer.text)
}

impl Chunk<'_> {
    fn unpadded(&self) -> &[(Role, &str)] {
        &self.lines[..self.lines.len() - self.padding]
    }
}

/// Where a chunk starts and how many of its lines apply, or `None` when it appends.
fn locate(
    chunk: &Chunk,
    file: &[&[u8]],
    finder: &Finder,
    earliest: usize,
) -> Result<Option<(usize, usize)>> {
    let missing = |what: &str, wanted: &[&[u8]], from: usize| {
        let advice = match finder.find(wanted, 0) {
            Some(start) if start < from => {
                format!(
                    "It is at line {}, but chunks and anchors must be in file order, without overlap.",
                    start + 1
                )
            }
            Some(start) => format!(
                "It is at line {}, which is not the end. Drop `*** End of File`.",
                start + 1
            ),
            None => nearest::advice(file, wanted),
        };
        Failure::new(
            "no_match",
            format!(
                "{what} at line {} of the patch does not match. {advice}",
                chunk.number
            ),
        )
    };
    let mut from = earliest;
    for anchor in &chunk.anchors {
        let wanted = [anchor.as_bytes()];
        from = 1 + finder
            .find(&wanted, from)
            .ok_or_else(|| missing("an `@@` anchor of the chunk", &wanted, from))?;
    }

    let padded: Vec<_> = chunk
        .lines
        .iter()
        .filter(|line| line.0 != Role::Added)
        .map(|line| line.1.as_bytes())
        .collect();
    let (wanted, length) = (
        &padded[..padded.len() - chunk.padding],
        chunk.unpadded().len(),
    );
    if wanted.is_empty() {
        return Ok((!chunk.anchors.is_empty() && !chunk.at_end).then_some((from, length)));
    }
    let find = |wanted, from| {
        if chunk.at_end {
            finder.find_at_end(wanted, from)
        } else {
            finder.find(wanted, from)
        }
    };
    // Models often repeat the anchor as the chunk's first line.
    let from_anchor = from.saturating_sub(1).max(earliest);
    let start = find(&padded, from)
        .or_else(|| find(wanted, from))
        .or_else(|| find(wanted, from_anchor));
    Ok(Some((
        start.ok_or_else(|| missing("the chunk", wanted, from))?,
        length,
    )))
}

struct Writer<'a> {
    file: &'a [&'a [u8]],
    /// The first line of the file that has been neither copied nor removed.
    next: usize,
    text: Vec<u8>,
}

impl Writer<'_> {
    fn apply(&mut self, start: usize, lines: &[(Role, &str)]) {
        self.keep(start - self.next);
        // The removed lines that no added line has yet taken the place of.
        let mut removed = start..start;
        for &(role, line) in lines {
            match role {
                Role::Kept => {
                    self.keep(1);
                    removed = self.next..self.next;
                }
                Role::Removed => {
                    self.next += 1;
                    removed.end = self.next;
                }
                Role::Added => {
                    self.add(line, removed.next().unwrap_or(self.next.saturating_sub(1)))
                }
            }
        }
    }

    fn keep(&mut self, count: usize) {
        for line in &self.file[self.next..][..count] {
            self.text.extend_from_slice(line);
        }
        self.next += count;
    }

    /// Adds `line`, ended as the file's line at `like` is.
    fn add(&mut self, line: &str, like: usize) {
        let ending = self
            .file
            .iter()
            .take(like + 1)
            .rev()
            .find_map(|line| lines::ending(line))
            .unwrap_or(LF);
        if self.text.last().is_some_and(|&last| last != b'\n') {
            self.text.extend_from_slice(ending);
        }
        self.text.extend_from_slice(line.as_bytes());
        self.text.extend_from_slice(ending);
    }
}
