//! The user's additions to the lists, and exemptions from them.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::Deserialize;

use crate::fold::fold;

/// The `[files]` table of the config.
///
/// A pattern is a glob that matches at any depth, unless it starts with `/`: then it matches the
/// whole resolved path. `*` stays within a name and `**` crosses directories. Case and Unicode
/// normalisation are ignored. As in `.gitignore`, a matched directory takes everything under it
/// along, and nothing under it can be exempted unless the directory is too.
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
    /// The key that lists it, such as `hide`.
    pub key: &'static str,
    /// The pattern as it was written.
    pub pattern: String,
    /// What is wrong with it.
    pub problem: String,
}

/// The patterns of one key, compiled.
#[derive(Debug)]
pub(super) struct Globs {
    absolute: GlobSet,
    anywhere: GlobSet,
}

impl Globs {
    pub fn new(key: &'static str, patterns: &[String]) -> Result<Self, PatternError> {
        let error = |pattern: &str, problem: String| PatternError {
            key,
            pattern: pattern.to_owned(),
            problem,
        };
        let (mut absolute, mut anywhere) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        for pattern in patterns {
            let text = pattern.trim_start_matches("./").trim_end_matches('/');
            if let Some(problem) = never_matches(text) {
                return Err(error(pattern, problem.to_owned()));
            }
            let (set, text) = if text.starts_with('/') {
                (&mut absolute, fold(text))
            } else {
                (&mut anywhere, format!("**/{}", fold(text)))
            };
            let glob = GlobBuilder::new(&text).literal_separator(true).build();
            set.add(glob.map_err(|cause| error(pattern, cause.kind().to_string()))?);
        }
        let build = |set: GlobSetBuilder| {
            set.build()
                .map_err(|cause| error(&patterns.join(", "), cause.kind().to_string()))
        };
        Ok(Self {
            absolute: build(absolute)?,
            anywhere: build(anywhere)?,
        })
    }

    /// Whether a pattern matches the folded `path`, of which `judged` is the end that counts.
    pub fn matches(&self, path: &str, judged: &str) -> bool {
        self.absolute.is_match(path) || self.anywhere.is_match(judged.trim_start_matches('/'))
    }
}

/// Catches the patterns that would look like protection and give none.
fn never_matches(pattern: &str) -> Option<&'static str> {
    if pattern.is_empty() {
        Some("it names nothing; write a name or a glob")
    } else if pattern.starts_with('!') {
        Some("`!` does not negate; list exemptions in `show` or `unprotect`")
    } else if pattern == "~" || pattern.starts_with("~/") {
        Some("`~` is not expanded; write the absolute path")
    } else if pattern.contains("//") || pattern.split('/').any(|name| matches!(name, "." | "..")) {
        Some("it is matched against resolved paths; write it without `.`, `..` and `//`")
    } else {
        None
    }
}
