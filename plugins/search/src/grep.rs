//! `grep`.

use std::io;
use std::ops::ControlFlow;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use ignore::overrides::{Override, OverrideBuilder};
use toolpen_common::Target;
use toolpen_common::disk::File;
use toolpen_sdk::{Context, Failure, Result, tool};

use crate::printer::Printer;
use crate::walk::{self, Filter, Skipped};

/// The most memory for a line and its context. A file that needs more is reported as skipped.
const LINE_MEMORY: usize = 48 << 20;

/// Searches the contents of files as ripgrep does, and prints `path:line:text`, sorted by path.
/// Skips dotfiles, binary files, links, and what .gitignore and .ignore exclude.
#[tool(capabilities("read:.", "read:{path}"))]
pub fn grep(
    call: &Context,
    /** A regular expression, in ripgrep's syntax. */
    pattern: &str,
    /** The file or directory to search. The workspace when absent. */
    path: Option<String>,
    /** Search only the files that match, as in `*.rs`, or the others, as in `!*.md`. */
    glob: Option<String>,
    /** Match letters of either case. */
    #[arg(default = false)]
    ignore_case: bool,
    /** Lines to print before and after each match. */
    #[arg(default = 0, max = 1000)]
    context: usize,
    /** The most matching lines to print. */
    #[arg(min = 1)]
    max_results: Option<u64>,
) -> Result<String> {
    let matcher = matcher(pattern, ignore_case)?;
    let filter = Filter {
        dotfiles: false,
        globs: globs(glob.as_deref())?,
    };
    let target = Target::find(call, path.as_deref())?;
    let mut searcher = SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .before_context(context)
        .after_context(context)
        .heap_limit(Some(LINE_MEMORY))
        .build();
    let mut printer = Printer::new(&matcher, context > 0, max_results.unwrap_or(u64::MAX));

    let skipped = if target.metadata.is_dir() {
        let mut scout = Searcher::new();
        walk::walk(&target, call.workspace(), filter, |found| {
            let mut file = found.open()?;
            if may_match(&mut scout, &matcher, &mut file)? {
                searcher.search_reader(&matcher, file, printer.file(found.path))?;
            }
            Ok(if printer.is_capped() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })?
    } else {
        let mut sink = printer.file(&target.shown);
        File::open(&target.path)
            .and_then(|file| searcher.search_reader(&matcher, file, &mut sink))
            .map_err(|error| target.failure(error))?;
        if sink.is_binary() && printer.is_empty() {
            let message = format!(
                "{} is a binary file. Only text can be searched.",
                target.name()
            );
            return Err(Failure::new("binary", message));
        }
        Skipped::default()
    };
    let mut output = printer.finish();
    skipped.report(&mut output);
    Ok(output.into())
}

/// Most files are small and hold no match. One pass over such a file where it lies spares it the three more of a
/// full search, which copies it, looks for NUL and counts its lines.
fn may_match(scout: &mut Searcher, matcher: &RegexMatcher, file: &mut File) -> io::Result<bool> {
    let Some(whole) = file.peek_rest()? else {
        return Ok(true);
    };
    let mut matched = false;
    let stop_at_first = sinks::Bytes(|_, _| {
        matched = true;
        Ok(false)
    });
    scout.search_slice(matcher, whole, stop_at_first)?;
    Ok(matched)
}

fn matcher(pattern: &str, ignore_case: bool) -> Result<RegexMatcher> {
    RegexMatcherBuilder::new()
        .case_insensitive(ignore_case)
        .multi_line(true)
        // `$` matches before CRLF, unless the pattern is itself looking for the CR.
        .crlf(!pattern.contains(r"\r"))
        .line_terminator(Some(b'\n'))
        .build(pattern)
        .map_err(|error| {
            let advice = "A match lies within one line. Put \\ before punctuation to match it.";
            Failure::new(
                "invalid_pattern",
                format!("`pattern` is not valid: {error}\n{advice}"),
            )
        })
}

fn globs(glob: Option<&str>) -> Result<Override> {
    let mut builder = OverrideBuilder::new(".");
    let glob = glob.unwrap_or("");
    // Paths are matched without `./`, and a leading slash anchors a glob in the same way.
    let glob = if glob.starts_with("./") {
        &glob[1..]
    } else {
        glob
    };
    builder
        .add(glob)
        .and_then(|builder| builder.build())
        .map_err(|error| Failure::new("invalid_glob", format!("`glob` is not valid: {error}")))
}
