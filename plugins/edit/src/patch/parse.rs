//! Reading a patch.

use toolpen_sdk::{Failure, Result};

use super::{Chunk, Role, Section};
use crate::nearest::quote;

const HEADERS: &str = "`*** Add File: PATH`, `*** Update File: PATH` or `*** Delete File: PATH`";

/// A line of the patch and its number, counting from 1.
type Line<'a> = (usize, &'a str);

/// The sections of a patch, of which there is at least one.
pub fn parse(input: &str) -> Result<Vec<Section<'_>>> {
    let lines: Vec<Line> = (1..)
        .zip(input.trim_start_matches('\u{feff}').lines())
        .collect();
    let mut rest = between_markers(&lines)?;
    let mut sections = Vec::new();
    while let [header, after @ ..] = trim_start(rest) {
        // In an update whose own header is not padded, a leading space makes a line context, even if it quotes a patch.
        let padded = !header.1.starts_with("*** Update");
        let length = after
            .iter()
            .position(|&(_, line)| marker(line, padded).is_some_and(is_header));
        let body;
        (body, rest) = after.split_at(length.unwrap_or(after.len()));
        sections.push(section(*header, body, padded)?);
    }
    if sections.is_empty() {
        return Err(Failure::new(
            "invalid_patch",
            format!("The patch is empty. Start a section with {HEADERS}."),
        ));
    }
    Ok(sections)
}

fn between_markers<'l, 'a>(lines: &'l [Line<'a>]) -> Result<&'l [Line<'a>]> {
    let mut lines = trim_start(trim_end(lines));
    if let [(_, first), inner @ .., (_, last)] = lines
        && let Some((_, word)) = first.split_once("<<")
        && word.trim().trim_matches(['\'', '"']) == last.trim()
    {
        lines = trim_start(trim_end(inner));
    }
    let missing = |rule| {
        Err(Failure::new(
            "invalid_patch",
            format!("A patch must {rule}."),
        ))
    };
    match lines {
        [(_, first), rest @ ..] if first.trim() == "*** Begin Patch" => match rest {
            [inner @ .., (_, last)] if last.trim() == "*** End Patch" => Ok(inner),
            _ => missing("end with the line `*** End Patch`"),
        },
        _ => missing("start with the line `*** Begin Patch`"),
    }
}

fn is_blank((_, line): &Line) -> bool {
    line.trim().is_empty()
}

fn trim_start<'l, 'a>(lines: &'l [Line<'a>]) -> &'l [Line<'a>] {
    &lines[lines.iter().take_while(|line| is_blank(line)).count()..]
}

fn trim_end<'l, 'a>(lines: &'l [Line<'a>]) -> &'l [Line<'a>] {
    &lines[..lines.len() - lines.iter().rev().take_while(|line| is_blank(line)).count()]
}

/// What follows `***`, if `line` is a marker.
fn marker(line: &str, padded: bool) -> Option<&str> {
    let is_context = !padded && line.starts_with(' ');
    line.trim().strip_prefix("*** ").filter(|_| !is_context)
}

fn is_header(marker: &str) -> bool {
    ["Add File:", "Update File:", "Delete File:"]
        .iter()
        .any(|header| marker.starts_with(header))
}

fn section<'a>(header: Line<'a>, body: &[Line<'a>], padded: bool) -> Result<Section<'a>> {
    let path = |rest: &'a str| Some(rest.trim()).filter(|path| !path.is_empty());
    let named = marker(header.1, true).and_then(|marker| marker.split_once(':'));
    match named.and_then(|(action, rest)| Some((action, path(rest)?))) {
        Some(("Add File", path)) => Ok(Section::Add {
            path,
            content: content(body)?,
        }),
        Some(("Delete File", path)) => match trim_start(body) {
            [] => Ok(Section::Delete { path }),
            [line, ..] => Err(unexpected(
                *line,
                "the next section, since Delete File takes no lines",
            )),
        },
        Some(("Update File", from)) => {
            let move_to = body
                .first()
                .and_then(|(_, line)| path(marker(line, true)?.strip_prefix("Move to:")?));
            let chunks = chunks(&body[usize::from(move_to.is_some())..], padded)?;
            if chunks.is_empty() && move_to.is_none() {
                return Err(unexpected(header, "a chunk of changes after this"));
            }
            Ok(Section::Update {
                path: from,
                move_to,
                chunks,
            })
        }
        _ => Err(unexpected(header, HEADERS)),
    }
}

fn content(body: &[Line]) -> Result<String> {
    let mut content = String::new();
    for &(number, line) in trim_end(body) {
        let text = line.strip_prefix('+').or(line.is_empty().then_some(""));
        content.extend([
            text.ok_or_else(|| unexpected((number, line), "`+` before each line of a new file"))?,
            "\n",
        ]);
    }
    Ok(content)
}

fn chunks<'a>(body: &[Line<'a>], padded: bool) -> Result<Vec<Chunk<'a>>> {
    let (mut chunks, mut chunk) = (Vec::new(), Chunk::default());
    for &(number, line) in body {
        let unopened = chunk.number == 0;
        if (unopened || chunk.at_end) && line.is_empty() {
            continue;
        }
        if unopened {
            chunk.number = number;
        }
        if let Some(anchor) = line
            .strip_prefix("@@")
            .or((unopened && line.trim() == "@@").then_some(""))
        {
            if !chunk.lines.is_empty() {
                chunks.push(std::mem::replace(
                    &mut chunk,
                    Chunk {
                        number,
                        ..Chunk::default()
                    },
                ));
            }
            if !anchor.trim().is_empty() {
                chunk
                    .anchors
                    .push(anchor.strip_prefix(' ').unwrap_or(anchor));
            }
        } else if chunk.at_end {
            return Err(unexpected(
                (number, line),
                "`@@` or the next section after `*** End of File`",
            ));
        } else if marker(line, padded) == Some("End of File") && !chunk.lines.is_empty() {
            chunk.at_end = true;
        } else {
            chunk.lines.push(match line.split_at_checked(1) {
                Some((" ", text)) => (Role::Kept, text),
                Some(("-", text)) => (Role::Removed, text),
                Some(("+", text)) => (Role::Added, text),
                _ if line.is_empty() => (Role::Kept, line),
                _ => {
                    return Err(unexpected(
                        (number, line),
                        "a line that starts with a space, `-`, `+` or `@@`",
                    ));
                }
            });
            chunk.padding = if line.is_empty() {
                chunk.padding + 1
            } else {
                0
            };
        }
    }
    if chunk.lines.len() > chunk.padding {
        chunks.push(chunk);
    } else if let Some(&opening) = body.iter().find(|line| line.0 == chunk.number) {
        return Err(unexpected(
            opening,
            "lines that start with a space, `-` or `+` after this",
        ));
    }
    Ok(chunks)
}

fn unexpected((number, line): Line, expected: &str) -> Failure {
    let line = quote(line.as_bytes());
    Failure::new(
        "invalid_patch",
        format!("Line {number} of the patch is `{line}`. Expected {expected}."),
    )
}
