//! The ports of Toolpen's own listeners, as every process that shares the home sees them.
//!
//! A claim is a locked file named `PORT-ID`, so it goes stale when its process dies.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::home::{Home, create_private};
use crate::types::error::{Error, IoContext};
use crate::types::text::new_id;

/// Keeps plugins away from a port until it is dropped. See
/// [`Host::claim_port`](crate::Host::claim_port).
#[derive(Debug)]
#[must_use = "the claim ends when it is dropped"]
pub struct PortClaim {
    path: PathBuf,
    _locked: File,
}

#[derive(Clone)]
pub(crate) struct Ports {
    directory: Arc<Path>,
}

impl Ports {
    pub fn of(home: &Home) -> Self {
        Self {
            directory: home.data.join("ports").into(),
        }
    }

    pub fn claim(&self, port: u16) -> Result<PortClaim, Error> {
        create_private(&self.directory)?;
        self.remove_stale();

        let id = new_id();
        let temporary = self.directory.join(format!("{id}.new"));
        let path = self.directory.join(format!("{port}-{id}"));

        // The file is locked before it gets its name, so that nobody takes it for a stale claim.
        let file = File::create_new(&temporary).cannot("create", &temporary)?;
        file.lock().cannot("lock", &temporary)?;
        fs::rename(&temporary, &path).cannot("create", &path)?;

        Ok(PortClaim {
            path,
            _locked: file,
        })
    }

    /// Whether any process has claimed `port`. A claim that cannot be read counts as held.
    pub fn is_claimed(&self, port: u16) -> bool {
        let prefix = format!("{port}-");
        let is_claim = |entry: fs::DirEntry| {
            entry.file_name().to_string_lossy().starts_with(&prefix) && is_held(&entry.path())
        };

        match fs::read_dir(&self.directory) {
            Ok(mut entries) => entries.any(|entry| entry.map_or(true, is_claim)),
            Err(error) => error.kind() != ErrorKind::NotFound,
        }
    }

    fn remove_stale(&self) {
        let Ok(entries) = fs::read_dir(&self.directory) else {
            return;
        };

        for path in entries.flatten().map(|entry| entry.path()) {
            // A file with an extension is a claim that is still being made.
            if path.extension().is_none() && !is_held(&path) {
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn is_held(claim: &Path) -> bool {
    match File::open(claim) {
        Ok(file) => file.try_lock_shared().is_err(),
        Err(error) => error.kind() != ErrorKind::NotFound,
    }
}

impl Drop for PortClaim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_claimed_until_its_last_claim_ends() {
        let home = tempfile::tempdir().unwrap();
        let ports = Ports::of(&Home::at(&home));
        assert!(!ports.is_claimed(7878));

        let (first, second) = (ports.claim(7878).unwrap(), ports.claim(7878).unwrap());
        drop(first);
        assert!(ports.is_claimed(7878) && !ports.is_claimed(787));

        drop(second);
        assert!(!ports.is_claimed(7878));
    }
}
