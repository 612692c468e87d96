//! Removing a plugin, with its stored grants.

use std::path::{Path, PathBuf};

use toolpen_runtime::PluginChange;
use toolpen_runtime::policy::Capability;

use super::local::LocalSidecar;
use super::{Installer, exists, previous};
use crate::error::Error;
use crate::lockfile::check_name;

/// A plugin that can be removed with [`Installer::remove`].
pub struct Removal {
    name: String,
    has_state: bool,
    sidecar: SidecarRemoval,
}

enum SidecarRemoval {
    /// The sidecar is absent, or is the one that was installed.
    Delete(LocalSidecar),
    /// The file at this path is the user's.
    Keep(PathBuf),
}

impl Removal {
    /// Whether the plugin has stored state, which the caller must choose to keep or to delete.
    pub fn has_state(&self) -> bool {
        self.has_state
    }

    /// The path of the sidecar, if the user wrote or edited it. That file stays.
    pub fn kept_sidecar(&self) -> Option<&Path> {
        match &self.sidecar {
            SidecarRemoval::Delete(_) => None,
            SidecarRemoval::Keep(path) => Some(path),
        }
    }
}

impl Installer {
    /// Finds what there is to remove under `name`: a file, a lockfile entry, or state alone.
    pub async fn prepare_removal(&self, name: &str) -> Result<Removal, Error> {
        check_name(name)?;
        let entry = self.lockfile.plugins.get(name);
        let has_state = self.host.has_state(name).await?;
        if entry.is_none() && !has_state && !exists(&self.plugin_file(name, "wasm")) {
            let directory = self.host.home().plugins.clone();
            return Err(Error::NotInstalled(name.to_owned(), directory));
        }

        // A sidecar that cannot be read is not known to be the installed one, so it stays too.
        let path = self.plugin_file(name, "toml");
        let sidecar = match LocalSidecar::read(&path, entry) {
            Ok(sidecar) if !sidecar.is_users() => SidecarRemoval::Delete(sidecar),
            _ => SidecarRemoval::Keep(path),
        };

        Ok(Removal {
            name: name.to_owned(),
            has_state,
            sidecar,
        })
    }

    /// Removes the plugin's files, lockfile entry, stored grants and waiting questions, all or
    /// none. Returns the capabilities that were revoked.
    ///
    /// The audit log records `by` as who removed it.
    pub async fn remove(
        mut self,
        removal: Removal,
        keep_state: bool,
        by: &str,
    ) -> Result<Vec<Capability>, Error> {
        let Removal { name, sidecar, .. } = removal;

        let mut files = Vec::from(previous::keep(self.host.home(), &name, None)?);
        files.push((self.plugin_file(&name, "wasm"), None));
        if let SidecarRemoval::Delete(sidecar) = sidecar {
            files.extend(sidecar.change_to(None)?);
        }
        self.lockfile.plugins.remove(&name);

        let change = PluginChange::Remove { name, keep_state };
        self.apply(files, vec![change], by).await
    }
}
