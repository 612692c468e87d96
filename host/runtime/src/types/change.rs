//! The history's record of a commit.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use toolpen_files::{ChangeSet, Summary};

use super::audit::logged_path;
use super::outcome::Outcome;
use super::text::new_id;

/// How many paths a result names.
const ANNOUNCED_PATHS: usize = 10;

/// A change set in the history.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct ChangeRecord {
    /// What `toolpen undo` takes.
    pub id: String,
    /// When the change was committed.
    pub time: Timestamp,
    /// The tool that staged the change.
    pub tool: String,
    /// The tool's plugin.
    pub plugin: String,
    /// The session that called the tool.
    pub caller: String,
    /// The call's workspace.
    pub workspace: Option<PathBuf>,
    /// The first 100 changed paths.
    pub files: Vec<Summary>,
    /// How many paths changed in all.
    pub file_count: usize,
    /// The question by which a person approved the change, if one was asked.
    pub question: Option<String>,
    /// The change that this one took back.
    pub undoes: Option<String>,
    /// The change that took this one back.
    pub undone_by: Option<String>,
    /// How far back the caller's session can reach.
    pub(crate) session_lifetime: Duration,
}

impl ChangeRecord {
    /// A record that belongs to no call yet. The commit fills in its time and files.
    pub(crate) fn new(workspace: Option<&Path>) -> Self {
        Self {
            id: new_id(),
            time: Timestamp::now(),
            tool: String::new(),
            plugin: String::new(),
            caller: String::new(),
            workspace: workspace.map(Into::into),
            files: Vec::new(),
            file_count: 0,
            question: None,
            undoes: None,
            undone_by: None,
            session_lifetime: Duration::ZERO,
        }
    }

    /// What changed, in a few words.
    pub fn describe(&self) -> String {
        let mut phrases: Vec<_> = self
            .files
            .iter()
            .take(ANNOUNCED_PATHS)
            .map(ToString::to_string)
            .collect();
        if self.file_count > phrases.len() {
            phrases.push(format!("and {} more", self.file_count - phrases.len()));
        }

        if phrases.is_empty() {
            "nothing was left to change".into()
        } else {
            phrases.join(", ")
        }
    }

    /// Every path of the record's change set, as the audit log spells them.
    pub(crate) fn paths(&self, changes: &ChangeSet) -> Vec<String> {
        let workspace = self.workspace.as_deref();
        changes
            .changes()
            .iter()
            .map(|change| logged_path(&change.path, workspace))
            .collect()
    }

    /// Tells the caller that the change has landed, and how to undo it.
    pub(crate) fn announce(&self, outcome: &mut Outcome) {
        outcome.change = Some(self.id.clone());
        outcome.notes.push(format!(
            "Committed: {}. `toolpen undo {}` takes it back.",
            self.describe(),
            self.id
        ));
    }
}
