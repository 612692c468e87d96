//! Change sets: what a call did to its overlay, sealed into the bytes that a person approves.

mod apply;
mod attributes;
mod check;
mod diff;
mod entry;
mod flush;
mod format;
mod hunks;
mod roll_back;
mod settle;
mod summary;

use std::collections::BTreeMap;
use std::io;
use std::mem::discriminant;
use std::path::{Path, PathBuf};

use attributes::Attributes;
pub use format::FormatError;
pub use summary::{Action, Summary};

/// The bits of a mode that a change set holds.
const PERMISSIONS: u32 = 0o7777;

/// What is at a path.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Content {
    /// Nothing.
    Absent,
    /// A directory. What is in it has changes of its own.
    Directory {
        /// Its permission bits.
        mode: u32,
    },
    /// A regular file.
    File {
        /// Its permission bits.
        mode: u32,
        /// All of it.
        bytes: Vec<u8>,
    },
    /// A symbolic link. A guest cannot make one, but it can remove one, and undo brings it back.
    Link {
        /// Its text.
        target: PathBuf,
    },
}

impl Content {
    fn exists(&self) -> bool {
        *self != Self::Absent
    }

    fn is_directory(&self) -> bool {
        matches!(self, Self::Directory { .. })
    }
}

/// The change of one path.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Change {
    /// Absolute, with no link above its last component.
    pub path: PathBuf,
    /// What the call first saw there.
    pub before: Content,
    /// What it left there.
    pub after: Content,
}

impl Change {
    /// Whether a directory stays where it is and only gets another mode.
    fn keeps_directory(&self) -> bool {
        self.before.is_directory() && self.after.is_directory()
    }

    fn keeps_kind(&self) -> bool {
        discriminant(&self.before) == discriminant(&self.after)
    }

    fn parent(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

/// Changes that land together or not at all.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct ChangeSet {
    changes: Vec<Change>,
    /// Where each moved file came from, until [`keep_attributes`](Self::keep_attributes) has looked there.
    sources: BTreeMap<PathBuf, PathBuf>,
    /// Those of paths before and after. A file that has none here has those of the file that it replaces.
    attributes: [BTreeMap<PathBuf, Attributes>; 2],
}

impl ChangeSet {
    /// Takes one change per path, and drops those that change nothing.
    pub fn new(mut changes: Vec<Change>) -> Self {
        changes.retain(|change| change.before != change.after);
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Self {
            changes,
            ..Self::default()
        }
    }

    /// Sorted by path, so a directory comes before what is in it.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// The change set that takes this one back.
    pub fn inverse(mut self) -> Self {
        self.changes
            .iter_mut()
            .for_each(|change| std::mem::swap(&mut change.before, &mut change.after));
        self.sources.clear();
        self.attributes.reverse();
        self
    }

    fn position(&self, path: &Path) -> Option<usize> {
        self.changes
            .binary_search_by(|change| change.path.as_path().cmp(path))
            .ok()
    }

    fn find(&self, path: &Path) -> Option<&Change> {
        self.position(path).map(|index| &self.changes[index])
    }
}

/// Why a change set did not land. Except after [`Torn`](Self::Torn), every file is as it was.
#[derive(Debug, thiserror::Error)]
pub enum CommitError {
    /// A path is no longer as the change set found it.
    #[error(
        "{} has changed in the meantime, so nothing was written",
        summary::name(path, None)
    )]
    Conflict {
        /// The first such path.
        path: PathBuf,
    },
    /// The file system refused.
    #[error("cannot {action} {}: {cause}", summary::name(path, None))]
    Io {
        /// What was tried, as a verb.
        action: &'static str,
        /// What it was tried on.
        path: PathBuf,
        /// The file system's answer.
        cause: io::Error,
    },
    /// The commit failed and could not be taken back. [`ChangeSet::roll_back`] has yet to run.
    #[error(
        "the change failed partway and {} could not be put back: {cause}",
        summary::name(path, None)
    )]
    Torn {
        /// What could not be put back.
        path: PathBuf,
        /// The file system's answer.
        cause: io::Error,
    },
}

impl CommitError {
    fn conflict(path: &Path) -> Self {
        Self::Conflict {
            path: path.to_owned(),
        }
    }

    /// For `map_err`. An error that says that the tree has another shape than expected is a conflict.
    fn of(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| match cause {
            cause if entry::is_missing(&cause) || cause.kind() == io::ErrorKind::AlreadyExists => {
                Self::conflict(path)
            }
            cause => Self::Io {
                action,
                path: path.to_owned(),
                cause,
            },
        }
    }
}
