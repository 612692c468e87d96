//! The built-in tools that change files.
//!
//! The host keeps nothing that a failed call wrote, so none of them needs to roll back.

mod document;
mod lines;
mod nearest;
mod patch;
mod place;
mod replace;
#[cfg(test)]
mod tests;

use toolpen_common::Output;
use toolpen_sdk::{Context, Failure, Result, tool};

use crate::document::Document;
use crate::patch::Section;
use crate::place::Place;

toolpen_sdk::plugin!(write_file, edit_file, move_file, delete_file, apply_patch);

/// Creates a file, with any missing directories, or replaces all of it.
/// To change part of a file, use edit_file.
#[tool(capabilities("write:.", "write:{path}"))]
fn write_file(
    context: &Context,
    /** The file, relative to the workspace or absolute. */
    path: &str,
    /** All of its text, written exactly as given. */
    content: &str,
) -> Result<String> {
    let place = Place::new(context, path)?;
    place.write(content.as_bytes())?;
    Ok(if place.exists() {
        format!("Wrote {place}{REPLACED}.")
    } else {
        format!("Created {place}.")
    })
}

/// Replaces text in a file. Every other byte stays as it is, and new lines get the file's line endings.
#[tool(capabilities("write:.", "write:{path}"))]
fn edit_file(
    context: &Context,
    /** The file, relative to the workspace or absolute. */
    path: &str,
    /** The exact text to replace, indentation included. It must occur once, unless `all` is set. */
    old: &str,
    /** The text to put in its place. */
    new: &str,
    /** Replace every occurrence. */
    #[arg(default = false)]
    all: bool,
) -> Result<String> {
    let place = Place::existing(context, path)?;
    let mut count = 0;
    rewrite(&place, |text| {
        let edited;
        (edited, count) = replace::replace(text, old.as_bytes(), new.as_bytes(), all)?;
        Ok(edited)
    })?;
    Ok(if count == 1 {
        format!("Edited {place}.")
    } else {
        format!("Edited {place} in {count} places.")
    })
}

/// Moves or renames a file or directory, creating any missing directories. A file at `to` is replaced.
#[tool(capabilities("write:.", "write:{from}", "write:{to}"))]
fn move_file(
    context: &Context,
    /** The file or directory to move. */
    from: &str,
    /** Its whole new path, name included. */
    to: &str,
) -> Result<String> {
    let from = Place::existing(context, from)?;
    let to = Place::new(
        context,
        if from.is_dir() {
            to.trim_end_matches('/')
        } else {
            to
        },
    )?;
    from.move_to(&to)?;
    Ok(format!("Moved {from} to {to}{}.", replaced(&to)))
}

/// Deletes a file or an empty directory.
#[tool(capabilities("write:.", "write:{path}"))]
fn delete_file(
    context: &Context,
    /** The file or empty directory. */
    path: &str,
) -> Result<String> {
    let place = Place::existing(context, path)?;
    place.remove()?;
    Ok(format!("Deleted {place}."))
}

/// Adds, updates, moves and deletes files with one patch. All of it applies, or none.
///
/// ```text
/// *** Begin Patch
/// *** Add File: new.txt
/// +a line
/// *** Update File: app.py
/// *** Move to: main.py
/// @@ def greet():
///      name = input()
/// -    print("Hi")
/// +    print("Hi", name)
/// *** Delete File: old.txt
/// *** End Patch
/// ```
///
/// `Move to` is optional. Each chunk opens with `@@`, optionally followed by a whole line that comes before it.
/// Give chunks in file order, with about three lines of context. `*** End of File` after a chunk pins it to the end.
#[tool(capabilities("write:."), grammar(syntax = "lark", definition = patch::GRAMMAR))]
fn apply_patch(
    context: &Context,
    /** The whole patch. */
    input: &str,
) -> Result<String> {
    let sections = patch::parse(input)?;
    let (mut output, mut unlisted) = (Output::default(), 0);
    for section in &sections {
        let done = apply_section(context, section)?;
        if unlisted > 0 || !output.push(&done) {
            unlisted += 1;
        }
    }
    if unlisted > 0 {
        output.note(&format!("And {unlisted} more files."));
    }
    Ok(output.into())
}

fn apply_section(context: &Context, section: &Section) -> Result<String> {
    match section {
        Section::Add { path, content } => {
            let place = Place::new(context, path)?;
            place.write(content.as_bytes())?;
            Ok(format!("Added {place}{}.\n", replaced(&place)))
        }
        Section::Delete { path } => {
            let place = Place::existing(context, path)?;
            place.expect_file()?;
            place.remove()?;
            Ok(format!("Deleted {place}.\n"))
        }
        Section::Update {
            path,
            move_to,
            chunks,
        } => {
            let place = Place::existing(context, path)?;
            place.expect_file()?;
            if !chunks.is_empty() {
                rewrite(&place, |text| patch::update(text, chunks))?;
            }
            let to = move_to.map(|to| Place::new(context, to)).transpose()?;
            let Some(to) = to.filter(|to| *to != place) else {
                return Ok(format!("Updated {place}.\n"));
            };
            place.move_to(&to)?;
            Ok(format!(
                "Updated {place} and moved it to {to}{}.\n",
                replaced(&to)
            ))
        }
    }
}

/// Passes a file's text through `change`, and saves it in the encoding that it had.
fn rewrite(place: &Place, change: impl FnOnce(&[u8]) -> Result<Vec<u8>>) -> Result<()> {
    let about = |failure: Failure| failure.about(place);
    let document = Document::decode(place.read()?).map_err(about)?;
    let text = change(document.text()).map_err(about)?;
    place.write(&document.encode(text).map_err(about)?)
}

const REPLACED: &str = ", which replaced the existing file";

fn replaced(place: &Place) -> &'static str {
    if place.exists() { REPLACED } else { "" }
}
