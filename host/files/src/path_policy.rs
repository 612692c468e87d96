//! The gate's decisions, for a sandbox that must know them all before a native program starts.

use std::path::{Path, PathBuf};

use crate::Reason;
use crate::gate::{Gate, Visibility};

/// What may be done with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathAccess {
    /// The path is refused for this reason.
    Refused(Reason),
    /// The path may be read.
    Readable,
    /// The path may be read and changed.
    Writable,
}

/// Checks resolved paths as a [`View`](crate::View) does, without touching a file.
///
/// A path has the same [`PathAccess`] as its directory unless it is [listed](Self::is_listed) or is
/// one of the [named_paths](Self::named_paths), so a walk over a tree need check only those paths.
#[derive(Debug)]
pub struct PathPolicy {
    pub(crate) gate: Gate,
}

impl PathPolicy {
    /// What may be done with `path`. A path that is both hidden and denied counts as denied.
    pub fn access_to(&self, path: &Path) -> PathAccess {
        match self.gate.visibility(path) {
            Ok(Visibility::Full) if self.gate.check_write(path).is_ok() => PathAccess::Writable,
            Ok(Visibility::Full) => PathAccess::Readable,
            _ if self.gate.denies_reading(path) => PathAccess::Refused(Reason::Denied),
            Ok(Visibility::Bare(reason)) | Err(reason) => PathAccess::Refused(reason),
        }
    }

    /// Succeeds if `path` may be changed, and otherwise says why not.
    pub fn check_write(&self, path: &Path) -> Result<(), Reason> {
        self.gate.check_write(path)
    }

    /// Whether a grant covers `path`, even if a rule refuses the path.
    pub fn is_granted(&self, path: &Path) -> bool {
        let access = self.gate.access();
        access.grants().any(|grant| path.starts_with(grant))
    }

    /// Whether `path` itself, rather than a directory above it, is hidden or unwritable by name.
    pub fn is_listed(&self, path: &Path) -> bool {
        self.gate.rules().is_listed(path)
    }

    /// Whether `path` is on the unwritable list, hidden or not.
    pub fn is_unwritable(&self, path: &Path) -> bool {
        let rules = self.gate.rules();
        rules.is_unwritable(&rules.fold(path))
    }

    /// The paths of the grants, the deny rules and Toolpen's own files. They need not exist.
    pub fn named_paths(&self) -> impl Iterator<Item = &Path> {
        let access = self.gate.access();
        access
            .grants()
            .chain(&access.deny_read)
            .chain(&access.deny_write)
            .map(PathBuf::as_path)
            .chain(self.gate.rules().reserved_paths())
    }

    /// The paths at the top of the workspace that the unwritable list names without a wildcard.
    pub fn protected_names(&self) -> Vec<PathBuf> {
        self.gate.rules().protected_names()
    }
}
