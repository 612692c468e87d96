//! The ports of Toolpen's own listeners, as every process that shares the home sees them.
//!
//! A claim is a locked file named `PORT-ID`, so it lapses when its process dies.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::home::{Home, create_private};
use crate::types::error::{Error, IoContext};
use crate::types::text::new_id;

/// Keeps plugins away from a port until it is dropped. See [`Host::claim_port`](crate::Host::claim_port).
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
        self.remove_lapsed();
        // It is locked before it gets its name, so that nobody takes it for a lapsed one.
        let id = new_id();
        let (draft, path) = (
            self.directory.join(format!("{id}.new")),
            self.directory.join(format!("{port}-{id}")),
        );
        let file = File::create_new(&draft).cannot("create", &draft)?;
        file.lock().cannot("lock", &draft)?;
        fs::rename(&draft, &path).cannot("create", &path)?;
        Ok(PortClaim {
            path,
            _locked: file,
        })
    }

    /// A claim that cannot be read counts as held.
    pub fn is_claimed(&self, port: u16) -> bool {
        let prefix = format!("{port}-");
        let holds = |entry: fs::DirEntry| {
            entry.file_name().to_string_lossy().starts_with(&prefix) && is_held(&entry.path())
        };
        match fs::read_dir(&self.directory) {
            Ok(mut entries) => entries.any(|entry| entry.map_or(true, holds)),
            Err(error) => error.kind() != ErrorKind::NotFound,
        }
    }

    fn remove_lapsed(&self) {
        let paths = fs::read_dir(&self.directory)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        for lapsed in paths.filter(|path| path.extension().is_none() && !is_held(path)) {
            let _ = fs::remove_file(lapsed);
        }
    }
}

fn is_held(claim: &Path) -> bool {
    File::open(claim).map_or_else(
        |error| error.kind() != ErrorKind::NotFound,
        |file| file.try_lock_shared().is_err(),
    )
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
