//! Recovery from a commit that was cut short. It needs only the change set, its id and the disk.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::apply::{Commit, Move};
use super::entry::{EntryHandle, is_missing};
use super::{Change, ChangeSet, CommitError};

/// What a path is now.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Before,
    After,
    /// Someone else has changed it, or something that it depends on.
    Foreign,
}

impl ChangeSet {
    /// Takes back an [`apply`](Self::apply) of the same `id` that stopped at any point, and removes
    /// its temporary files. It can itself be stopped and run again.
    ///
    /// Returns the paths that it left alone because someone has changed them since. Among them is
    /// a new directory that holds such a path, and a path whose directory is gone.
    pub fn roll_back(&self, id: &str) -> Result<Vec<PathBuf>, CommitError> {
        let (moves, left_alone) = self.way_back(id)?;
        Commit::new(&moves).run()?;
        Ok(left_alone)
    }

    /// Clears the leftovers away. Returns the moves that restore `before`, and the paths that have none.
    pub(super) fn way_back(&self, id: &str) -> Result<(Vec<Move<'_>>, Vec<PathBuf>), CommitError> {
        let moves = self.moves(id);
        for it in &moves {
            let cleared = or_missing(close_gap(it), ()).and_then(|()| it.remove_leftovers());
            cleared.map_err(CommitError::of("clean up after", &it.change.path))?;
        }
        let (mut back, mut left_alone) = (Vec::new(), Vec::new());
        for (it, state) in moves.into_iter().zip(self.states()?) {
            match state {
                State::Before => {}
                State::After => back.push(it.reversed()),
                State::Foreign => left_alone.push(it.change.path.clone()),
            }
        }
        Ok((back, left_alone))
    }

    fn states(&self) -> Result<Vec<State>, CommitError> {
        let mut states = Vec::with_capacity(self.changes.len());
        // The set's paths that are directories now, or will be again.
        let mut directories = HashSet::new();
        for change in &self.changes {
            let look = self.look(change, &directories);
            let (state, is_directory) = look.map_err(CommitError::of("read", &change.path))?;
            if is_directory || (state == State::After && change.before.is_directory()) {
                directories.insert(change.path.as_path());
            }
            states.push(state);
        }
        // From the bottom up: a new directory can only go if all that it holds goes.
        for (
            index,
            Change {
                path,
                before,
                after,
            },
        ) in self.changes.iter().enumerate().rev()
        {
            if states[index] == State::After && after.is_directory() && !before.is_directory() {
                let goes = |child: &Path| {
                    self.position(child)
                        .is_some_and(|at| states[at] == State::After)
                };
                let stranger = EntryHandle::at(path)
                    .and_then(|place| place.unexpected_child(|name| goes(&path.join(name))));
                if stranger.map_err(CommitError::of("read", path))?.is_some() {
                    states[index] = State::Foreign;
                }
            }
        }
        Ok(states)
    }

    /// The state of one path, and whether it is a directory now.
    fn look(&self, change: &Change, directories: &HashSet<&Path>) -> io::Result<(State, bool)> {
        let Some(place) = or_missing(EntryHandle::at(&change.path).map(Some), None)? else {
            let state = match (change.before.exists(), change.after.exists()) {
                (false, _) if self.position(change.parent()).is_some() => State::Before,
                (true, false) if directories.contains(change.parent()) => State::After,
                _ => State::Foreign,
            };
            return Ok((state, false));
        };
        let state = if place.matches(&change.before)? {
            State::Before
        } else if place.matches(&change.after)? {
            State::After
        } else {
            State::Foreign
        };
        Ok((state, place.is_directory()?))
    }
}

/// Without an exchange, a replacement is two renames. Stopped between them, it has both of its
/// temporary files and nothing at its path.
fn close_gap(it: &Move) -> io::Result<()> {
    let old = EntryHandle::at(&it.old)?;
    if !old.exists()? || !EntryHandle::at(&it.new)?.exists()? {
        return Ok(());
    }
    match old.move_to(&EntryHandle::at(&it.change.path)?) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        result => result,
    }
}

fn or_missing<T>(result: io::Result<T>, missing: T) -> io::Result<T> {
    result.or_else(|error| {
        if is_missing(&error) {
            Ok(missing)
        } else {
            Err(error)
        }
    })
}
