//! Committing a change set so that all of it lands or none does, whatever fails or is killed.
//!
//! The old contents and the intent are stored durably before the first file is touched. A commit
//! counts once the store says that it has finished. Until then, whoever next holds the lock takes it back.

use std::fs::File;
use std::path::Path;

use jiff::Timestamp;
use toolpen_files::{ChangeSet, CommitError};

use super::ChangeRecord;
use crate::audit::{AuditEntry, Event};
use crate::blocking::blocking;
use crate::config::home::create_private;
use crate::host::Shared;
use crate::state::StateChanges;
use crate::store::Transaction;
use crate::types::error::{Error, IoContext};

const RECORDED_FILES: usize = 100;

/// While this exists, nobody else commits.
pub(crate) struct CommitLock {
    _file: File,
}

impl Shared {
    /// Commits `changes` and `state`, fills in `record`, and returns the paths that changed, as the log spells them.
    /// What `finish` stores is kept exactly when the commit is.
    ///
    /// This does not yield, so a call cannot be cancelled halfway through it.
    pub(crate) fn commit(
        &self,
        _lock: &CommitLock,
        record: &mut ChangeRecord,
        mut changes: ChangeSet,
        state: Option<StateChanges>,
        by: &str,
        finish: impl FnOnce(&Transaction<'_>, &ChangeRecord, &ChangeSet) -> Result<(), Error>,
    ) -> Result<Vec<String>, Error> {
        let committed: Result<_, Error> = blocking(|| {
            self.roll_back_unfinished()?;
            // Committing the state checks this too, but only once there are files to take back.
            state
                .iter()
                .try_for_each(|state| self.store.read(|store| state.check(store)))?;
            let written = self.begin(record, &mut changes, by)?;

            let landed = changes
                .apply(&record.id)
                .map_err(|error| self.explain(error, record))
                .and_then(|()| {
                    let finished = self.store.write(|store| {
                        store.finish_change(record, &self.config.limits)?;
                        state
                            .iter()
                            .try_for_each(|state| state.commit(store, &self.config.limits))?;
                        finish(store, record, &changes)
                    });
                    finished.map_err(|error| match error {
                        Error::NotCommitted(_) => error,
                        fault => {
                            Error::NotCommitted(format!("the commit cannot be recorded: {fault}"))
                        }
                    })
                });
            landed
                .or_else(|error| self.roll_back_unfinished().and(Err(error)))
                .map(|()| written)
        });
        if committed.is_err() {
            // The first fault is the one to report.
            let _ = self.audit.append(&AuditEntry {
                by: vec![by.to_owned()],
                ..entry(Event::NotCommitted, record)
            });
        }
        committed
    }

    /// Checks that `changes` still fit the disk, and saves and logs all that it takes to undo them.
    fn begin(
        &self,
        record: &mut ChangeRecord,
        changes: &mut ChangeSet,
        by: &str,
    ) -> Result<Vec<String>, Error> {
        changes.settle_directories();
        changes
            .check()
            .and_then(|()| changes.keep_attributes())
            .map_err(|error| self.explain(error, record))?;
        record.time = Timestamp::now();
        record.files = changes.summary(record.workspace.as_deref());
        record.file_count = record.files.len();
        record.files.truncate(RECORDED_FILES);

        let event = if record.undoes.is_some() {
            Event::Undo
        } else {
            Event::Commit
        };
        let logged = AuditEntry {
            by: vec![by.to_owned()],
            written: record.paths(changes),
            ..entry(event, record)
        };
        let begun = self.store.write(|store| {
            store.begin_change(record, changes)?;
            self.audit.append(&logged)
        });
        begun.map_err(|error| {
            Error::NotCommitted(format!("the means to undo it cannot be saved: {error}"))
        })?;
        Ok(logged.written)
    }

    /// Takes back any commit that a crash interrupted.
    pub(crate) fn recover(&self) -> Result<(), Error> {
        if self.store.exists()
            && !self
                .store
                .read(|store| store.unfinished_changes())?
                .is_empty()
        {
            // A commit that is merely in progress holds the lock until it has finished.
            let _lock = self.lock()?;
            self.roll_back_unfinished()?;
        }
        Ok(())
    }

    fn roll_back_unfinished(&self) -> Result<(), Error> {
        for record in self.store.read(|store| store.unfinished_changes())? {
            let changes = self
                .store
                .read(|store| store.change_set(&record.id))?
                .unwrap_or_default();
            changes.roll_back(&record.id).map_err(|error| {
                Error::Invalid(format!(
                    "the change {} was interrupted, and cannot be taken back: {error}. Its old contents are safe in the store. \
                     Put that right, and the next start will finish",
                    record.id
                ))
            })?;
            self.store.write(|store| store.remove_change(&record.id))?;
            // The files are right again, which a log that is out of space must not keep anyone from.
            let _ = self.audit.append(&AuditEntry {
                written: record.paths(&changes),
                ..entry(Event::RollBack, &record)
            });
        }
        Ok(())
    }

    /// Locks out the commits of every thread and process that shares this home.
    pub(crate) fn lock(&self) -> Result<CommitLock, Error> {
        create_private(&self.home.data)?;
        let path = self.home.data.join("commit.lock");
        File::create(&path)
            .and_then(|file| blocking(|| file.lock()).map(|()| CommitLock { _file: file }))
            .cannot("lock", &path)
    }

    fn explain(&self, error: CommitError, record: &ChangeRecord) -> Error {
        match error {
            CommitError::Conflict { path } if record.undoes.is_some() => {
                Error::NotCommitted(format!(
                    "{} has changed since, and undoing would overwrite that. Undo the later changes first",
                    self.shorten(&path).display()
                ))
            }
            CommitError::Conflict { path } => self.conflict(&path),
            other => Error::NotCommitted(other.to_string()),
        }
    }

    pub(crate) fn conflict(&self, path: &Path) -> Error {
        let path = self.shorten(path).display();
        Error::NotCommitted(format!(
            "{path} changed after the call saw it. Read it again, and make the call again"
        ))
    }

    fn shorten<'a>(&self, path: &'a Path) -> &'a Path {
        self.places
            .workspace
            .as_ref()
            .and_then(|workspace| path.strip_prefix(workspace).ok())
            .unwrap_or(path)
    }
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
