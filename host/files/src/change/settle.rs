//! Keeps change sets that share a directory from conflicting over it.

use std::ffi::OsStr;

use super::entry::EntryHandle;
use super::{ChangeSet, Content};

impl ChangeSet {
    /// Drops the creation of a directory that has appeared since, and the removal of a directory
    /// that has gained other entries. Two calls that each add a file to the same new directory then
    /// do not conflict, and either can be undone. No change to a file is affected.
    pub fn settle_directories(&mut self) {
        let mut dropped = vec![false; self.changes.len()];

        // The deepest paths go first, because a directory that stays keeps those above it.
        for (index, change) in self.changes.iter().enumerate().rev() {
            let path = &change.path;
            let will_be_removed = |name: &OsStr| {
                self.position(&path.join(name))
                    .is_some_and(|child| !dropped[child])
            };

            dropped[index] = match (&change.before, &change.after) {
                (Content::Absent, Content::Directory { .. }) => {
                    path.symlink_metadata().is_ok_and(|found| found.is_dir())
                }
                (Content::Directory { .. }, Content::Absent) => EntryHandle::at(path)
                    .and_then(|entry| entry.unexpected_child(will_be_removed))
                    .is_ok_and(|remaining| remaining.is_some()),
                _ => false,
            };
        }

        let mut dropped = dropped.into_iter();
        self.changes.retain(|_| dropped.next() == Some(false));
    }
}
