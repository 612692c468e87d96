//! Recovers from a commit that was cut short, using only the change set, its id and the disk.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::apply::{Commit, Transition};
use super::entry::{EntryHandle, is_missing};
use super::{Change, ChangeSet, CommitError};

/// How a path on disk compares with its change.
#[derive(Clone, Copy, PartialEq)]
enum PathState {
    Before,
    After,
    /// Someone else has changed the path, or something that the path depends on.
    Diverged,
}

impl ChangeSet {
    /// Reverts an [`apply`](Self::apply) of the same `id` that stopped at any point, and removes
    /// its temporary files. A roll-back can itself be stopped and run again.
    ///
    /// Returns the paths that were left alone because someone has changed them since. These include
    /// a new directory that holds such a path, and a path whose directory is gone.
    pub fn roll_back(&self, id: &str) -> Result<Vec<PathBuf>, CommitError> {
        let (transitions, left_alone) = self.plan_roll_back(id)?;
        Commit::new(&transitions).run()?;
        Ok(left_alone)
    }

    /// Removes the temporary files. Returns the transitions that restore `before`, and the paths
    /// that cannot be restored.
    pub(super) fn plan_roll_back(
        &self,
        id: &str,
    ) -> Result<(Vec<Transition<'_>>, Vec<PathBuf>), CommitError> {
        let transitions = self.transitions(id);
        for transition in &transitions {
            clean_up(transition).map_err(CommitError::of("clean up after", transition.path()))?;
        }

        let mut reversed = Vec::new();
        let mut left_alone = Vec::new();
        for (transition, state) in transitions.into_iter().zip(self.path_states()?) {
            match state {
                PathState::Before => {}
                PathState::After => reversed.push(transition.reversed()),
                PathState::Diverged => left_alone.push(transition.path().to_owned()),
            }
        }
        Ok((reversed, left_alone))
    }

    /// The state of each change's path, in the order of the changes.
    fn path_states(&self) -> Result<Vec<PathState>, CommitError> {
        let mut states = Vec::with_capacity(self.changes.len());

        // These are the set's paths that are directories now, or will be after the roll-back.
        let mut directories = HashSet::new();
        for change in &self.changes {
            let (state, is_directory) = self
                .examine(change, &directories)
                .map_err(CommitError::of("read", &change.path))?;
            if is_directory || (state == PathState::After && change.before.is_directory()) {
                directories.insert(change.path.as_path());
            }
            states.push(state);
        }

        // A new directory can only be removed if all its entries are, so go from the bottom up.
        for (index, change) in self.changes.iter().enumerate().rev() {
            let is_new_directory = change.after.is_directory() && !change.before.is_directory();
            if states[index] != PathState::After || !is_new_directory {
                continue;
            }

            let will_be_removed = |name: &OsStr| {
                self.position(&change.path.join(name))
                    .is_some_and(|child| states[child] == PathState::After)
            };
            let remaining = EntryHandle::at(&change.path)
                .and_then(|entry| entry.unexpected_child(will_be_removed))
                .map_err(CommitError::of("read", &change.path))?;
            if remaining.is_some() {
                states[index] = PathState::Diverged;
            }
        }

        Ok(states)
    }

    /// The state of one path, and whether the path is a directory now.
    fn examine(
        &self,
        change: &Change,
        directories: &HashSet<&Path>,
    ) -> io::Result<(PathState, bool)> {
        let entry = match EntryHandle::at(&change.path) {
            Err(error) if is_missing(&error) => {
                return Ok((self.state_without_parent(change, directories), false));
            }
            entry => entry?,
        };

        let state = if entry.matches(&change.before)? {
            PathState::Before
        } else if entry.matches(&change.after)? {
            PathState::After
        } else {
            PathState::Diverged
        };
        Ok((state, entry.is_directory()?))
    }

    /// The state of a path whose directory does not exist.
    fn state_without_parent(&self, change: &Change, directories: &HashSet<&Path>) -> PathState {
        match (change.before.exists(), change.after.exists()) {
            (false, _) if self.position(change.parent()).is_some() => PathState::Before,
            (true, false) if directories.contains(change.parent()) => PathState::After,
            _ => PathState::Diverged,
        }
    }
}

fn clean_up(transition: &Transition) -> io::Result<()> {
    match restore_half_replaced(transition) {
        Err(error) if is_missing(&error) => {}
        result => result?,
    }

    transition.remove_temporary_files()
}

/// Where the file system has no exchange, a replacement is two renames. A commit that stopped
/// between them has left both temporary files and nothing at the path, so the old one goes back.
fn restore_half_replaced(transition: &Transition) -> io::Result<()> {
    let old = EntryHandle::at(&transition.old_path)?;
    if !old.exists()? || !EntryHandle::at(&transition.new_path)?.exists()? {
        return Ok(());
    }

    match old.move_to(&EntryHandle::at(transition.path())?) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        result => result,
    }
}
