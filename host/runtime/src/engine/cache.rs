//! The cache directory: compiled plugins and the manifests of files seen before.
//!
//! Each entry ends in its checksum. One that is damaged counts as absent, and so is made again.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use toolpen_files::{Durability, replace_file};

use crate::config::home::create_private;
use crate::store::checksum;
use crate::types::error::{Error, IoContext};

const UNUSED_LIFETIME: Duration = Duration::from_hours(30 * 24);

#[derive(Clone)]
pub(crate) struct Cache {
    directory: PathBuf,
}

impl Cache {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    /// What was put in the entry `name`.
    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        checksum::verified(&fs::read(self.private_path(name)?).ok()?).map(Into::into)
    }

    /// The file of the entry `name`, if it is whole. Its checksum follows what was put in it.
    pub fn trusted_path(&self, name: &str) -> Option<PathBuf> {
        self.private_path(name)
            .filter(|path| File::open(path).and_then(checksum::holds).unwrap_or(false))
    }

    /// Entries are run as native code, so none is used that anybody but this user can have written.
    fn private_path(&self, name: &str) -> Option<PathBuf> {
        let is_private = |path: &PathBuf| {
            let user = rustix::process::geteuid().as_raw();
            fs::metadata(path)
                .is_ok_and(|metadata| metadata.uid() == user && metadata.mode() & 0o022 == 0)
        };
        Some(self.directory.join(name))
            .filter(|entry| is_private(entry) && is_private(&self.directory))
    }

    /// Writes an entry by rename, so that a process that has the old one mapped is unharmed.
    pub fn put(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        create_private(&self.directory)?;
        let path = self.directory.join(name);
        let entry = [bytes, &checksum::of(bytes)].concat();

        replace_file(&path, &entry, 0o600, Durability::Unsynced).cannot("write", &path)
    }

    /// Gives an entry a second name. If that fails, the entry is made again when it is needed.
    pub fn alias(&self, name: &str, alias: &str) {
        let _ = fs::hard_link(self.directory.join(name), self.directory.join(alias));
    }

    /// Drops the entries that have not been read for a month. Whatever fails is left for next time.
    pub fn prune(&self) {
        for entry in fs::read_dir(&self.directory)
            .into_iter()
            .flatten()
            .flatten()
        {
            let unused_for = entry
                .metadata()
                .and_then(|it| it.accessed())
                .ok()
                .and_then(|time| time.elapsed().ok());
            if unused_for > Some(UNUSED_LIFETIME) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
