//! Committed changes: their history, and undoing them.

mod journal;

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use toolpen_files::{ChangeSet, Summary};

pub(crate) use self::journal::CommitLock;
use crate::audit::logged_path;
use crate::call::Outcome;
use crate::host::Host;
use crate::types::error::Error;
use crate::types::text::new_id;

/// How many paths a result names.
const ANNOUNCED: usize = 10;

/// A change set in the history.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct ChangeRecord {
    /// What `toolpen undo` takes.
    pub id: String,
    /// When it was committed.
    pub time: Timestamp,
    /// The tool that staged it.
    pub tool: String,
    /// The tool's plugin.
    pub plugin: String,
    /// The session that called the tool.
    pub caller: String,
    /// The call's workspace.
    pub workspace: Option<PathBuf>,
    /// The first 100 changed paths.
    pub files: Vec<Summary>,
    /// How many there are in all.
    pub file_count: usize,
    /// The question that a person approved it by, if one was asked.
    pub question: Option<String>,
    /// The change that this one took back.
    pub undoes: Option<String>,
    /// The change that took this one back.
    pub undone_by: Option<String>,
    /// How far back its caller's session can reach.
    pub(crate) session_lifetime: Duration,
}

impl ChangeRecord {
    pub(crate) fn new(
        tool: &str,
        plugin: &str,
        caller: &str,
        session_lifetime: Duration,
        workspace: Option<&Path>,
    ) -> Self {
        Self {
            id: new_id(),
            time: Timestamp::now(),
            tool: tool.to_owned(),
            plugin: plugin.to_owned(),
            caller: caller.to_owned(),
            workspace: workspace.map(Into::into),
            files: Vec::new(),
            file_count: 0,
            question: None,
            undoes: None,
            undone_by: None,
            session_lifetime,
        }
    }

    /// What it changed, in a few words.
    pub fn describe(&self) -> String {
        let mut words: Vec<_> = self
            .files
            .iter()
            .take(ANNOUNCED)
            .map(ToString::to_string)
            .collect();
        if self.file_count > words.len() {
            words.push(format!("and {} more", self.file_count - words.len()));
        }
        if words.is_empty() {
            "nothing was left to change".into()
        } else {
            words.join(", ")
        }
    }

    /// Every path of its change set, as the audit log spells them.
    pub(crate) fn paths(&self, changes: &ChangeSet) -> Vec<String> {
        changes
            .changes()
            .iter()
            .map(|change| logged_path(&change.path, self.workspace.as_deref()))
            .collect()
    }

    pub(crate) fn announce(&self, outcome: &mut Outcome) {
        outcome.change = Some(self.id.clone());
        outcome.notes.push(format!(
            "Committed: {}. `toolpen undo {}` takes it back.",
            self.describe(),
            self.id
        ));
    }

    fn is_undoable(&self) -> bool {
        self.undoes.is_none() && self.undone_by.is_none()
    }
}

impl Host {
    /// The newest `limit` changes that were made in this workspace, newest first.
    pub fn changes(&self, limit: usize) -> Result<Vec<ChangeRecord>, Error> {
        self.shared
            .store
            .read(|store| store.changes_in(self.workspace(), limit))
    }

    /// The change with this id, in any workspace.
    pub fn change(&self, id: &str) -> Result<ChangeRecord, Error> {
        self.shared
            .store
            .read(|store| store.change(id))?
            .ok_or_else(|| unknown(id))
    }

    /// The whole of a committed change, or of the one that a question is about, and the workspace that it belongs to.
    pub fn diff(&self, id: &str) -> Result<(ChangeSet, Option<PathBuf>), Error> {
        self.shared.store.read(|store| {
            let found = match store.waiting_question(id, Timestamp::now())? {
                Some((question, _)) => store
                    .proposal(id)?
                    .map(|(_, changes)| (changes, question.workspace)),
                None => store
                    .change_set(id)?
                    .zip(store.change(id)?.map(|record| record.workspace)),
            };
            found.ok_or_else(|| unknown(id))
        })
    }

    /// The newest change in this workspace that has not been undone.
    pub fn last_change(&self) -> Result<ChangeRecord, Error> {
        let last = self
            .shared
            .store
            .read(|store| store.last_undoable(self.workspace()))?;
        last.ok_or_else(|| Error::Invalid("there is nothing to undo in this workspace".into()))
    }

    /// The changes still in effect that the session of `change` made in its workspace, newest first.
    pub fn session_changes(&self, change: &ChangeRecord) -> Result<Vec<ChangeRecord>, Error> {
        let mut changes = self
            .shared
            .store
            .read(|store| store.changes_in(change.workspace.as_deref(), usize::MAX))?;
        changes.retain(|other| {
            let apart = other.time.duration_since(change.time).unsigned_abs();
            other.is_undoable() && other.caller == change.caller && apart <= change.session_lifetime
        });
        Ok(changes)
    }

    /// Takes a change back, by committing its inverse, and returns that. `by` says who asked, for the audit log.
    ///
    /// If any of its files has changed since, this fails with [`Error::NotCommitted`].
    pub fn undo(&self, id: &str, by: &str) -> Result<ChangeRecord, Error> {
        let change = self.change(id)?;
        if let Some(undo) = change.undone_by {
            return Err(Error::Invalid(format!(
                "{id} is undone already. `toolpen undo {undo}` brings it back"
            )));
        }
        let mut undo = ChangeRecord {
            id: new_id(),
            question: None,
            undoes: Some(id.to_owned()),
            ..change
        };
        self.shared.commit(
            &self.shared.lock()?,
            &mut undo,
            self.diff(id)?.0.inverse(),
            None,
            by,
            |_, _, _| Ok(()),
        )?;
        Ok(undo)
    }
}

fn unknown(id: &str) -> Error {
    Error::Invalid(format!(
        "there is no change `{id}`. `toolpen changes` lists those that are kept"
    ))
}
