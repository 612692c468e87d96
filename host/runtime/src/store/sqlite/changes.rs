//! The journal of commits, and the undo history.

use std::path::Path;

use rusqlite::{Params, params};
use toolpen_files::ChangeSet;

use super::SqliteTransaction;
use super::columns::{Json, change_set, change_set_bytes, json, workspace_key};
use crate::store::database::ChangeRows;
use crate::types::change::ChangeRecord;
use crate::types::error::Error;
use crate::types::limits::Limits;

impl ChangeRows for SqliteTransaction<'_> {
    fn begin_change(&self, record: &ChangeRecord, changes: &ChangeSet) -> Result<(), Error> {
        let bytes = change_set_bytes(changes);
        let workspace = workspace_key(record.workspace.as_deref());

        self.execute(
            "INSERT INTO changes VALUES (
                 ?1, 0, ?2, ?3, NULL, (SELECT coalesce(max(total_size), 0) FROM changes) + ?4 + length(?5), ?5
             )",
            params![record.id, record.time.as_millisecond(), workspace, bytes.len() as i64, Json(record)],
        )?;
        self.execute(
            "INSERT INTO change_sets VALUES (?, ?)",
            params![record.id, bytes],
        )
    }

    fn finish_change(&self, record: &ChangeRecord, limits: &Limits) -> Result<(), Error> {
        self.execute(
            "UPDATE changes SET committed = 1 WHERE id = ?",
            [&record.id],
        )?;

        let lifetime = i64::try_from(limits.history_lifetime.as_millis()).unwrap_or(i64::MAX);
        let oldest = record.time.as_millisecond().saturating_sub(lifetime);
        self.execute("DELETE FROM changes WHERE time < ?", [oldest])?;

        // A change goes when it starts before the last `capacity` bytes. The first bound lets the
        // index find those.
        let capacity = i64::try_from(limits.history.as_u64()).unwrap_or(i64::MAX);
        self.execute(
            "DELETE FROM changes WHERE id != ?1 AND total_size <= (
                 SELECT min(total_size) FROM changes
                 WHERE total_size >= (SELECT max(total_size) FROM changes) - ?2
             ) AND total_size - length(record) - (SELECT length(changes) FROM change_sets WHERE id = changes.id)
                 < (SELECT max(total_size) FROM changes) - ?2",
            params![record.id, capacity],
        )
    }

    fn set_undone_by(&self, id: &str, undo: Option<&str>) -> Result<(), Error> {
        self.execute(
            "UPDATE changes SET undone_by = ? WHERE id = ?",
            params![undo, id],
        )
    }

    fn remove_change(&self, id: &str) -> Result<(), Error> {
        self.execute("DELETE FROM changes WHERE id = ?", [id])
    }

    fn unfinished_changes(&self) -> Result<Vec<ChangeRecord>, Error> {
        self.records("committed = 0", [])
    }

    fn change(&self, id: &str) -> Result<Option<ChangeRecord>, Error> {
        Ok(self.records("committed = 1 AND id = ?", [id])?.pop())
    }

    fn changes_in(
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

    fn last_undoable(&self, workspace: Option<&Path>) -> Result<Option<ChangeRecord>, Error> {
        let condition =
            "committed = 1 AND workspace = ? AND undone_by IS NULL AND record ->> 'undoes' IS NULL
                         ORDER BY rowid DESC LIMIT 1";
        Ok(self.records(condition, [workspace_key(workspace)])?.pop())
    }

    fn change_set(&self, id: &str) -> Result<Option<ChangeSet>, Error> {
        self.query_one(
            "SELECT changes FROM change_sets WHERE id = ?",
            [id],
            |row| change_set(row, 0),
        )
    }
}

impl SqliteTransaction<'_> {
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
