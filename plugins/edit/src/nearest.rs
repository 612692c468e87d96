//! Showing what a file has in place of lines that it lacks.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::lines::{self, Likeness};

const MOST_LINES: usize = 12;
const LONGEST_LINE: usize = 300;

/// Sentences that quote the part of `file` most like `wanted`, for the end of an error.
pub fn advice(file: &[&[u8]], wanted: &[&[u8]]) -> String {
    let Some(start) = by_equal_lines(file, wanted).or_else(|| by_similar_line(file, wanted)) else {
        return "Nothing in the file is close. Read it again.".into();
    };
    let found = &file[start..file.len().min(start + wanted.len())];
    let agreeing = found
        .iter()
        .zip(wanted)
        .take_while(|(a, b)| lines::body(a) == lines::body(b))
        .count();
    let skipped = agreeing
        .saturating_sub(2)
        .min(found.len().saturating_sub(MOST_LINES));

    let mut advice = format!("The nearest match is at line {}:", start + 1);
    for (index, line) in found.iter().enumerate().skip(skipped).take(MOST_LINES) {
        let _ = write!(advice, "\n{}:{}", start + index + 1, quote(line));
    }
    if found.iter().any(|line| str::from_utf8(line).is_err()) {
        advice.push_str("\nThat is not valid UTF-8. Use edit_file on its ASCII parts.");
    }
    advice
}

/// A line as it appears in a message.
pub fn quote(line: &[u8]) -> String {
    let line = lines::body(line);
    let shown = &line[..line.len().min(LONGEST_LINE)];
    format!(
        "{}{}",
        String::from_utf8_lossy(shown),
        if shown.len() < line.len() {
            " [cut]"
        } else {
            ""
        }
    )
}

/// Each line that `wanted` has too votes, by its length, for where `wanted` would then start.
fn by_equal_lines(file: &[&[u8]], wanted: &[&[u8]]) -> Option<usize> {
    let mut offsets = BTreeMap::new();
    for (offset, line) in wanted.iter().enumerate() {
        offsets
            .entry(Likeness::Typography.key(line))
            .or_insert(offset);
    }
    let mut votes = vec![0; file.len()];
    for (index, line) in file.iter().enumerate() {
        let key = Likeness::Typography.key(line);
        if let Some(&offset) = offsets.get(&key) {
            votes[index.saturating_sub(offset)] += key.len();
        }
    }
    let (start, &most) = votes
        .iter()
        .enumerate()
        .rev()
        .max_by_key(|&(_, votes)| votes)?;
    (most > 0).then_some(start)
}

/// Finds the line that shares most byte pairs with the longest of `wanted`. Edit distance would be quadratic.
fn by_similar_line(file: &[&[u8]], wanted: &[&[u8]]) -> Option<usize> {
    fn pairs(line: &[u8]) -> impl Iterator<Item = usize> {
        let fold = |byte: u8| usize::from(byte.to_ascii_lowercase());
        line.trim_ascii()
            .windows(2)
            .map(move |pair| fold(pair[0]) << 8 | fold(pair[1]))
    }
    let (offset, probe) = wanted
        .iter()
        .enumerate()
        .max_by_key(|(_, line)| line.trim_ascii().len())?;
    // For each of the probe's pairs, the last line that it was counted in.
    let mut counted = vec![None; 1 << 16];
    let distinct = pairs(probe)
        .filter(|&pair| counted[pair].replace(usize::MAX).is_none())
        .count();
    let scores = file.iter().enumerate().map(|(index, line)| {
        let is_new =
            |&pair: &usize| counted[pair].is_some() && counted[pair].replace(index) != Some(index);
        (
            pairs(line).filter(is_new).count(),
            usize::MAX - line.len(),
            index,
        )
    });
    let (shared, _, index) = scores
        .rev()
        .max_by_key(|&(shared, shortness, _)| (shared, shortness))?;
    (shared > 0 && shared * 2 >= distinct).then(|| index.saturating_sub(offset))
}
