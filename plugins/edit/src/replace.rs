//! Replacing text, whichever way its lines end.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};

use memchr::{memchr, memchr_iter, memmem, memrchr};
use toolpen_sdk::{Failure, Result};

use crate::lines::{self, LF};
use crate::nearest;

const MOST_LINE_NUMBERS: usize = 20;

/// `text` with `new` in place of `old`, and the number of places.
///
/// LF and CRLF match each other. Only an `old` that spells a CR, and occurs just so, is taken
/// byte for byte along with `new`: that is the way to change line endings.
pub fn replace(text: &[u8], old: &[u8], new: &[u8], all: bool) -> Result<(Vec<u8>, usize)> {
    if old.is_empty() {
        return Err(Failure::new(
            "invalid_edit",
            "`old` is empty. Give text to replace, or use write_file.",
        ));
    }
    if old == new {
        return Err(Failure::new(
            "invalid_edit",
            "`old` and `new` are the same, so nothing would change.",
        ));
    }
    let literal = old.contains(&b'\r') && memmem::find(text, old).is_some();
    let [haystack, old, new] = [text, old, new].map(|text| View::new(text, literal));
    check_matches(&haystack.bytes, &old.bytes, all)?;

    let (mut edited, mut copied, mut count) =
        (Vec::with_capacity(text.len() + new.bytes.len()), 0, 0);
    let (mut line_end, mut ending) = (0, LF);
    for found in memmem::find_iter(&haystack.bytes, &old.bytes) {
        let (start, end) = (
            haystack.original(found),
            haystack.original(found + old.bytes.len()),
        );
        // Once a line, since one long line may hold every match.
        if start >= line_end {
            let next = memchr(b'\n', &text[start..]).map(|offset| start + offset);
            line_end = next.map_or(text.len(), |newline| newline + 1);
            let newline = next.or_else(|| memrchr(b'\n', text));
            ending = newline
                .and_then(|newline| lines::ending(&text[..=newline]))
                .unwrap_or(LF);
        }
        edited.extend_from_slice(&text[copied..start]);
        if literal {
            edited.extend_from_slice(&new.bytes);
        } else {
            push_with_endings(&mut edited, &new.bytes, &text[start..end], ending);
        }
        (copied, count) = (end, count + 1);
    }
    edited.extend_from_slice(&text[copied..]);
    Ok((edited, count))
}

/// Text as it is searched.
struct View<'a> {
    bytes: Cow<'a, [u8]>,
    /// Where in `bytes` an LF stands for a CRLF.
    shortened: Vec<usize>,
}

impl<'a> View<'a> {
    fn new(text: &'a [u8], literal: bool) -> Self {
        if literal || !text.contains(&b'\r') {
            return Self {
                bytes: text.into(),
                shortened: Vec::new(),
            };
        }
        let (mut bytes, mut shortened, mut copied) =
            (Vec::with_capacity(text.len()), Vec::new(), 0);
        for cr in memmem::find_iter(text, b"\r\n") {
            bytes.extend_from_slice(&text[copied..cr]);
            shortened.push(bytes.len());
            copied = cr + 1;
        }
        bytes.extend_from_slice(&text[copied..]);
        Self {
            bytes: bytes.into(),
            shortened,
        }
    }

    /// The offset in the real text. It is never between a CR and its LF.
    fn original(&self, offset: usize) -> usize {
        offset + self.shortened.partition_point(|&newline| newline < offset)
    }
}

fn check_matches(text: &[u8], old: &[u8], all: bool) -> Result<()> {
    let Some(first) = memmem::find(text, old) else {
        let [file, wanted] = [text, old].map(|text| lines::split(text).collect::<Vec<_>>());
        return Err(Failure::new(
            "no_match",
            format!("`old` was not found. {}", nearest::advice(&file, &wanted)),
        ));
    };
    // A second match may overlap the first.
    if all || memmem::find(&text[first + 1..], old).is_none() {
        return Ok(());
    }
    let (mut numbers, mut line, mut counted) = (Vec::new(), 1, 0);
    let starts = std::iter::successors(Some(first), |&at| {
        Some(at + 1 + memmem::find(&text[at + 1..], old)?)
    });
    for start in starts.take(MOST_LINE_NUMBERS + 1) {
        line += memchr_iter(b'\n', &text[counted..start]).count();
        counted = start;
        numbers.push(if numbers.len() < MOST_LINE_NUMBERS {
            line.to_string()
        } else {
            "and more".into()
        });
    }
    let advice = "Add the lines around it to pick one, or set `all`.";
    Err(Failure::new(
        "ambiguous",
        format!(
            "`old` occurs more than once, at lines {}. {advice}",
            numbers.join(", ")
        ),
    ))
}

/// Adds `new`, whose lines end as those of `replaced` that they stand for, or else in `usual`.
fn push_with_endings(edited: &mut Vec<u8>, new: &[u8], replaced: &[u8], usual: &'static [u8]) {
    let old: Vec<_> = lines::split(replaced)
        .filter_map(|line| Some((lines::body(line), lines::ending(line)?)))
        .collect();
    let mut by_body = BTreeMap::<_, VecDeque<_>>::new();
    // Lines are told by their text only when they may have shifted.
    if memchr_iter(b'\n', new).count() != old.len() {
        for &(body, ending) in &old {
            by_body.entry(body).or_default().push_back(ending);
        }
    }
    for (index, line) in lines::split(new).enumerate() {
        let body = lines::body(line);
        edited.extend_from_slice(body);
        if body.len() < line.len() {
            let kept = by_body.get_mut(body).and_then(VecDeque::pop_front);
            edited.extend_from_slice(
                kept.or(old.get(index).map(|&(_, ending)| ending))
                    .unwrap_or(usual),
            );
        }
    }
}
