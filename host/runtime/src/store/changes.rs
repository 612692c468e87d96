//! The journal of commits, and the undo history.

use std::path::Path;

use rusqlite::{Params, Row, params};
use toolpen_files::{ChangeSet, FormatError};

use super::grants::workspace_key;
use super::{Json, Transaction, json};
use crate::changes::ChangeRecord;
use crate::store::checksum;
use crate::types::error::Error;
use crate::types::limits::Limits;

/// SQLite does not notice damage inside a value, and these bytes are written over a person's files.
pub(super) fn with_checksum(mut changes: Vec<u8>) -> Vec<u8> {
    let checksum = checksum::of(&changes);
    changes.reserve_exact(checksum.len());
    changes.extend(checksum);
    changes
}

pub(super) fn change_set(row: &Row<'_>, column: usize) -> rusqlite::Result<ChangeSet> {
    let bytes = checksum::verified(row.get_ref(column)?.as_blob()?);
    let decoded = bytes
        .ok_or(FormatError::Damaged("its checksum is wrong"))
        .and_then(ChangeSet::from_bytes);
    Ok(decoded.map_err(rusqlite::types::FromSqlError::other)?)
}

impl Transaction<'_> {
    pub fn begin_change(&self, record: &ChangeRecord, changes: &ChangeSet) -> Result<(), Error> {
        let changes = with_checksum(changes.to_bytes());
        let (time, workspace) = (
            record.time.as_millisecond(),
            workspace_key(record.workspace.as_deref()),
        );
        self.execute(
            "INSERT INTO changes
             VALUES (?1, 0, ?2, ?3, NULL, (SELECT coalesce(max(total_size), 0) FROM changes) + ?4 + length(?5), ?5)",
            params![record.id, time, workspace, changes.len() as i64, Json(record)],
        )?;
        self.execute(
            "INSERT INTO change_sets VALUES (?, ?)",
            params![record.id, changes],
        )
        .map(drop)
    }

    /// Marks a change as committed, and drops the oldest ones past the limits.
    pub fn finish_change(&self, record: &ChangeRecord, limits: &Limits) -> Result<(), Error> {
        self.execute(
            "UPDATE changes SET committed = 1 WHERE id = ?",
            [&record.id],
        )?;
        self.mark_undone(record)?;
        let lifetime = i64::try_from(limits.history_lifetime.as_millis()).unwrap_or(i64::MAX);
        let capacity = i64::try_from(limits.history.as_u64()).unwrap_or(i64::MAX);
        self.execute(
            "DELETE FROM changes WHERE time < ?",
            [record.time.as_millisecond().saturating_sub(lifetime)],
        )?;
        // A change goes when it starts before the last `capacity` bytes. The first bound lets the index find those.
        self.execute(
            "DELETE FROM changes WHERE id != ?1 AND total_size <= (
                 SELECT min(total_size) FROM changes WHERE total_size >= (SELECT max(total_size) FROM changes) - ?2
             ) AND total_size - length(record) - (SELECT length(changes) FROM change_sets WHERE id = changes.id)
                 < (SELECT max(total_size) FROM changes) - ?2",
            params![record.id, capacity],
        )
        .map(drop)
    }

    /// Undoing an undo puts its change back in effect, and so on by turns, down to the change that a tool made.
    fn mark_undone(&self, record: &ChangeRecord) -> Result<(), Error> {
        let (mut undo, mut target, mut in_effect) =
            (record.id.clone(), record.undoes.clone(), true);
        while let Some(id) = target {
            self.execute(
                "UPDATE changes SET undone_by = ? WHERE id = ?",
                params![in_effect.then_some(undo), id],
            )?;
            target = self.change(&id)?.and_then(|change| change.undoes);
            (undo, in_effect) = (id, !in_effect);
        }
        Ok(())
    }

    pub fn remove_change(&self, id: &str) -> Result<(), Error> {
        self.execute("DELETE FROM changes WHERE id = ?", [id])
            .map(drop)
    }

    pub fn unfinished_changes(&self) -> Result<Vec<ChangeRecord>, Error> {
        self.records("committed = 0", [])
    }

    pub fn change(&self, id: &str) -> Result<Option<ChangeRecord>, Error> {
        Ok(self.records("committed = 1 AND id = ?", [id])?.pop())
    }

    pub fn changes_in(
        &self,
        workspace: Option<&Path>,
        limit: usize,
    ) -> Result<Vec<ChangeRecord>, Error> {
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        self.records(
            "committed = 1 AND workspace = ? ORDER BY rowid DESC LIMIT ?",
            params![workspace_key(workspace), limit],
        )
    }

    pub fn last_undoable(&self, workspace: Option<&Path>) -> Result<Option<ChangeRecord>, Error> {
        let condition =
            "committed = 1 AND workspace = ? AND undone_by IS NULL AND record ->> 'undoes' IS NULL
                         ORDER BY rowid DESC LIMIT 1";
        Ok(self.records(condition, [workspace_key(workspace)])?.pop())
    }

    pub fn change_set(&self, id: &str) -> Result<Option<ChangeSet>, Error> {
        Ok(self
            .query(
                "SELECT changes FROM change_sets WHERE id = ?",
                [id],
                |row| change_set(row, 0),
            )?
            .pop())
    }

    fn records(&self, condition: &str, params: impl Params) -> Result<Vec<ChangeRecord>, Error> {
        let sql = format!("SELECT record, undone_by FROM changes WHERE {condition}");
        self.query(&sql, params, |row| {
            Ok(ChangeRecord {
                undone_by: row.get(1)?,
                ..json(row, 0)?
            })
        })
    }
}
