//! The gate's judgements, for a sandbox that must know them all before a native program starts.

use std::path::{Path, PathBuf};

use crate::Reason;
use crate::gate::{Gate, Sight};

/// What may be done with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Nothing, for this reason.
    Barred(Reason),
    /// It may be read.
    Readable,
    /// It may be read and changed.
    Writable,
}

/// Judges resolved paths as a [`View`](crate::View) does. Touches no file.
///
/// A path stands as its directory does, unless it is [listed](Self::is_listed) or one of the
/// [landmarks](Self::landmarks), so a walk need not judge the rest.
#[derive(Debug)]
pub struct Survey(pub(crate) Gate);

impl Survey {
    /// What may be done with `path`. One that is both hidden and denied counts as denied.
    pub fn standing(&self, path: &Path) -> Standing {
        match self.0.sight(path) {
            Ok(Sight::Full) if self.0.check_write(path).is_ok() => Standing::Writable,
            Ok(Sight::Full) => Standing::Readable,
            _ if self.0.denies_reading(path) => Standing::Barred(Reason::Denied),
            Ok(Sight::Bare(reason)) | Err(reason) => Standing::Barred(reason),
        }
    }

    /// Whether a grant covers `path`, whatever else bars it.
    pub fn is_granted(&self, path: &Path) -> bool {
        self.0
            .access()
            .read
            .iter()
            .chain(&self.0.access().write)
            .any(|grant| path.starts_with(grant))
    }

    /// Whether `path` itself, rather than a directory above it, is on the hidden or the unwritable list.
    pub fn is_listed(&self, path: &Path) -> bool {
        self.0.rules().lists(path)
    }

    /// Whether `path` is on the unwritable list, hidden or not.
    pub fn is_unwritable(&self, path: &Path) -> bool {
        self.0.rules().is_unwritable(&self.0.rules().subject(path))
    }

    /// The paths that grants, deny rules and Toolpen's own files name. They need not exist.
    pub fn landmarks(&self) -> impl Iterator<Item = &Path> {
        let access = self.0.access();
        let named = [
            &access.read,
            &access.write,
            &access.deny_read,
            &access.deny_write,
        ];
        named
            .into_iter()
            .flatten()
            .map(PathBuf::as_path)
            .chain(self.0.rules().landmarks())
    }

    /// The paths at the top of the workspace that the unwritable list names outright, with no wildcard.
    pub fn protected_names(&self) -> Vec<PathBuf> {
        self.0.rules().protected_names()
    }
}
