//! Plugins' key-value state.

use jiff::Timestamp;
use rusqlite::{Params, params};

use super::SqliteTransaction;
use super::columns::now;
use crate::store::database::StateRows;
use crate::store::state::{StateKey, StateOwner};
use crate::types::error::Error;

impl StateRows for SqliteTransaction<'_> {
    fn state(&self, owner: &StateOwner, key: &StateKey) -> Result<Option<String>, Error> {
        let sql =
            "SELECT value FROM state WHERE plugin = ? AND session = ? AND key = ? AND expires > ?";
        self.query_one(
            sql,
            params![owner.plugin, session(owner, key), key.name, now()],
            |row| row.get(0),
        )
    }

    fn state_keys(&self, owner: &StateOwner, prefix: &StateKey) -> Result<Vec<String>, Error> {
        // No UTF-8 text has the byte 0xFF, so that bound is past every key that has the prefix.
        let sql = "SELECT key FROM state
                   WHERE plugin = ?1 AND session = ?2 AND key >= ?3 AND key < ?3 || x'FF' AND expires > ?4";
        self.query(
            sql,
            params![owner.plugin, session(owner, prefix), prefix.name, now()],
            |row| row.get(0),
        )
    }

    fn state_size(&self, plugin: &str) -> Result<u64, Error> {
        let sql = "SELECT size - (
                       SELECT coalesce(sum(size), 0) FROM state INDEXED BY state_of_sessions
                       WHERE session != '' AND expires <= ?2 AND plugin = ?1
                   ) FROM state_sizes WHERE plugin = ?1";
        self.size(sql, params![plugin, now()])
    }

    fn key_size(&self, owner: &StateOwner, key: &StateKey) -> Result<u64, Error> {
        let sql =
            "SELECT size FROM state WHERE plugin = ? AND session = ? AND key = ? AND expires > ?";
        self.size(
            sql,
            params![owner.plugin, session(owner, key), key.name, now()],
        )
    }

    fn write_state(
        &self,
        owner: &StateOwner,
        entries: &[(StateKey, Option<String>)],
        session_end: Timestamp,
    ) -> Result<(), Error> {
        self.execute(
            "DELETE FROM state WHERE session != '' AND expires <= ?",
            [now()],
        )?;

        for (key, value) in entries {
            let session = session(owner, key);
            let sql = "DELETE FROM state WHERE plugin = ? AND session = ? AND key = ?";
            self.execute(sql, [&owner.plugin, session, &key.name])?;

            let Some(value) = value else { continue };
            let expires = if key.durable {
                Timestamp::MAX
            } else {
                session_end
            };
            let size = key.size_with(Some(value)) as i64;
            self.execute(
                "INSERT INTO state VALUES (?, ?, ?, ?, ?, ?)",
                params![
                    owner.plugin,
                    session,
                    key.name,
                    expires.as_millisecond(),
                    size,
                    value
                ],
            )?;
        }

        Ok(())
    }

    fn delete_state(&self, plugin: &str) -> Result<(), Error> {
        self.execute("DELETE FROM state WHERE plugin = ?", [plugin])
    }
}

impl SqliteTransaction<'_> {
    fn size(&self, sql: &str, params: impl Params) -> Result<u64, Error> {
        let size = self.query_one(sql, params, |row| row.get::<_, i64>(0))?;
        Ok(size.unwrap_or(0).unsigned_abs())
    }
}

/// The `session` column of a key, which is empty for a durable one.
fn session<'a>(owner: &'a StateOwner, key: &StateKey) -> &'a str {
    if key.durable { "" } else { &owner.session }
}
