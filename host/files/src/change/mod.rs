//! Change sets: the exact changes that a call staged, which a person approves and a commit applies.

mod apply;
mod attributes;
mod check;
mod diff;
mod display;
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
    /// Nothing is at the path.
    Absent,
    /// A directory. Its entries have changes of their own.
    Directory {
        /// The permission bits.
        mode: u32,
    },
    /// A regular file.
    File {
        /// The permission bits.
        mode: u32,
        /// The whole contents.
        bytes: Vec<u8>,
    },
    /// A symbolic link. A guest cannot create a link, but it can remove one, and undo restores it.
    Link {
        /// The link's target.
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
    /// An absolute path, with no link above its last component.
    pub path: PathBuf,
    /// What the call first saw at the path.
    pub before: Content,
    /// What the call left at the path.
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
    /// Where each moved file came from. [`keep_attributes`](Self::keep_attributes) empties this.
    sources: BTreeMap<PathBuf, PathBuf>,
    /// The attributes of paths before and after the change. A file with no entry here takes the
    /// attributes of the file that it replaces.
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

    /// The changes, sorted by path, so a directory comes before its entries.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// Whether the set changes nothing.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// The change set that undoes this one.
    pub fn inverse(mut self) -> Self {
        for change in &mut self.changes {
            std::mem::swap(&mut change.before, &mut change.after);
        }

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
        display::path(path, None)
    )]
    Conflict {
        /// The first such path.
        path: PathBuf,
    },
    /// The file system refused.
    #[error("cannot {action} {}: {cause}", display::path(path, None))]
    Io {
        /// The operation that failed, as a verb.
        action: &'static str,
        /// The path that the operation failed on.
        path: PathBuf,
        /// The file system's error.
        cause: io::Error,
    },
    /// The commit failed and could not be taken back. [`ChangeSet::roll_back`] has yet to run.
    #[error(
        "the change failed partway and {} could not be put back: {cause}",
        display::path(path, None)
    )]
    Torn {
        /// The path that could not be restored.
        path: PathBuf,
        /// The file system's error.
        cause: io::Error,
    },
}

impl CommitError {
    fn conflict(path: &Path) -> Self {
        Self::Conflict {
            path: path.to_owned(),
        }
    }

    /// A converter for `map_err`. A path that is unexpectedly missing or present is a conflict.
    fn of(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| {
            if entry::is_missing(&cause) || cause.kind() == io::ErrorKind::AlreadyExists {
                return Self::conflict(path);
            }

            Self::Io {
                action,
                path: path.to_owned(),
                cause,
            }
        }
    }
}
