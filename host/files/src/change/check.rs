//! Checks that a change set still fits the disk.

use rustix::io::Errno;

use super::entry::EntryHandle;
use super::{Change, ChangeSet, CommitError, Content};

impl ChangeSet {
    /// Succeeds when the set can be applied to the disk as it is now. Writes nothing.
    ///
    /// Every path must be exactly its `before`, with nothing but directories above it. Its parent
    /// must be writable, or be created by the set. A directory that the set removes must hold only
    /// entries that the set removes too.
    pub fn check(&self) -> Result<(), CommitError> {
        self.changes
            .iter()
            .try_for_each(|change| self.check_one(change))
    }

    fn check_one(&self, change: &Change) -> Result<(), CommitError> {
        let Change {
            path,
            before,
            after,
        } = change;
        let unreadable = || CommitError::of("read", path);
        let unwritable = || CommitError::of("write in", change.parent());

        if let Some(parent) = self.find(change.parent()) {
            if (before.exists() && !parent.before.is_directory())
                || (after.exists() && !parent.after.is_directory())
            {
                return Err(CommitError::conflict(path));
            }

            // The parent was checked first. If it is not a directory yet, nothing is under it.
            if !parent.before.is_directory() {
                return match parent.after {
                    Content::Directory { mode } if mode & 0o300 == 0o300 => Ok(()),
                    _ => Err(unwritable()(Errno::ACCESS.into())),
                };
            }
        }

        let entry = EntryHandle::at(path).map_err(unreadable())?;
        if !entry.matches(before).map_err(unreadable())? {
            return Err(CommitError::conflict(path));
        }
        if change.keeps_directory() {
            return Ok(());
        }

        if before.is_directory() {
            let unexpected = entry
                .unexpected_child(|name| self.position(&path.join(name)).is_some())
                .map_err(unreadable())?;
            if let Some(name) = unexpected {
                return Err(CommitError::conflict(&path.join(name)));
            }
        }

        entry.check_parent_writable().map_err(unwritable())
    }
}
