//! Applies a change set, all of it or none.
//!
//! Everything new is first created under a temporary name. From then on there are only renames, and
//! whatever a rename displaces is kept to the end, so that reverting needs no free space.

use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::attributes::Attributes;
use super::entry::{EntryHandle, is_missing};
use super::flush::Flush;
use super::{Change, ChangeSet, CommitError, Content};

impl ChangeSet {
    /// Makes every path its `after`, durably, or fails and leaves every path as it was.
    ///
    /// Call [`check`](Self::check) first. `id` names the temporary files and must be unique to this
    /// commit. After a kill or [`CommitError::Torn`], pass the same `id` to
    /// [`roll_back`](Self::roll_back).
    pub fn apply(&self, id: &str) -> Result<(), CommitError> {
        Commit::new(&self.transitions(id)).run()
    }

    /// One transition for each change, in the same order.
    pub(super) fn transitions(&self, id: &str) -> Vec<Transition<'_>> {
        // Hashing turns any id into a short and harmless name.
        let tag = &format!("{:x}", Sha256::digest(id))[..16];
        let [attributes_before, attributes_after] = &self.attributes;

        let mut transitions: Vec<Transition> = Vec::with_capacity(self.changes.len());
        for (index, change) in self.changes.iter().enumerate() {
            // A parent that the set creates or removes cannot hold the temporary files.
            let parent = self.position(change.parent());
            let staging_dir = match parent.and_then(|parent| transitions.get(parent)) {
                Some(parent) if !parent.change.keeps_directory() => parent.staging_dir,
                _ => change.parent(),
            };

            transitions.push(Transition {
                change,
                from: &change.before,
                to: &change.after,
                from_attributes: attributes_before.get(&change.path),
                to_attributes: attributes_after.get(&change.path),
                staging_dir,
                new_path: staging_dir.join(format!(".toolpen-{tag}-{index}.new")),
                old_path: staging_dir.join(format!(".toolpen-{tag}-{index}.old")),
            });
        }
        transitions
    }
}

/// A change in one direction, forwards or backwards, with the temporary names that it uses.
pub(super) struct Transition<'a> {
    pub change: &'a Change,
    from: &'a Content,
    to: &'a Content,
    from_attributes: Option<&'a Attributes>,
    to_attributes: Option<&'a Attributes>,
    /// The nearest ancestor that exists both before and after. It holds the temporary files.
    staging_dir: &'a Path,
    /// Where `to` is created. An exchange leaves `from` here.
    pub new_path: PathBuf,
    /// Where `from` is set aside.
    pub old_path: PathBuf,
}

impl<'a> Transition<'a> {
    pub fn path(&self) -> &'a Path {
        &self.change.path
    }

    pub fn reversed(self) -> Self {
        Self {
            from: self.to,
            to: self.from,
            from_attributes: self.to_attributes,
            to_attributes: self.from_attributes,
            ..self
        }
    }

    pub fn remove_temporary_files(&self) -> io::Result<()> {
        for path in [&self.new_path, &self.old_path] {
            match EntryHandle::at(path).and_then(|entry| entry.remove()) {
                Err(error) if is_missing(&error) => {}
                result => result?,
            }
        }
        Ok(())
    }

    /// A handle to the path if the path is still as `from` describes it.
    fn open_if_unchanged(&self) -> io::Result<Option<EntryHandle<'a>>> {
        let entry = EntryHandle::at(self.path())?;
        if !entry.matches(self.from)? {
            return Ok(None);
        }

        let must_be_empty = self.from.is_directory() && !self.to.is_directory();
        if must_be_empty && entry.unexpected_child(|_| false)?.is_some() {
            return Ok(None);
        }
        Ok(Some(entry))
    }
}

#[derive(Clone, Copy)]
enum Step<'a> {
    /// Create the new content under its temporary name.
    Stage(&'a Transition<'a>),
    /// Wait until everything done so far is on the disk.
    Sync,
    /// Rename a path that is being removed to its temporary name.
    SetAside(&'a Transition<'a>),
    /// Swap the new content with the old.
    Replace(&'a Transition<'a>),
    /// Rename the new content to a path that is vacant.
    Install(&'a Transition<'a>),
    /// Change the mode of a directory that stays.
    SetMode {
        transition: &'a Transition<'a>,
        from: u32,
        to: u32,
    },
    /// Delete the old content.
    Discard(&'a Transition<'a>),
}

