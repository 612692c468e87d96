//! Whether a change set still fits the disk.

use rustix::io::Errno;

use super::entry::EntryHandle;
use super::{Change, ChangeSet, CommitError, Content};

impl ChangeSet {
    /// Succeeds when the set can be applied as things stand. It writes nothing.
    ///
    /// Every path must be exactly its `before`, with nothing but directories above it. Its parent
    /// must be writable, or be made by the set. A directory that goes must hold only what goes too.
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
            // The parent was checked first. Where it is no directory yet, nothing is under it.
            if !parent.before.is_directory() {
                return match parent.after {
                    Content::Directory { mode } if mode & 0o300 == 0o300 => Ok(()),
                    _ => Err(unwritable()(Errno::ACCESS.into())),
                };
            }
        }
        let place = EntryHandle::at(path).map_err(unreadable())?;
        if !place.matches(before).map_err(unreadable())? {
            return Err(CommitError::conflict(path));
        }
        if change.keeps_directory() {
            return Ok(());
        }
        if before.is_directory() {
            let stranger = place
                .unexpected_child(|name| self.position(&path.join(name)).is_some())
                .map_err(unreadable())?;
            if let Some(name) = stranger {
                return Err(CommitError::conflict(&path.join(name)));
            }
        }
        place.check_parent_writable().map_err(unwritable())
    }
}
