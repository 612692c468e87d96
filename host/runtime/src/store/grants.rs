//! Stored grants, and the pins that tie grants to bytes.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use jiff::Timestamp;
use rusqlite::params;
use toolpen_policy::{Capability, Grant, Manifest, Source};

use super::{Json, Transaction, json};
use crate::grants::HeldGrant;
use crate::types::error::Error;

/// Who holds a grant: some bytes, under one name, in one workspace.
pub(crate) struct Holder<'a> {
    plugin: &'a str,
    digest: &'a str,
    workspace: &'a [u8],
}

pub(crate) struct Pin {
    pub digest: String,
    pub manifest: Manifest,
}

impl<'a> Holder<'a> {
    pub fn new(
        plugin: &'a str,
        digest: &'a str,
        built_in: bool,
        workspace: Option<&'a Path>,
    ) -> Self {
        Self {
            plugin,
            digest: if built_in { "" } else { digest },
            workspace: workspace_key(workspace),
        }
    }
}

pub(super) fn workspace_key(workspace: Option<&Path>) -> &[u8] {
    workspace.map_or(b"", |path| path.as_os_str().as_bytes())
}

impl Transaction<'_> {
    pub fn pin(&self, name: &str) -> Result<Option<Pin>, Error> {
        let sql = "SELECT digest, manifest FROM pins WHERE name = ?";
        Ok(self
            .query(sql, [name], |row| {
                Ok(Pin {
                    digest: row.get(0)?,
                    manifest: json(row, 1)?,
                })
            })?
            .pop())
    }

    pub fn set_pin(&self, name: &str, digest: &str, manifest: &Manifest) -> Result<(), Error> {
        self.execute(
            "INSERT OR REPLACE INTO pins VALUES (?, ?, ?)",
            params![name, digest, Json(manifest)],
        )
        .map(drop)
    }

    /// Whether any version of `plugin` holds state, or a grant in any workspace.
    pub fn holds_anything(&self, plugin: &str, now: Timestamp) -> Result<bool, Error> {
        let sql = "SELECT 1 FROM grants WHERE plugin = ?1 AND expires > ?2
                   UNION ALL SELECT 1 FROM state WHERE plugin = ?1 AND expires > ?2 LIMIT 1";
        Ok(!self
            .query(sql, params![plugin, now.as_millisecond()], |_| Ok(()))?
            .is_empty())
    }

    pub fn grants(
        &self,
        holder: &Holder<'_>,
        session: &str,
        now: Timestamp,
    ) -> Result<Vec<Grant>, Error> {
        self.query(
            "SELECT capability, source FROM grants
             WHERE plugin = ? AND digest = ? AND workspace = ? AND session IN ('', ?) AND expires > ?",
            params![holder.plugin, holder.digest, holder.workspace, session, now.as_millisecond()],
            |row| Ok(Grant { capability: json(row, 0)?, source: json(row, 1)? }),
        )
    }

    pub fn all_grants(&self, now: Timestamp) -> Result<Vec<HeldGrant>, Error> {
        self.query(
            "SELECT plugin, capability, source, nullif(workspace, x''), nullif(session, '') FROM grants WHERE expires > ?",
            [now.as_millisecond()],
            |row| {
                Ok(HeldGrant {
                    plugin: row.get(0)?,
                    capability: json(row, 1)?,
                    source: json(row, 2)?,
                    workspace: row.get::<_, Option<Vec<u8>>>(3)?.map(|bytes| OsString::from_vec(bytes).into()),
                    session: row.get(4)?,
                })
            },
        )
    }

    /// Adds a grant that lasts until it is revoked, or with `session` until that ends.
    pub fn add_grant(
        &self,
        holder: &Holder<'_>,
        capability: &Capability,
        source: Source,
        session: Option<(&str, Timestamp)>,
    ) -> Result<(), Error> {
        self.execute(
            "DELETE FROM grants WHERE expires <= ?",
            [Timestamp::now().as_millisecond()],
        )?;
        let (session, expires) = session.unwrap_or(("", Timestamp::MAX));
        let Holder {
            plugin,
            digest,
            workspace,
        } = holder;
        self.execute(
            "INSERT OR REPLACE INTO grants VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![
                plugin,
                digest,
                workspace,
                session,
                Json(capability),
                Json(source),
                expires.as_millisecond()
            ],
        )
        .map(drop)
    }

    pub fn remove_grant(&self, held: &HeldGrant) -> Result<(), Error> {
        let session = held.session.as_deref().unwrap_or_default();
        self.execute(
            "DELETE FROM grants WHERE plugin = ? AND workspace = ? AND session = ? AND capability = ?",
            params![held.plugin, workspace_key(held.workspace.as_deref()), session, Json(&held.capability)],
        )
        .map(drop)
    }

    /// Hands a plugin's grants to its new bytes.
    pub fn carry_grants(&self, plugin: &str, from: &str, to: &str) -> Result<(), Error> {
        self.execute(
            "UPDATE OR REPLACE grants SET digest = ? WHERE plugin = ? AND digest = ?",
            [to, plugin, from],
        )
        .map(drop)
    }

    pub fn end_session(&self, session: &str) -> Result<(), Error> {
        self.execute(
            "DELETE FROM state WHERE session != '' AND session = ?",
            [session],
        )?;
        self.execute("DELETE FROM grants WHERE session = ?", [session])
            .map(drop)
    }
}
