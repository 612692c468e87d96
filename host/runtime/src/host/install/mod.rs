//! Replacing and removing plugins: their files, and what the store holds for them, as one commit.

mod files;
mod succession;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolpen_policy::{Capability, Manifest};

pub use self::succession::Succession;
use self::succession::pins_of;
use super::Host;
use super::grants::remove_grants;
use crate::call::approval::withdraw;
use crate::catalog::Plugin;
use crate::store::audit::AuditLog;
use crate::store::{Commit, Transaction};
use crate::types::audit::{AuditEntry, Event};
use crate::types::change::ChangeRecord;
use crate::types::error::{Cause, Error};

/// This stands for the digest of a file that could not be loaded. No plugin has it.
const UNKNOWN_DIGEST: &str = "unknown";

/// A change to the installed plugins, which [`Host::install`] makes whole or not at all.
pub struct Installation {
    /// Each file with its new contents, or with `None` to remove it.
    pub files: Vec<(PathBuf, Option<Vec<u8>>)>,
    /// What those files do to each plugin.
    pub plugins: Vec<PluginChange>,
    /// Who agreed, for the audit log.
    pub by: String,
}

/// What an [`Installation`] does to one plugin.
pub enum PluginChange {
    /// The plugin is installed, and takes over nothing from any earlier one of its name.
    Install(Arc<Plugin>),
    /// The plugin takes over what a person was shown of its earlier version's grants and state.
    Update(Succession),
    /// The plugin is removed, with its stored grants and its waiting questions.
    Remove {
        /// The plugin's name.
        name: String,
        /// Whether its state stays, for when it is added again.
        keep_state: bool,
    },
}

impl Host {
    /// What `wasm` would be if it were installed as `name`, with `sidecar` as the `.toml` file
    /// beside it.
    ///
    /// The plugin is compiled into the cache, ready for its first call. Nothing is installed or
    /// granted.
    pub async fn examine(
        &self,
        name: &str,
        wasm: Vec<u8>,
        sidecar: Option<&[u8]>,
    ) -> Result<Arc<Plugin>, Error> {
        let unusable = |cause: Cause| Error::UnusablePlugin {
            name: name.to_owned(),
            action: "installed",
            cause,
        };

        if self
            .listing()
            .await
            .plugin(name)
            .is_some_and(|plugin| plugin.is_built_in())
        {
            return Err(unusable(
                "a built-in plugin has this name. Choose another".into(),
            ));
        }

        self.catalog
            .preview(name, wasm, sidecar)
            .await
            .map_err(|error| unusable(error.into()))
    }

    /// The component `wasm` with its manifest stamped in, so that listing it compiles nothing, and
    /// the plugin that it is.
    ///
    /// The result is compiled into the cache, ready for its first call.
    pub async fn stamp(&self, name: &str, wasm: Vec<u8>) -> Result<(Vec<u8>, Arc<Plugin>), Error> {
        let stamped = self.catalog.stamp(name, wasm).await;
        stamped.map_err(|error| Error::UnusablePlugin {
            name: name.to_owned(),
            action: "used",
            cause: error.into(),
        })
    }

    /// Whether any state is stored under the name `plugin`.
    pub async fn has_state(&self, plugin: &str) -> Result<bool, Error> {
        let plugin = plugin.to_owned();
        self.store
            .read(move |transaction| Ok(transaction.state_size(&plugin)? > 0))
            .await
    }

    /// Writes an installation's files and changes the store to match. Returns the capabilities that
    /// removed plugins had been granted.
    ///
    /// This goes through the journal that a tool's changes do. If it fails, or the process is
    /// killed, the files and the store are both as they were. Missing directories are created, and
    /// a link at one of the paths is replaced, not followed.
    pub async fn install(&self, installation: Installation) -> Result<Vec<Capability>, Error> {
        let Installation { files, plugins, by } = installation;
        for plugin in &plugins {
            self.pin(plugin.name()).await?;
        }

        let lock = self.store.lock_commits().await?;
        let commit = Commit {
            record: ChangeRecord::new(None),
            changes: files::change_set(files)?,
            state: None,
            by: by.clone(),
            is_undoable: false,
            limits: self.limits(),
        };

        let workspace = self.workspace().map(PathBuf::from);
        let landing = self
            .store
            .commit(lock, commit, move |transaction, audit, _| {
                let mut revoked = Vec::new();
                for plugin in &plugins {
                    revoked.extend(plugin.store(transaction, audit, workspace.as_deref(), &by)?);
                }
                Ok(revoked)
            });
        landing.await
    }

    /// Ties whatever is granted to `name` to the file that has the name now, even grants that were
    /// never used. So no successor inherits them unconfirmed.
    async fn pin(&self, name: &str) -> Result<(), Error> {
        let listing = self.listing().await;
        let (digest, manifest) = match listing.plugin(name) {
            Some(plugin) => (plugin.digest().to_owned(), plugin.manifest().clone()),
            None if listing.broken().iter().any(|broken| broken.name == name) => {
                (UNKNOWN_DIGEST.into(), unknown_manifest())
            }
            None => return Ok(()),
        };

        let pins = pins_of(&listing, name, None);
        let write = self.store.write(move |transaction, _| {
            for pin in pins {
                if transaction.pin(&pin)?.is_none() {
                    transaction.set_pin(&pin, &digest, &manifest)?;
                }
            }
            Ok(())
        });
        write.await
    }
}

impl PluginChange {
    fn name(&self) -> &str {
        match self {
            Self::Install(plugin) => plugin.name(),
            Self::Update(succession) => succession.plugin().name(),
            Self::Remove { name, .. } => name,
        }
    }

    /// Makes and logs the store's part of the change, and returns the capabilities that it revokes.
    fn store(
        &self,
        transaction: &dyn Transaction,
        audit: &AuditLog,
        workspace: Option<&Path>,
        by: &str,
    ) -> Result<Vec<Capability>, Error> {
        let (event, digest, revoked) = match self {
            Self::Install(plugin) => (Event::Install, plugin.digest(), Vec::new()),
            Self::Update(succession) => {
                succession.confirm(transaction, audit, by)?;
                (Event::Update, succession.plugin().digest(), Vec::new())
            }
            Self::Remove { name, keep_state } => {
                (Event::Remove, "", forget(transaction, name, *keep_state)?)
            }
        };

        let entry = AuditEntry::about_plugin(event, self.name(), workspace, by, &revoked);
        audit.append(&AuditEntry {
            digest: digest.to_owned(),
            ..entry
        })?;
        Ok(revoked)
    }
}

/// Drops what is stored for a removed plugin, and returns what it had been granted.
///
/// Its pins stay. They keep a later plugin of the same name from the config's grants and from any
/// state that was kept.
fn forget(
    transaction: &dyn Transaction,
    plugin: &str,
    keep_state: bool,
) -> Result<Vec<Capability>, Error> {
    for (question, call) in transaction.waiting_questions()? {
        if question.plugin == plugin {
            withdraw(transaction, &call)?;
        }
    }

    if !keep_state {
        transaction.delete_state(plugin)?;
    }

    let revoked = remove_grants(transaction, plugin, None)?;
    Ok(revoked.into_iter().map(|held| held.capability).collect())
}

fn unknown_manifest() -> Manifest {
    Manifest {
        format: Manifest::FORMAT,
        version: UNKNOWN_DIGEST.into(),
        description: String::new(),
        tools: Vec::new(),
    }
}
