//! Decides what a call may do with a resolved path. Nothing here touches a file.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::fold::{fold_all, within};
use crate::rules::FoldedPath;
use crate::{Reason, Rules};

/// What one call was granted and denied. A denial overrides a grant.
///
/// Each path is the absolute [real path](crate::real_path()) of a file or a directory. Links in
/// these paths are never followed: only fully resolved paths are compared with them.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// What may be read.
    pub read: Vec<PathBuf>,
    /// What may be read and written.
    pub write: Vec<PathBuf>,
    /// What may be neither read nor written.
    pub deny_read: Vec<PathBuf>,
    /// What may not be written.
    pub deny_write: Vec<PathBuf>,
}

impl Access {
    /// The granted paths, all of which may be read.
    pub(crate) fn grants(&self) -> impl Iterator<Item = &PathBuf> {
        self.read.iter().chain(&self.write)
    }
}

/// How much a call may see of a path that is not refused outright.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Visibility {
    /// The path may be read.
    Full,
    /// The path leads to the workspace or to a grant, so the call may know that it is a directory.
    /// Anything more is refused for this reason.
    Bare(Reason),
}

/// The host's rules joined with one call's access.
#[derive(Debug)]
pub(crate) struct Gate {
    rules: Arc<Rules>,
    access: Access,
    /// The deny rules are folded on first use, since most calls touch no file.
    folded_deny_read: OnceLock<Vec<String>>,
    folded_deny_write: OnceLock<Vec<String>>,
}

impl Gate {
    pub fn new(rules: Arc<Rules>, access: Access) -> Self {
        Self {
            rules,
            access,
            folded_deny_read: OnceLock::new(),
            folded_deny_write: OnceLock::new(),
        }
    }

    pub fn workspace(&self) -> Option<&Path> {
        self.rules.workspace()
    }

    pub fn rules(&self) -> &Arc<Rules> {
        &self.rules
    }

    pub fn access(&self) -> &Access {
        &self.access
    }

    /// Whether a deny rule forbids reading `path`.
    pub fn denies_reading(&self, path: &Path) -> bool {
        self.rules.fold(path).is_within(self.deny_read())
    }

    /// How much of `path` the call may see, or why it may see nothing.
    pub fn visibility(&self, path: &Path) -> Result<Visibility, Reason> {
        let reason = match self.ungrantable_reason(&self.rules.fold(path)) {
            Some(reason) => reason,
            None if self.access.grants().any(|grant| within(path, grant)) => {
                return Ok(Visibility::Full);
            }
            None if self.access.grants().any(|grant| within(grant, path)) => {
                return Ok(Visibility::Bare(Reason::NotGranted));
            }
            None => Reason::NotGranted,
        };

        if self.leads_to_workspace(path) {
            Ok(Visibility::Bare(reason))
        } else {
            Err(reason)
        }
    }

    /// Succeeds when the call may change `path`.
    pub fn check_write(&self, path: &Path) -> Result<(), Reason> {
        let folded = self.rules.fold(path);

        if let Some(reason) = self.ungrantable_reason(&folded) {
            Err(reason)
        } else if folded.is_within(self.deny_write()) {
            Err(Reason::Denied)
        } else if self.rules.is_unwritable(&folded) {
            Err(Reason::Unwritable)
        } else if self.access.write.iter().any(|grant| within(path, grant)) {
            Ok(())
        } else {
            Err(Reason::NotGranted)
        }
    }

    /// Whether `path` lacks nothing but a grant, and lies above a path that the call may change.
    pub fn leads_to_write(&self, path: &Path) -> bool {
        let is_writable_below =
            |grant: &PathBuf| within(grant, path) && self.check_write(grant).is_ok();

        self.check_write(path) == Err(Reason::NotGranted)
            && self.access.write.iter().any(is_writable_below)
    }

    /// Why no grant could give access to `path`. This check comes before the grants, so that a
    /// person is never asked for a grant that would not help.
    fn ungrantable_reason(&self, path: &FoldedPath) -> Option<Reason> {
        if let Some(reason) = self.rules.out_of_reach(path) {
            return Some(reason);
        }
        path.is_within(self.deny_read()).then_some(Reason::Denied)
    }

    fn leads_to_workspace(&self, path: &Path) -> bool {
        within(self.workspace().unwrap_or(Path::new("/")), path)
    }

    fn deny_read(&self) -> &[String] {
        self.folded_deny_read
            .get_or_init(|| fold_all(&self.access.deny_read))
    }

    fn deny_write(&self) -> &[String] {
        self.folded_deny_write
            .get_or_init(|| fold_all(&self.access.deny_write))
    }
}
