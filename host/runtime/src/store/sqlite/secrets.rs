//! What stored secrets are bound to, and where their values are.

use std::collections::BTreeMap;

use rusqlite::Row;

use super::SqliteTransaction;
use crate::store::database::SecretRows;
use crate::store::rows::SecretRow;
use crate::types::error::Error;

impl SecretRows for SqliteTransaction<'_> {
    fn secret(&self, name: &str) -> Result<Option<SecretRow>, Error> {
        self.query_one(
            "SELECT binding, slot FROM secrets WHERE name = ?",
            [name],
            secret_row,
        )
    }

    fn all_secrets(&self) -> Result<BTreeMap<String, SecretRow>, Error> {
        let sql = "SELECT binding, slot, name FROM secrets";
        let rows = self.query(sql, [], |row| Ok((row.get(2)?, secret_row(row)?)))?;

        Ok(rows.into_iter().collect())
    }

    fn set_secret(&self, name: &str, secret: &SecretRow) -> Result<(), Error> {
        let sql = "INSERT OR REPLACE INTO secrets (name, binding, slot) VALUES (?, ?, ?)";
        self.execute(sql, [name, &secret.binding, &secret.slot])
    }

    fn remove_secret(&self, name: &str) -> Result<(), Error> {
        self.execute("DELETE FROM secrets WHERE name = ?", [name])
    }
}

fn secret_row(row: &Row<'_>) -> rusqlite::Result<SecretRow> {
    Ok(SecretRow {
        binding: row.get(0)?,
        slot: row.get(1)?,
    })
}
