//! The cache directory: compiled plugins and the manifests of files seen before.
//!
//! Each entry ends in its checksum. A damaged entry counts as absent, and so is made again.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use toolpen_files::{Durability, replace_file};

use crate::config::home::create_private;
use crate::store::checksum;
use crate::types::error::{Error, IoContext};

/// How long an entry is kept after it was last read.
const UNUSED_LIFETIME: Duration = Duration::from_hours(30 * 24);

#[derive(Clone)]
pub(crate) struct Cache {
    directory: PathBuf,
}

impl Cache {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    /// The contents of the entry `name`, if it is intact.
    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        let stored = fs::read(self.private_path(name)?).ok()?;
        checksum::verified(&stored).map(Into::into)
    }

    /// The file of the entry `name`, if it is intact. The file holds the contents and then their
    /// checksum.
    pub fn trusted_path(&self, name: &str) -> Option<PathBuf> {
        let path = self.private_path(name)?;
        let is_intact = File::open(&path).and_then(checksum::is_intact).ok()?;

        is_intact.then_some(path)
    }

    /// The path of the entry `name`, unless another user could have written it. That matters
    /// because entries are run as native code.
    fn private_path(&self, name: &str) -> Option<PathBuf> {
        let path = self.directory.join(name);
        (is_private(&path) && is_private(&self.directory)).then_some(path)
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

    /// Removes the entries that have not been read for a month. Failures are left for next time.
    pub fn prune(&self) {
        let Ok(entries) = fs::read_dir(&self.directory) else {
            return;
        };

        for entry in entries.flatten() {
            let accessed = entry.metadata().and_then(|metadata| metadata.accessed());
            let unused_for = accessed.ok().and_then(|time| time.elapsed().ok());
            if unused_for > Some(UNUSED_LIFETIME) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

/// Whether this user owns `path`, and nobody else may write to it.
fn is_private(path: &Path) -> bool {
    let user = rustix::process::geteuid().as_raw();
    fs::metadata(path).is_ok_and(|metadata| metadata.uid() == user && metadata.mode() & 0o022 == 0)
}
