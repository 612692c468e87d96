//! The built-in tools `read_file` and `list_dir`.

mod encoding;
mod excerpt;
#[cfg(test)]
mod tests;

use toolpen_common::disk::{Dir, File, Kind};
use toolpen_common::{Output, Target};
use toolpen_sdk::{Context, Failure, Result, tool};

toolpen_sdk::plugin!(read_file, list_dir);

/// Reads a text file as it is, with no line numbers.
/// Past about 40 KB it stops, and says which `offset` to go on from.
#[tool(capabilities("read:.", "read:{path}"))]
fn read_file(
    context: &Context,
    /** The file, relative to the workspace or absolute. */
    path: &str,
    /** The first line to read, counting from 1. */
    #[arg(min = 1)]
    offset: Option<u64>,
    /** The most lines to read. */
    #[arg(min = 1)]
    limit: Option<u64>,
) -> Result<String> {
    let target = Target::find(context, Some(path))?;
    let (name, size) = (target.name(), target.metadata.len());
    if target.metadata.is_dir() {
        return Err(Failure::new(
            "is_directory",
            format!("{name} is a directory. Use list_dir."),
        ));
    }
    let text = File::open(&target.path).and_then(encoding::as_text);
    let Some(text) = text.map_err(|error| target.failure(error))? else {
        let message = format!("{name} is a binary file of {size} bytes. Only text can be read.");
        return Err(Failure::new("binary", message));
    };
    excerpt::read(text, size, offset.unwrap_or(1), limit.unwrap_or(u64::MAX))
        .map_err(|failure| failure.about(name))
}

/// Lists a directory, sorted, one name to a line. Directories end in `/`.
#[tool(capabilities("read:.", "read:{path}"))]
fn list_dir(
    context: &Context,
    /** The directory. The workspace when absent. */
    path: Option<String>,
) -> Result<String> {
    let target = Target::find(context, path.as_deref())?;
    if !target.metadata.is_dir() {
        let message = format!("{} is not a directory. Use read_file.", target.name());
        return Err(Failure::new("not_directory", message));
    }
    let entries = Dir::open(&target.path).and_then(|dir| dir.entries());
    let entries = entries.map_err(|error| target.failure(error))?;

    let mut output = Output::default();
    for (shown, entry) in entries.iter().enumerate() {
        let ending = if entry.kind == Kind::Dir { "/\n" } else { "\n" };
        if !output.push(&[&entry.name, ending].concat()) {
            let all = entries.len();
            output.note(&format!(
                "Capped at {shown} of {all} entries. For the rest, use find_files with a pattern."
            ));
            break;
        }
    }
    if entries.is_empty() {
        output.note("The directory is empty.");
    }
    Ok(output.into())
}
