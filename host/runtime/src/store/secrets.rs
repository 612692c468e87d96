//! What stored secrets are bound to, and where their values are.

use std::collections::BTreeMap;

use rusqlite::{Row, params};

use super::{Json, Transaction, json};
use crate::services::secrets::StoredSecret;
use crate::types::error::Error;

impl Transaction<'_> {
    pub fn secret(&self, name: &str) -> Result<Option<StoredSecret>, Error> {
        Ok(self
            .query(
                "SELECT binding, slot FROM secrets WHERE name = ?",
                [name],
                stored,
            )?
            .pop())
    }

    pub fn all_secrets(&self) -> Result<BTreeMap<String, StoredSecret>, Error> {
        let rows = self.query("SELECT binding, slot, name FROM secrets", [], |row| {
            Ok((row.get(2)?, stored(row)?))
        })?;
        Ok(rows.into_iter().collect())
    }

    pub fn set_secret(&self, name: &str, secret: &StoredSecret) -> Result<(), Error> {
        let sql = "INSERT OR REPLACE INTO secrets (name, binding, slot) VALUES (?, ?, ?)";
        self.execute(
            sql,
            params![name, Json(&secret.binding), Json(&secret.slot)],
        )
        .map(drop)
    }

    pub fn remove_secret(&self, name: &str) -> Result<(), Error> {
        self.execute("DELETE FROM secrets WHERE name = ?", [name])
            .map(drop)
    }
}

fn stored(row: &Row<'_>) -> rusqlite::Result<StoredSecret> {
    Ok(StoredSecret {
        binding: json(row, 0)?,
        slot: json(row, 1)?,
    })
}
