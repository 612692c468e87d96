//! Judging resolved paths. Nothing here touches a file.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::fold::{fold_path, within};
use crate::rules::Subject;
use crate::{Reason, Rules};

/// What one call was granted and denied. Deny beats allow.
///
/// Each path is the absolute [real path](crate::real_path) of a file or a directory. Links in them
/// are never followed: only fully resolved paths are compared with them.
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

/// How much of a path a call may see, when it may see any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sight {
    /// It may be read.
    Full,
    /// It is on the way to the workspace or to a grant, so the call may know that it is a
    /// directory. Anything more is refused for this reason.
    Bare(Reason),
}

/// The host's rules joined with one call's access.
#[derive(Debug)]
pub(crate) struct Gate {
    rules: Arc<Rules>,
    access: Access,
    /// Folded on first use, since most calls touch no file.
    deny_read: OnceLock<Vec<String>>,
    deny_write: OnceLock<Vec<String>>,
}

impl Gate {
    pub fn new(rules: Arc<Rules>, access: Access) -> Self {
        Self {
            rules,
            access,
            deny_read: OnceLock::new(),
            deny_write: OnceLock::new(),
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

    pub fn denies_reading(&self, path: &Path) -> bool {
        self.rules
            .subject(path)
            .is_within(folded(&self.deny_read, &self.access.deny_read))
    }

    /// How much of `path` the call may see, or why it may see nothing.
    pub fn sight(&self, path: &Path) -> Result<Sight, Reason> {
        let mut grants = self.access.read.iter().chain(&self.access.write);
        let reason = match self.barrier(&self.rules.subject(path)) {
            Some(reason) => reason,
            None if grants.clone().any(|grant| within(path, grant)) => return Ok(Sight::Full),
            None if grants.any(|grant| within(grant, path)) => {
                return Ok(Sight::Bare(Reason::NotGranted));
            }
            None => Reason::NotGranted,
        };
        if self.leads_to_workspace(path) {
            Ok(Sight::Bare(reason))
        } else {
            Err(reason)
        }
    }

    /// Whether the call may change `path`.
    pub fn check_write(&self, path: &Path) -> Result<(), Reason> {
        let subject = self.rules.subject(path);
        if let Some(reason) = self.barrier(&subject) {
            Err(reason)
        } else if subject.is_within(folded(&self.deny_write, &self.access.deny_write)) {
            Err(Reason::Denied)
        } else if self.rules.is_unwritable(&subject) {
            Err(Reason::Unwritable)
        } else if self.access.write.iter().any(|grant| within(path, grant)) {
            Ok(())
        } else {
            Err(Reason::NotGranted)
        }
    }

    /// Whether `path` lies above a path that the call may change, and lacks nothing but a grant.
    pub fn leads_to_write(&self, path: &Path) -> bool {
        self.check_write(path) == Err(Reason::NotGranted)
            && self
                .access
                .write
                .iter()
                .any(|grant| within(grant, path) && self.check_write(grant).is_ok())
    }

    /// Why no grant could open `subject`. This is asked before grants are, so that a person is
    /// never asked for one that would not help.
    fn barrier(&self, subject: &Subject) -> Option<Reason> {
        self.rules.out_of_reach(subject).or_else(|| {
            let denied = folded(&self.deny_read, &self.access.deny_read);
            subject.is_within(denied).then_some(Reason::Denied)
        })
    }

    fn leads_to_workspace(&self, path: &Path) -> bool {
        within(self.workspace().unwrap_or(Path::new("/")), path)
    }
}

fn folded<'a>(cache: &'a OnceLock<Vec<String>>, paths: &[PathBuf]) -> &'a [String] {
    cache.get_or_init(|| paths.iter().map(|path| fold_path(path)).collect())
}
