//! The history of committed changes, and undoing them.

use std::path::PathBuf;

use toolpen_files::ChangeSet;

use super::Host;
use crate::store::Commit;
use crate::types::change::ChangeRecord;
use crate::types::error::Error;
use crate::types::text::new_id;

impl Host {
    /// The newest `limit` changes that were made in this workspace, newest first.
    pub async fn changes(&self, limit: usize) -> Result<Vec<ChangeRecord>, Error> {
        self.changes_in(self.workspace().map(Into::into), limit)
            .await
    }

    /// The change with this id, in any workspace.
    pub async fn change(&self, id: &str) -> Result<ChangeRecord, Error> {
        let id = id.to_owned();
        self.store
            .read(move |transaction| transaction.change(&id)?.ok_or(Error::UnknownChange(id)))
            .await
    }

    /// The whole of a committed change, or of the one that a question is about, and the workspace
    /// that it belongs to.
    pub async fn diff(&self, id: &str) -> Result<(ChangeSet, Option<PathBuf>), Error> {
        let id = id.to_owned();

        let read = self.store.read(move |transaction| {
            let found = match transaction.waiting_question(&id)? {
                Some((question, _)) => transaction
                    .proposed_changes(&id)?
                    .map(|proposed| (proposed.changes, question.workspace)),
                None => transaction
                    .change_set(&id)?
                    .zip(transaction.change(&id)?.map(|record| record.workspace)),
            };
            found.ok_or(Error::UnknownChange(id))
        });
        read.await
    }

    /// The newest change in this workspace that has not been undone.
    pub async fn last_change(&self) -> Result<ChangeRecord, Error> {
        let workspace = self.workspace().map(PathBuf::from);
        let last = self
            .store
            .read(move |transaction| transaction.last_undoable(workspace.as_deref()))
            .await?;

        last.ok_or(Error::NothingToUndo)
    }

    /// The changes still in effect that the session of `change` made in its workspace, newest
    /// first.
    pub async fn session_changes(&self, change: &ChangeRecord) -> Result<Vec<ChangeRecord>, Error> {
        let mut changes = self
            .changes_in(change.workspace.clone(), usize::MAX)
            .await?;

        changes.retain(|other| {
            let is_in_effect = other.undoes.is_none() && other.undone_by.is_none();
            let apart = other.time.duration_since(change.time).unsigned_abs();
            is_in_effect && other.caller == change.caller && apart <= change.session_lifetime
        });
        Ok(changes)
    }

    /// Takes a change back by committing its inverse, and returns that. `by` says who asked, for
    /// the audit log.
    ///
    /// If any of the change's files has changed since, this fails with [`Error::NotCommitted`].
    pub async fn undo(&self, id: &str, by: &str) -> Result<ChangeRecord, Error> {
        let limits = self.settings().await.config().limits.clone();
        let lock = self.store.lock_commits().await?;

        let change = self.change(id).await?;
        if let Some(undo) = change.undone_by {
            return Err(Error::AlreadyUndone {
                change: change.id,
                undo,
            });
        }

        let (changes, _) = self.diff(id).await?;
        let commit = Commit {
            record: ChangeRecord {
                id: new_id(),
                question: None,
                undoes: Some(id.to_owned()),
                ..change
            },
            changes: changes.inverse(),
            state: None,
            by: by.to_owned(),
            is_undoable: true,
            limits,
        };
        self.store
            .commit(lock, commit, |_, _, committed| Ok(committed.record.clone()))
            .await
    }

    async fn changes_in(
        &self,
        workspace: Option<PathBuf>,
        limit: usize,
    ) -> Result<Vec<ChangeRecord>, Error> {
        self.store
            .read(move |transaction| transaction.changes_in(workspace.as_deref(), limit))
            .await
    }
}
