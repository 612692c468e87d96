//! Stored grants, and the pins that tie grants to bytes.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use jiff::Timestamp;
use rusqlite::params;
use toolpen_policy::{Capability, Grant, Manifest, Source};

use super::SqliteTransaction;
use super::columns::{Json, json, now, workspace_key};
use crate::store::database::GrantRows;
use crate::store::rows::{GrantHolder, Pin, StoredGrant};
use crate::types::error::Error;
use crate::types::grant::HeldGrant;
use crate::types::text::new_id;

impl GrantRows for SqliteTransaction<'_> {
    fn pin(&self, name: &str) -> Result<Option<Pin>, Error> {
        let sql = "SELECT digest, manifest FROM pins WHERE name = ?";
        self.query_one(sql, [name], |row| {
            Ok(Pin {
                digest: row.get(0)?,
                manifest: json(row, 1)?,
            })
        })
    }

    fn set_pin(&self, name: &str, digest: &str, manifest: &Manifest) -> Result<(), Error> {
        self.execute(
            "INSERT OR REPLACE INTO pins VALUES (?, ?, ?)",
            params![name, digest, Json(manifest)],
        )
    }

    fn holds_anything(&self, plugin: &str) -> Result<bool, Error> {
        let sql = "SELECT 1 FROM grants WHERE plugin = ?1 AND expires > ?2
                   UNION ALL SELECT 1 FROM state WHERE plugin = ?1 AND expires > ?2 LIMIT 1";
        self.has_row(sql, params![plugin, now()])
    }

    fn grants(&self, holder: &GrantHolder<'_>, session: &str) -> Result<Vec<Grant>, Error> {
        self.query(
            "SELECT capability, source FROM grants
             WHERE plugin = ? AND digest = ? AND workspace = ? AND session IN ('', ?) AND expires > ?",
            params![holder.plugin, holder.digest, workspace_key(holder.workspace), session, now()],
            |row| Ok(Grant { capability: json(row, 0)?, source: json(row, 1)? }),
        )
    }

    fn all_grants(&self) -> Result<Vec<StoredGrant>, Error> {
        let sql = "SELECT id, digest, plugin, capability, source, nullif(workspace, x''), nullif(session, '')
                   FROM grants WHERE expires > ?";

        self.query(sql, [now()], |row| {
            let workspace: Option<Vec<u8>> = row.get(5)?;
            let grant = HeldGrant {
                plugin: row.get(2)?,
                capability: json(row, 3)?,
                source: json(row, 4)?,
                workspace: workspace.map(|bytes| OsString::from_vec(bytes).into()),
                session: row.get(6)?,
            };

            Ok(StoredGrant {
                id: row.get(0)?,
                digest: row.get(1)?,
                grant,
            })
        })
    }

    fn add_grant(
        &self,
        holder: &GrantHolder<'_>,
        capability: &Capability,
        source: Source,
        session: Option<(&str, Timestamp)>,
    ) -> Result<(), Error> {
        self.execute("DELETE FROM grants WHERE expires <= ?", [now()])?;

        let (session, expires) = session.unwrap_or(("", Timestamp::MAX));
        self.execute(
            "INSERT INTO grants (id, plugin, digest, workspace, session, capability, source, expires)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT (plugin, digest, workspace, session, capability)
             DO UPDATE SET source = excluded.source, expires = excluded.expires",
            params![
                new_id(),
                holder.plugin,
                holder.digest,
                workspace_key(holder.workspace),
                session,
                Json(capability),
                Json(source),
                expires.as_millisecond()
            ],
        )
    }

    fn remove_grant(&self, id: &str) -> Result<(), Error> {
        self.execute("DELETE FROM grants WHERE id = ?", [id])
    }

    fn set_grant_digest(&self, id: &str, digest: &str) -> Result<(), Error> {
        self.execute(
            "UPDATE OR REPLACE grants SET digest = ? WHERE id = ?",
            [digest, id],
        )
    }
}
