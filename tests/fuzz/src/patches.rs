//! An edit does what it says, where a plain search would put it, and every other byte stays.
//!
//! The input is a file, the chunks of a patch to it, and a run of lines to look for in it.

use crate::edit::document::Document;
use crate::edit::lines::{self, Likeness};
use crate::edit::patch::{self, Section};
use crate::edit::replace::replace;
use crate::fields;

pub fn check(input: &[u8]) -> bool {
    if let Ok(document) = Document::decode(input.into()) {
        let text = document.text().to_vec();
        assert_eq!(document.encode(text).unwrap(), input);
    }
    let [file, chunks, wanted] = fields(input);
    let (chunks, wanted) = (
        String::from_utf8_lossy(chunks),
        String::from_utf8_lossy(wanted),
    );
    _ = patch::parse(&chunks);
    a_written_patch_reads_back(file, chunks.as_bytes());
    lines_are_found_as_a_scan_finds_them(file, &wanted);
    text_is_replaced_as_std_replaces_it(&String::from_utf8_lossy(file), &wanted, &chunks);
    update(file, &chunks)
        .inspect(|patched| every_line_is_accounted_for(file, &chunks, patched))
        .is_some()
}

fn update(file: &[u8], chunks: &str) -> Option<Vec<u8>> {
    let input = format!("*** Begin Patch\n*** Update File: f\n{chunks}\n*** End Patch");
    match &patch::parse(&input).ok()?[..] {
        [Section::Update { chunks, .. }] => patch::update(file, chunks).ok(),
        _ => None,
    }
}

/// Whether `now` is `was` byte for byte, but for an ending where it had none.
fn is_kept(was: &[u8], now: &[u8]) -> bool {
    now == was
        || (lines::ending(was).is_none() && matches!(now.strip_prefix(was), Some(b"\n" | b"\r\n")))
}

fn is_added(text: &str, now: &[u8]) -> bool {
    matches!(now.strip_prefix(text.as_bytes()), Some(b"\n" | b"\r\n"))
}

fn every_line_is_accounted_for(file: &[u8], chunks: &str, patched: &[u8]) {
    let chunks = format!("{chunks}\n");
    let marked = |mark| {
        chunks
            .lines()
            .filter_map(|line| line.strip_prefix(mark))
            .collect::<Vec<_>>()
    };
    let (added, removed) = (marked('+'), marked('-'));
    assert_eq!(
        lines::split(patched).count() + removed.len(),
        lines::split(file).count() + added.len()
    );
    let mut original = lines::split(file);
    for now in lines::split(patched).filter(|now| !added.iter().any(|text| is_added(text, now))) {
        assert!(
            original.any(|was| is_kept(was, now)),
            "{} is out of place",
            now.escape_ascii()
        );
    }
}

/// Writes a patch that quotes the whole file, and keeps, removes or adds to each line as `choices` says.
fn a_written_patch_reads_back(file: &[u8], choices: &[u8]) {
    const NEW: &str = "*** new";
    let (mut chunk, mut expected) = (String::from("@@"), Vec::new());
    for (line, choice) in lines::split(file).zip(choices.iter().chain([&0]).cycle()) {
        let text = String::from_utf8_lossy(lines::body(line));
        if choice & 1 == 0 {
            chunk += &format!("\n {text}");
            expected.push(Some(line));
        } else {
            chunk += &format!("\n-{text}");
        }
        if choice & 2 != 0 {
            chunk += &format!("\n+{NEW}");
            expected.push(None);
        }
    }
    if file.is_empty() {
        return;
    }
    let patched = update(file, &chunk).unwrap_or_else(|| panic!("{chunk:?} does not apply"));
    assert_eq!(lines::split(&patched).count(), expected.len(), "{chunk:?}");
    let endings: Vec<_> = lines::split(file).filter_map(lines::ending).collect();
    for (now, was) in lines::split(&patched).zip(expected) {
        let ends_as_others_do =
            || endings.is_empty() || endings.contains(&lines::ending(now).unwrap());
        assert!(
            was.map_or_else(
                || is_added(NEW, now) && ends_as_others_do(),
                |was| is_kept(was, now)
            ),
            "{chunk:?}"
        );
    }
}

fn lines_are_found_as_a_scan_finds_them(file: &[u8], wanted: &str) {
    let wanted: Vec<_> = wanted
        .split('\n')
        .map(|line| line.trim_end_matches('\r'))
        .collect();
    let mut file_lines: Vec<_> = lines::split(file).collect();
    let start = Likeness::STRICTEST_FIRST.into_iter().find_map(|likeness| {
        let alike =
            |(line, wanted): (&&[u8], &&str)| likeness.key(line) == likeness.key(wanted.as_bytes());
        file_lines
            .windows(wanted.len())
            .position(|run| run.iter().zip(&wanted).all(alike))
    });
    let expected = start.map(|start| {
        file_lines.drain(start..start + wanted.len());
        file_lines.concat()
    });
    assert_eq!(update(file, &format!("-{}", wanted.join("\n-"))), expected);
}

/// Edits typed with LF give the same file whichever endings it has.
fn text_is_replaced_as_std_replaces_it(text: &str, old: &str, new: &str) {
    let [text, old, new] = [text, old, new].map(|text| text.replace('\r', ""));
    let applies = !old.is_empty() && old != new && text.contains(&old);
    for ending in ["\n", "\r\n"]
        .into_iter()
        .filter(|&ending| ending == "\n" || text.contains('\n'))
    {
        let edited = replace(
            text.replace('\n', ending).as_bytes(),
            old.as_bytes(),
            new.as_bytes(),
            true,
        );
        let expected = applies.then(|| text.replace(&old, &new).replace('\n', ending).into_bytes());
        assert_eq!(edited.ok().map(|(edited, _)| edited), expected);
    }
}
