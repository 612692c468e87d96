//! Plugins' key-value state.

use jiff::Timestamp;
use rusqlite::{Params, params};

use super::Transaction;
use crate::state::{KEY_COST, Key, Owner};
use crate::types::error::Error;

fn session<'a>(owner: &'a Owner, key: &Key) -> &'a str {
    if key.durable { "" } else { &owner.session }
}

impl Transaction<'_> {
    pub fn state(&self, owner: &Owner, key: &Key) -> Result<Option<String>, Error> {
        let sql =
            "SELECT value FROM state WHERE plugin = ? AND session = ? AND key = ? AND expires > ?";
        let now = Timestamp::now().as_millisecond();
        Ok(self
            .query(
                sql,
                params![owner.plugin, session(owner, key), key.name, now],
                |row| row.get(0),
            )?
            .pop())
    }

    pub fn state_keys(&self, owner: &Owner, prefix: &Key) -> Result<Vec<String>, Error> {
        // No UTF-8 text has the byte 0xFF, so this is past every key that has the prefix.
        let sql = "SELECT key FROM state
                   WHERE plugin = ?1 AND session = ?2 AND key >= ?3 AND key < ?3 || x'FF' AND expires > ?4";
        let now = Timestamp::now().as_millisecond();
        self.query(
            sql,
            params![owner.plugin, session(owner, prefix), prefix.name, now],
            |row| row.get(0),
        )
    }

    /// The bytes that a plugin has stored, in every scope, without those that have expired.
    pub fn state_size(&self, plugin: &str) -> Result<u64, Error> {
        let sql =
            "SELECT size - (SELECT coalesce(sum(size), 0) FROM state INDEXED BY state_of_sessions
                                  WHERE session != '' AND expires <= ?2 AND plugin = ?1)
                   FROM state_sizes WHERE plugin = ?1";
        self.bytes(sql, params![plugin, Timestamp::now().as_millisecond()])
    }

    /// What one key adds to that.
    pub fn key_size(&self, owner: &Owner, key: &Key) -> Result<u64, Error> {
        let sql =
            "SELECT size FROM state WHERE plugin = ? AND session = ? AND key = ? AND expires > ?";
        self.bytes(
            sql,
            params![
                owner.plugin,
                session(owner, key),
                key.name,
                Timestamp::now().as_millisecond()
            ],
        )
    }

    fn bytes(&self, sql: &str, params: impl Params) -> Result<u64, Error> {
        Ok(self
            .query(sql, params, |row| row.get::<_, i64>(0))?
            .pop()
            .unwrap_or(0)
            .unsigned_abs())
    }

    pub fn delete_state(&self, plugin: &str) -> Result<(), Error> {
        self.execute("DELETE FROM state WHERE plugin = ?", [plugin])
            .map(drop)
    }

    /// Stores each value, and removes each key that has none.
    pub fn write_state(
        &self,
        owner: &Owner,
        entries: &[(Key, Option<String>)],
        session_end: Timestamp,
    ) -> Result<(), Error> {
        self.execute(
            "DELETE FROM state WHERE session != '' AND expires <= ?",
            [Timestamp::now().as_millisecond()],
        )?;
        for (key, value) in entries {
            let (plugin, session, name) = (&owner.plugin, session(owner, key), &key.name);
            self.execute(
                "DELETE FROM state WHERE plugin = ? AND session = ? AND key = ?",
                [plugin, session, name],
            )?;
            let Some(value) = value else { continue };
            let expires = if key.durable {
                Timestamp::MAX
            } else {
                session_end
            }
            .as_millisecond();
            let size = (KEY_COST + name.len() + value.len()) as i64;
            self.execute(
                "INSERT INTO state VALUES (?, ?, ?, ?, ?, ?)",
                params![plugin, session, name, expires, size, value],
            )?;
        }
        Ok(())
    }
}
