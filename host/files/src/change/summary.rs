//! The list of what a change set touches, and how its paths are spelled for people.

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::ChangeSet;

/// What happens to a path.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Nothing was there.
    Created,
    /// What was there gets other bytes, another mode or another kind.
    Changed,
    /// Nothing is left there.
    Deleted,
}

/// One changed path. It displays as `replaced docs/a.md`.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Summary {
    /// Spelled as in a diff, so it is safe to print. A directory ends in `/`.
    pub path: String,
    /// What happens to it.
    pub action: Action,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Created => "created",
            Self::Changed => "replaced",
            Self::Deleted => "deleted",
        })
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.action, self.path)
    }
}

impl ChangeSet {
    /// Every changed path, in order, relative to `workspace` when inside it. It compares no contents.
    pub fn summary(&self, workspace: Option<&Path>) -> Vec<Summary> {
        let summaries = self.changes.iter().map(|change| {
            let (action, content) = match (change.before.exists(), change.after.exists()) {
                (false, _) => (Action::Created, &change.after),
                (true, true) => (Action::Changed, &change.after),
                (true, false) => (Action::Deleted, &change.before),
            };
            let suffix = if content.is_directory() { "/" } else { "" };
            Summary {
                path: spell("", &change.path, suffix, workspace),
                action,
            }
        });
        summaries.collect()
    }
}

/// `path` as it is shown on its own.
pub(super) fn name(path: &Path, workspace: Option<&Path>) -> String {
    spell("", path, "", workspace)
}

/// A path outside the workspace stays absolute and gets no `prefix`, so it cannot pass for one inside.
pub(super) fn spell(prefix: &str, path: &Path, suffix: &str, workspace: Option<&Path>) -> String {
    let inside = workspace
        .and_then(|root| path.strip_prefix(root).ok())
        .filter(|rest| !rest.as_os_str().is_empty());
    let (prefix, path) = inside.map_or(("", path), |rest| (prefix, rest));
    quote(
        &[
            prefix.as_bytes(),
            path.as_os_str().as_bytes(),
            suffix.as_bytes(),
        ]
        .concat(),
    )
}

/// Whether `c` moves the cursor, breaks the line or reorders the text around it.
pub(super) fn is_deceptive(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Quotes as git does, when anything needs an escape.
fn quote(bytes: &[u8]) -> String {
    let octal = |bytes: &[u8]| {
        bytes
            .iter()
            .map(|byte| format!("\\{byte:03o}"))
            .collect::<String>()
    };
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '"' | '\\' | '\n' | '\r' | '\t' => text.extend(c.escape_default()),
                c if is_deceptive(c) => text += &octal(c.encode_utf8(&mut [0; 4]).as_bytes()),
                c => text.push(c),
            }
        }
        text += &octal(chunk.invalid());
    }
    if text.as_bytes() == bytes {
        text
    } else {
        format!("\"{text}\"")
    }
}
