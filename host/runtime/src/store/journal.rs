//! Committing a change set so that all of it lands or none does, whatever fails or is killed.
//!
//! The old contents and the intent are stored durably before the first file is touched. A commit
//! counts once the store says that it has finished. Until then, whoever next holds the lock rolls
//! it back.

use std::sync::Arc;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;
use toolpen_files::{ChangeSet, CommitError};

use super::audit::AuditLog;
use super::{CommitLock, StateChanges, Store, Transaction, refuse_if};
use crate::types::audit::{AuditEntry, Event, relative_path};
use crate::types::change::ChangeRecord;
use crate::types::error::{CommitFailure, Error};
use crate::types::limits::Limits;

/// How many paths a record in the history lists.
const RECORDED_FILES: usize = 100;

/// Files and state that are to land together.
pub(crate) struct Commit {
    pub record: ChangeRecord,
    pub changes: ChangeSet,
    pub state: Option<StateChanges>,
    /// Who allowed the commit, for the audit log.
    pub by: String,
    /// Whether the change joins the undo history, and is logged as a change of a person's files.
    pub is_undoable: bool,
    pub limits: Arc<Limits>,
}

/// A commit whose files are all in place.
pub(crate) struct Committed<'a> {
    pub record: &'a ChangeRecord,
    pub changes: &'a ChangeSet,
}

impl Store {
    /// Lands `commit`, and runs `finish` in the transaction that makes it count. So what `finish`
    /// stores is kept exactly when the files are.
    ///
    /// If the future is dropped before that transaction begins, the files are rolled back.
    pub async fn commit<T: Send + 'static>(
        &self,
        lock: CommitLock,
        mut commit: Commit,
        finish: impl FnOnce(&dyn Transaction, &AuditLog, Committed<'_>) -> Result<T, Error>
        + Send
        + 'static,
    ) -> Result<T, Error> {
        self.run_blocking(move |store, cancelled| {
            let _lock = lock;
            let landed = store.land(&mut commit, cancelled, finish);

            if landed.is_err() {
                // The first fault is the one to report.
                let _ = store.audit().append(&commit.entry(Event::NotCommitted));
            }
            landed
        })
        .await
    }

    /// Rolls back any commit that a crash interrupted. This blocks, so it is for a host's start.
    pub fn recover(&self) -> Result<(), Error> {
        if !self.exists()
            || self
                .read_blocking(|transaction| transaction.unfinished_changes())?
                .is_empty()
        {
            return Ok(());
        }

        // A commit that is only in progress holds the lock until it has finished.
        let _lock = self.0.locks.lock_commits_blocking()?;
        self.roll_back_unfinished()
    }

