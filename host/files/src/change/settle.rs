//! Directories that several changes share.

use super::entry::EntryHandle;
use super::{Change, ChangeSet, Content};

impl ChangeSet {
    /// Drops the making of a directory that has appeared since, and the removal of one that has
    /// gained other entries. Two calls that each add a file to the same new directory do not
    /// conflict, and either can be undone. No file's change is affected.
    pub fn settle_directories(&mut self) {
        let mut settled = vec![false; self.changes.len()];
        // Deepest first, because a directory that stays keeps those above it.
        for (
            index,
            Change {
                path,
                before,
                after,
            },
        ) in self.changes.iter().enumerate().rev()
        {
            let goes = |name: &std::ffi::OsStr| {
                self.position(&path.join(name))
                    .is_some_and(|entry| !settled[entry])
            };
            settled[index] = match (before, after) {
                (Content::Absent, Content::Directory { .. }) => {
                    path.symlink_metadata().is_ok_and(|it| it.is_dir())
                }
                (Content::Directory { .. }, Content::Absent) => EntryHandle::at(path)
                    .and_then(|place| place.unexpected_child(goes))
                    .is_ok_and(|stranger| stranger.is_some()),
                _ => false,
            };
        }
        let mut settled = settled.into_iter();
        self.changes.retain(|_| settled.next() == Some(false));
    }
}