/// How to revert something that was done to a path.
enum Undo<'a> {
    Rename { from: &'a Path, to: &'a Path },
    Exchange(&'a Path),
    SetMode(u32),
}

/// A commit in progress.
pub(super) struct Commit<'a> {
    transitions: &'a [Transition<'a>],
    flush: Flush<'a>,
    /// The transitions that may have a temporary file.
    staged: Vec<&'a Transition<'a>>,
    undo_log: Vec<(&'a Path, Undo<'a>)>,
}

impl<'a> Commit<'a> {
    /// `transitions` must be sorted by path.
    pub fn new(transitions: &'a [Transition<'a>]) -> Self {
        Self {
            transitions,
            flush: Flush::new(transitions.len()),
            staged: Vec::new(),
            undo_log: Vec::new(),
        }
    }

    pub fn run(mut self) -> Result<(), CommitError> {
        for step in self.steps() {
            if let Err(error) = self.run_step(step) {
                self.revert()?;
                return Err(error);
            }
        }
        Ok(())
    }

    /// Orders the work so that a directory is only ever renamed while it is empty: removals go
    /// from the bottom up, and additions from the top down.
    fn steps(&self) -> Vec<Step<'a>> {
        let renamed = self
            .transitions
            .iter()
            .filter(|transition| !transition.change.keeps_directory());
        let written = renamed.clone().filter(|transition| transition.to.exists());
        let removed = renamed.clone().filter(|transition| !transition.to.exists());
        let displaced = renamed.filter(|transition| transition.from.exists());

        let mut steps: Vec<_> = written.clone().map(Step::Stage).collect();
        steps.push(Step::Sync);

        steps.extend(removed.rev().map(Step::SetAside));
        for transition in written {
            if transition.from.exists() {
                steps.push(Step::Replace(transition));
            } else {
                steps.push(Step::Install(transition));
            }
        }
        for transition in self.transitions.iter().rev() {
            if let (&Content::Directory { mode: from }, &Content::Directory { mode: to }) =
                (transition.from, transition.to)
            {
                steps.push(Step::SetMode {
                    transition,
                    from,
                    to,
                });
            }
        }
        steps.push(Step::Sync);

        steps.extend(displaced.map(Step::Discard));
        steps
    }

    fn run_step(&mut self, step: Step<'a>) -> Result<(), CommitError> {
        match step {
            Step::Stage(transition) => self.stage(transition),
            Step::Sync => self.flush.wait(),
            Step::SetAside(transition) => self.set_aside(transition),
            Step::Replace(transition) => self.replace(transition),
            Step::Install(transition) => self.install(transition),
            Step::SetMode {
                transition,
                from,
                to,
            } => self.set_mode(transition, from, to),
            Step::Discard(transition) => {
                // The change has landed, so a leftover file must not make the commit fail.
                let _ = transition.remove_temporary_files();
                Ok(())
            }
        }
    }

    fn stage(&mut self, transition: &'a Transition<'a>) -> Result<(), CommitError> {
        let path = transition.path();
        let failed = || CommitError::of("write", path);

        // A file with no attributes of its own takes those of the file that it replaces.
        let inherited = match (transition.to_attributes, transition.from, transition.to) {
            (None, Content::File { .. }, Content::File { .. }) => {
                let replaced = EntryHandle::at(path).map_err(failed())?;
                Some(replaced.attributes().map_err(failed())?)
            }
            _ => None,
        };
        let attributes = transition.to_attributes.or(inherited.as_ref());

        let temporary = EntryHandle::at(&transition.new_path).map_err(failed())?;
        self.staged.push(transition);
        let file = temporary
            .create(transition.to, attributes)
            .map_err(failed())?;
        // The flush may open more handles, and a busy host has few to spare.
        drop(temporary);

        match file {
            Some(file) => self.flush.add_file(path, transition.staging_dir, file),
            None => Ok(()),
        }
    }

    fn set_aside(&mut self, transition: &'a Transition<'a>) -> Result<(), CommitError> {
        let path = transition.path();
        self.recheck(transition)?;

        self.rename(transition, path, &transition.old_path)
            .map_err(CommitError::of("remove", path))
    }

    fn replace(&mut self, transition: &'a Transition<'a>) -> Result<(), CommitError> {
        let path = transition.path();
        let failed = || CommitError::of("replace", path);
        self.recheck(transition)?;

        if exchange(&transition.new_path, path).map_err(failed())? {
            self.undo_log
                .push((path, Undo::Exchange(&transition.new_path)));
            return Ok(());
        }

        self.rename(transition, path, &transition.old_path)
            .map_err(failed())?;
        self.rename(transition, &transition.new_path, path)
            .map_err(failed())
    }

    fn install(&mut self, transition: &'a Transition<'a>) -> Result<(), CommitError> {
        let path = transition.path();
        self.flush.add_directory(transition.change.parent());

        self.rename(transition, &transition.new_path, path)
            .map_err(CommitError::of("create", path))
    }

    fn set_mode(
        &mut self,
        transition: &'a Transition<'a>,
        from: u32,
        to: u32,
    ) -> Result<(), CommitError> {
        let path = transition.path();
        self.recheck(transition)?
            .set_directory_mode(to)
            .map_err(CommitError::of("set the mode of", path))?;

        self.flush.add_directory(path);
        self.undo_log.push((path, Undo::SetMode(from)));
        Ok(())
    }

    /// Checks once more that a path is unchanged just before it is displaced. Editors do not take
    /// the commit lock, and staging can be slow.
    fn recheck(&mut self, transition: &'a Transition<'a>) -> Result<EntryHandle<'a>, CommitError> {
        let path = transition.path();
        self.flush.add_directory(transition.change.parent());

        transition
            .open_if_unchanged()
            .map_err(CommitError::of("read", path))?
            .ok_or_else(|| CommitError::conflict(path))
    }

    /// Renames `from` to `to`, and logs how to rename it back.
    fn rename(
        &mut self,
        transition: &'a Transition<'a>,
        from: &'a Path,
        to: &'a Path,
    ) -> io::Result<()> {
        EntryHandle::at(from)?.move_to(&EntryHandle::at(to)?)?;

        let undo = Undo::Rename { from: to, to: from };
        self.undo_log.push((transition.path(), undo));
        Ok(())
    }

    /// Reverts every step that has run, and removes the temporary files.
    fn revert(&mut self) -> Result<(), CommitError> {
        let torn = |path: &Path, cause| CommitError::Torn {
            path: path.to_owned(),
            cause,
        };

        let mut flush = Flush::new(self.undo_log.len());
        while let Some((path, undo)) = self.undo_log.pop() {
            undo.run(path).map_err(|cause| torn(path, cause))?;
            flush.add_directory(path.parent().unwrap_or(path));
        }

        for transition in &self.staged {
            transition
                .remove_temporary_files()
                .map_err(|cause| torn(transition.path(), cause))?;
        }

        flush.wait().map_err(|error| match error {
            CommitError::Io { path, cause, .. } => torn(&path, cause),
            other => other,
        })
    }
}

impl Undo<'_> {
    fn run(self, path: &Path) -> io::Result<()> {
        match self {
            Self::Rename { from, to } => EntryHandle::at(from)?.move_to(&EntryHandle::at(to)?),
            Self::Exchange(other) => {
                if exchange(other, path)? {
                    Ok(())
                } else {
                    Err(io::ErrorKind::Unsupported.into())
                }
            }
            Self::SetMode(mode) => EntryHandle::at(path)?.set_directory_mode(mode),
        }
    }
}

/// Swaps two paths in one step. Returns `false` if the file system cannot.
fn exchange(first: &Path, second: &Path) -> io::Result<bool> {
    EntryHandle::at(first)?.exchange(&EntryHandle::at(second)?)
}

#[cfg(test)]
mod tests;