    fn land<T>(
        &self,
        commit: &mut Commit,
        cancelled: &CancellationToken,
        finish: impl FnOnce(&dyn Transaction, &AuditLog, Committed<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.roll_back_unfinished()?;
        self.begin(commit)?;

        let landed = self.apply_and_finish(commit, cancelled, finish);
        if landed.is_err() {
            self.roll_back_unfinished()?;
        }
        landed
    }

    /// Checks that the commit still fits the disk and the state, and saves all that it takes to
    /// roll it back.
    fn begin(&self, commit: &mut Commit) -> Result<(), Error> {
        // Committing the state checks this too, but only once there are files to roll back.
        if let Some(state) = &commit.state {
            self.read_blocking(|transaction| state.check(transaction))?;
        }

        commit.changes.settle_directories();
        commit
            .changes
            .check()
            .map_err(|error| commit.failure(error))?;
        commit
            .changes
            .keep_attributes()
            .map_err(|error| commit.failure(error))?;

        let record = &mut commit.record;
        record.time = Timestamp::now();
        record.files = commit.changes.summary(record.workspace.as_deref());
        record.file_count = record.files.len();
        record.files.truncate(RECORDED_FILES);

        let event = if record.undoes.is_some() {
            Event::Undo
        } else {
            Event::Commit
        };
        let begun = self.write_blocking(|transaction| {
            transaction.begin_change(&commit.record, &commit.changes)?;
            if commit.is_undoable {
                let written = commit.record.paths(&commit.changes);
                self.audit().append(&AuditEntry {
                    written,
                    ..commit.entry(event)
                })?;
            }
            Ok(())
        });

        begun.map_err(|fault| CommitFailure::NotJournaled(fault.into()).into())
    }

    fn apply_and_finish<T>(
        &self,
        commit: &Commit,
        cancelled: &CancellationToken,
        finish: impl FnOnce(&dyn Transaction, &AuditLog, Committed<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Commit {
            record,
            changes,
            limits,
            ..
        } = commit;

        refuse_if(cancelled)?;
        changes
            .apply(&record.id)
            .map_err(|error| commit.failure(error))?;

        let finished = self.write_blocking(|transaction| {
            refuse_if(cancelled)?;

            if commit.is_undoable {
                mark_undone(transaction, record)?;
                transaction.finish_change(record, limits)?;
            } else {
                transaction.remove_change(&record.id)?;
            }

            if let Some(state) = &commit.state {
                state.commit(transaction, limits.state)?;
            }
            finish(transaction, self.audit(), Committed { record, changes })
        });

        finished.map_err(|error| match error {
            Error::NotCommitted(_) => error,
            fault => CommitFailure::NotRecorded(fault.into()).into(),
        })
    }

    fn roll_back_unfinished(&self) -> Result<(), Error> {
        for record in self.read_blocking(|transaction| transaction.unfinished_changes())? {
            let changes = self
                .read_blocking(|transaction| transaction.change_set(&record.id))?
                .unwrap_or_default();
            changes
                .roll_back(&record.id)
                .map_err(|cause| Error::NotRolledBack {
                    change: record.id.clone(),
                    cause,
                })?;
            self.write_blocking(|transaction| transaction.remove_change(&record.id))?;

            // The files are right again, and a log that is out of space must not keep anyone from
            // them.
            let written = record.paths(&changes);
            let _ = self.audit().append(&AuditEntry {
                written,
                ..entry(Event::RollBack, &record)
            });
        }

        Ok(())
    }
}

impl Commit {
    fn entry(&self, event: Event) -> AuditEntry {
        AuditEntry {
            by: vec![self.by.clone()],
            ..entry(event, &self.record)
        }
    }

    fn failure(&self, error: CommitError) -> CommitFailure {
        let CommitError::Conflict { path } = error else {
            return CommitFailure::Files(error);
        };
        let path = relative_path(&path, self.record.workspace.as_deref()).to_owned();

        if self.record.undoes.is_some() {
            CommitFailure::UndoConflict(path)
        } else {
            CommitFailure::Conflict(path)
        }
    }
}

/// Undoing an undo puts its change back in effect, and so on by turns, down to the change that a
/// tool made.
fn mark_undone(transaction: &dyn Transaction, record: &ChangeRecord) -> Result<(), Error> {
    let mut undo = record.id.clone();
    let mut target = record.undoes.clone();
    let mut is_undo_in_effect = true;

    while let Some(id) = target {
        transaction.set_undone_by(&id, is_undo_in_effect.then_some(&undo))?;
        target = transaction.change(&id)?.and_then(|change| change.undoes);
        undo = id;
        is_undo_in_effect = !is_undo_in_effect;
    }

    Ok(())
}

fn entry(event: Event, record: &ChangeRecord) -> AuditEntry {
    AuditEntry {
        tool: record.tool.clone(),
        plugin: record.plugin.clone(),
        caller: record.caller.clone(),
        workspace: record
            .workspace
            .as_ref()
            .map(|path| path.display().to_string()),
        question: record.question.clone(),
        change: Some(record.id.clone()),
        ..AuditEntry::new(event)
    }
}
