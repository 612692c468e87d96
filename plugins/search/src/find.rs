//! `find_files`.

use std::ops::ControlFlow;

use globset::{GlobBuilder, GlobSet};
use ignore::overrides::Override;
use toolpen_common::{Output, Target, composed};
use toolpen_sdk::{Context, Failure, Result, tool};

use crate::walk::{self, Filter};

/// Finds files by name and prints their paths, sorted.
/// Skips links and what .gitignore and .ignore exclude.
#[tool(capabilities("read:.", "read:{path}"))]
pub fn find_files(
    context: &Context,
    /// A glob. `*.md` matches names at any depth; one with a slash, such as `src/**/*.rs`,
    /// matches paths.
    pattern: &str,
    /** The directory to look in. The workspace when absent. */
    path: Option<String>,
    /** The most paths to print. */
    #[arg(min = 1)]
    max_results: Option<u64>,
) -> Result<String> {
    let glob = compile(pattern)?;
    let target = Target::find(context, path.as_deref())?;
    if !target.metadata.is_dir() {
        let message = format!(
            "{} is not a directory. Give the one to look in.",
            target.name()
        );
        return Err(Failure::new("not_directory", message));
    }

    let (prefix, by_path) = (walk::prefix(&target), pattern.contains('/'));
    let is_match = |text: &str| glob.is_match(&*composed(text));
    let mut output = Output::default();
    let (mut shown, mut all) = (0, 0);
    let filter = Filter {
        dotfiles: true,
        globs: Override::empty(),
    };
    let skipped = walk::walk(&target, context.workspace(), filter, |file| {
        let below = &file.path[prefix.len()..];
        let matches = match pattern.chars().next() {
            _ if !by_path => is_match(file.name),
            Some('/') => is_match(&target.path.join(below).to_string_lossy()),
            _ => is_match(below) || (!prefix.is_empty() && is_match(file.path)),
        };
        if matches {
            let wanted = shown == all && shown < max_results.unwrap_or(u64::MAX);
            shown += u64::from(wanted && output.push(&[file.path, "\n"].concat()));
            all += 1;
        }
        Ok(ControlFlow::Continue(()))
    })?;

    if all == 0 {
        output.note("No files match.");
    } else if shown < all {
        let or_raise = if max_results == Some(shown) {
            ", or raise `max_results`"
        } else {
            ""
        };
        output.note(&format!(
            "Capped at {shown} of {all} files. For the rest, narrow `pattern` or `path`{or_raise}."
        ));
    }
    skipped.report(&mut output);
    Ok(output.into())
}

/// A set of one, because a set matches `*.md` and plain names without a regex.
fn compile(pattern: &str) -> Result<GlobSet> {
    let composed = composed(pattern.trim_start_matches("./"));
    let anchored = if pattern.contains('/') {
        composed
    } else {
        format!("**/{composed}").into()
    };
    let glob = GlobBuilder::new(&anchored).literal_separator(true).build();
    glob.and_then(|glob| GlobSet::new([glob])).map_err(|error| {
        Failure::new(
            "invalid_glob",
            format!("`pattern` is not a valid glob: {}", error.kind()),
        )
    })
}
