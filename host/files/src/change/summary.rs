//! The list of the paths that a change set touches.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{ChangeSet, display};

/// What happens to a path.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// The path did not exist.
    Created,
    /// The path gets other bytes, another mode or another type.
    Changed,
    /// The path is removed.
    Deleted,
}

/// One changed path, which displays as `replaced docs/a.md`.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Summary {
    /// The path, quoted as in a diff so that it is safe to print. A directory ends in `/`.
    pub path: String,
    /// What happens to the path.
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
    /// Every changed path, in order, relative to `workspace` when inside it. Reads no contents.
    pub fn summary(&self, workspace: Option<&Path>) -> Vec<Summary> {
        let summaries = self.changes.iter().map(|change| {
            let (action, content) = match (change.before.exists(), change.after.exists()) {
                (false, _) => (Action::Created, &change.after),
                (true, true) => (Action::Changed, &change.after),
                (true, false) => (Action::Deleted, &change.before),
            };

            let suffix = if content.is_directory() { "/" } else { "" };
            Summary {
                path: display::affixed_path("", &change.path, suffix, workspace),
                action,
            }
        });
        summaries.collect()
    }
}
