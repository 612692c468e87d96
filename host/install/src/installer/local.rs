//! The files that a plugin's name has now, and whose they are.
//!
//! The installer owns a sidecar only while it is a regular file with the digest in the lockfile.
//! Any other sidecar is the user's, and is never deleted or overwritten.

use std::path::{Path, PathBuf};

use super::{FileChange, Installer, Version};
use crate::error::{Error, PrepareError};
use crate::fetch::{COMPANION_LIMIT, FileError, read_file};
use crate::lockfile::LockedPlugin;

/// A `NAME.toml` that the user wrote, edited or linked. It stays, and the plugin loads with it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UserSidecar {
    /// Where the file is.
    pub path: PathBuf,
    /// Whether the source has a sidecar of its own, which this one keeps out.
    pub overrides_source: bool,
}

/// What is in the plugins directory under one name.
pub(super) struct LocalFiles {
    /// The contents of `NAME.wasm`, if that file can be read.
    wasm: Option<Vec<u8>>,
    pub sidecar: LocalSidecar,
    /// The lockfile's entry for the name.
    entry: Option<LockedPlugin>,
}

/// What was at the path of a plugin's sidecar when a change was prepared.
pub(super) struct LocalSidecar {
    path: PathBuf,
    contents: Option<Vec<u8>>,
    is_link: bool,
    is_users: bool,
}

impl LocalFiles {
    pub fn read(installer: &Installer, name: &str) -> Result<Self, PrepareError> {
        let entry = installer.lockfile.plugins.get(name);
        let path = installer.plugin_file(name, "toml");
        let sidecar = LocalSidecar::read(&path, entry)
            .map_err(|cause| PrepareError::SidecarUnreadable(path, cause))?;
        let wasm = read_file(&installer.plugin_file(name, "wasm"), u64::MAX);

        Ok(Self {
            wasm: wasm.unwrap_or_default(),
            sidecar,
            entry: entry.cloned(),
        })
    }

    /// Whether installing `locked` would leave both files as they are.
    pub fn already_match(&self, locked: &LockedPlugin) -> bool {
        self.wasm_matches(locked)
            && (self.sidecar.is_users || locked.names_sidecar(self.sidecar.contents.as_deref()))
    }

    pub fn wasm_matches(&self, locked: &LockedPlugin) -> bool {
        let wasm = self.wasm.as_deref();
        wasm.is_some_and(|wasm| locked.check_wasm(wasm).is_ok())
    }

    /// Whether `NAME.wasm` is the file that the lockfile names.
    pub fn wasm_is_as_locked(&self) -> bool {
        let entry = self.entry.as_ref();
        entry.is_some_and(|entry| self.wasm_matches(entry))
    }

    /// The user's sidecar, unless there is none or it equals the sidecar of `locked`.
    pub fn user_sidecar(&self, locked: &LockedPlugin) -> Option<UserSidecar> {
        if !self.sidecar.is_users || locked.names_sidecar(self.sidecar.contents.as_deref()) {
            return None;
        }
        Some(UserSidecar {
            path: self.sidecar.path.clone(),
            overrides_source: locked.toml_sha256.is_some(),
        })
    }

    /// The sidecar that `version` will load with once it is installed.
    ///
    /// The user's sidecar prevails, except when new code comes with a new sidecar. Then neither
    /// file can be dropped safely, and the user has to merge them.
    pub fn sidecar_for<'a>(
        &'a self,
        version: &'a Version,
    ) -> Result<Option<&'a [u8]>, PrepareError> {
        if !self.sidecar.is_users {
            return Ok(version.sidecar.as_deref());
        }

        let was_installed = |entry: &LockedPlugin| entry.names_sidecar(version.sidecar.as_deref());
        let brings_new_sidecar = version.sidecar.is_some()
            && version.sidecar != self.sidecar.contents
            && !self.entry.as_ref().is_some_and(was_installed);
        if brings_new_sidecar && !self.wasm_matches(&version.locked) {
            return Err(PrepareError::SidecarConflict(self.sidecar.path.clone()));
        }
        Ok(self.sidecar.contents.as_deref())
    }

    /// The installed version, if its `.wasm` file is intact.
    ///
    /// The version lacks its sidecar if the user has edited or deleted that file.
    pub fn to_version(&self) -> Option<Version> {
        if !self.wasm_is_as_locked() {
            return None;
        }

        let locked = self.entry.clone()?;
        let sidecar = self.sidecar.contents.clone();
        Some(Version {
            wasm: self.wasm.clone()?,
            sidecar: sidecar.filter(|contents| locked.names_sidecar(Some(contents))),
            locked,
        })
    }
}

impl LocalSidecar {
    pub fn read(path: &Path, entry: Option<&LockedPlugin>) -> Result<Self, FileError> {
        let is_link = path.is_symlink();
        let contents = read_file(path, COMPANION_LIMIT)?;
        let is_as_locked = entry.is_some_and(|entry| entry.names_sidecar(contents.as_deref()));

        Ok(Self {
            path: path.to_owned(),
            is_users: is_link || (contents.is_some() && !is_as_locked),
            contents,
            is_link,
        })
    }

    pub fn is_users(&self) -> bool {
        self.is_users
    }

    /// The change that gives the sidecar these contents. The user's sidecar gets no change.
    ///
    /// A person may have edited the file while an offer waited for their answer. That fails here,
    /// because the edit would be lost, or the plugin would not be the one that they were shown.
    pub fn change_to(self, contents: Option<Vec<u8>>) -> Result<Option<FileChange>, Error> {
        let is_unchanged = Self::read(&self.path, None)
            .is_ok_and(|now| now.contents == self.contents && now.is_link == self.is_link);
        if !is_unchanged {
            return Err(Error::SidecarChanged(self.path));
        }

        if self.is_users {
            return Ok(None);
        }
        Ok(Some((self.path, contents)))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_sidecar_that_is_written_after_the_offer_stops_the_commit() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("notes.toml");
        let absent = LocalSidecar::read(&path, None).unwrap();

        fs::write(&path, "# mine").unwrap();
        let changed = absent.change_to(None);
        assert!(matches!(changed, Err(Error::SidecarChanged(_))));

        let written = LocalSidecar::read(&path, None).unwrap();
        assert!(written.change_to(None).unwrap().is_none());
    }
}
