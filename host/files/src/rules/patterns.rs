//! The user's additions to the lists, and exemptions from them.

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::Deserialize;
use toolpen_policy::expand_home;

use crate::fold::fold;

/// The `[files]` table of the config.
///
/// A pattern is a glob that matches at any depth, unless it starts with `/`: then it matches the
/// whole resolved path. `*` stays within a name and `**` crosses directories. Case and Unicode
/// normalisation are ignored. As in `.gitignore`, a matched directory includes everything under it,
/// and nothing under that directory can be exempted unless the directory is too.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Patterns {
    /// More paths to hide.
    pub hide: Vec<String>,
    /// Paths that are exempt from hiding.
    pub show: Vec<String>,
    /// More paths to make unwritable.
    pub protect: Vec<String>,
    /// Paths that are exempt from being unwritable.
    pub unprotect: Vec<String>,
}

/// A pattern that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("bad pattern {pattern:?} in `{key}` under [files]: {problem}")]
pub struct PatternError {
    /// The key that lists the pattern, such as `hide`.
    pub key: &'static str,
    /// The pattern as it was written.
    pub pattern: String,
    /// What is wrong with the pattern.
    pub problem: PatternProblem,
}

/// What is wrong with a pattern. Most of these would look like protection and give none.
#[derive(Debug, thiserror::Error)]
pub enum PatternProblem {
    /// The pattern is empty.
    #[error("it names nothing; write a name or a glob")]
    Empty,
    /// The pattern starts with `!`.
    #[error("`!` does not negate; list exemptions in `show` or `unprotect`")]
    Negated,
    /// The pattern starts at `~`.
    #[error("`~` is not expanded; write the absolute path")]
    HomeRelative,
    /// The pattern has a `.`, a `..` or an empty component.
    #[error("it is matched against resolved paths; write it without `.`, `..` and `//`")]
    Unresolved,
    /// The pattern is not a valid glob.
    #[error("{}", .0.kind())]
    Glob(globset::Error),
}

/// The patterns of one key, compiled.
#[derive(Debug)]
pub(super) struct Globs {
    absolute: GlobSet,
    anywhere: GlobSet,
}

impl Globs {
    pub fn new(key: &'static str, patterns: &[String]) -> Result<Self, PatternError> {
        let error = |pattern: &str, problem| PatternError {
            key,
            pattern: pattern.to_owned(),
            problem,
        };

        let mut absolute = GlobSetBuilder::new();
        let mut anywhere = GlobSetBuilder::new();
        for pattern in patterns {
            let text = pattern.trim_start_matches("./").trim_end_matches('/');
            check_can_match(text).map_err(|problem| error(pattern, problem))?;

            let (set, text) = if text.starts_with('/') {
                (&mut absolute, fold(text))
            } else {
                (&mut anywhere, format!("**/{}", fold(text)))
            };
            let glob = GlobBuilder::new(&text).literal_separator(true).build();
            set.add(glob.map_err(|cause| error(pattern, PatternProblem::Glob(cause)))?);
        }

        let build = |set: GlobSetBuilder| {
            set.build()
                .map_err(|cause| error(&patterns.join(", "), PatternProblem::Glob(cause)))
        };
        Ok(Self {
            absolute: build(absolute)?,
            anywhere: build(anywhere)?,
        })
    }

    /// Whether a pattern matches the folded `path`. Patterns that are not absolute are matched
    /// against `relative`, the part of `path` below the workspace.
    pub fn matches(&self, path: &str, relative: &str) -> bool {
        self.absolute.is_match(path) || self.anywhere.is_match(relative.trim_start_matches('/'))
    }
}

/// Rejects a pattern that no resolved path could match.
fn check_can_match(pattern: &str) -> Result<(), PatternProblem> {
    let needs_home = expand_home(Path::new(pattern), None).is_none();

    if pattern.is_empty() {
        Err(PatternProblem::Empty)
    } else if pattern.starts_with('!') {
        Err(PatternProblem::Negated)
    } else if needs_home {
        Err(PatternProblem::HomeRelative)
    } else if pattern.contains("//") || pattern.split('/').any(|name| matches!(name, "." | "..")) {
        Err(PatternProblem::Unresolved)
    } else {
        Ok(())
    }
}
