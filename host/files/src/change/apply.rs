//! Lands a change set, all of it or none.
//!
//! Everything new is first made under a temporary name. From then on there are only renames, and
//! what they displace is kept to the end, so that taking them back needs no free space.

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
    /// commit. After a kill or [`CommitError::Torn`], give the same `id` to [`roll_back`](Self::roll_back).
    pub fn apply(&self, id: &str) -> Result<(), CommitError> {
        Commit::new(&self.moves(id)).run()
    }

    /// One for each change, in the same order.
    pub(super) fn moves(&self, id: &str) -> Vec<Move<'_>> {
        // Hashed, so that any id gives a short and harmless name.
        let tag = &format!("{:x}", Sha256::digest(id))[..16];
        let mut moves: Vec<Move> = Vec::with_capacity(self.changes.len());
        for (index, change) in self.changes.iter().enumerate() {
            let parent = change.parent();
            let passing = self
                .position(parent)
                .filter(|&at| !self.changes[at].keeps_directory());
            let anchor = passing
                .and_then(|at| moves.get(at))
                .map_or(parent, |above| above.anchor);
            let [new, old] = ["new", "old"]
                .map(|suffix| anchor.join(format!(".toolpen-{tag}-{index}.{suffix}")));
            let attributes = self
                .attributes
                .each_ref()
                .map(|kept| kept.get(&change.path));
            moves.push(Move {
                change,
                from: &change.before,
                to: &change.after,
                attributes,
                anchor,
                new,
                old,
            });
        }
        moves
    }
}

/// A change, in either direction, with its temporary names.
pub(super) struct Move<'a> {
    pub change: &'a Change,
    pub from: &'a Content,
    pub to: &'a Content,
    /// Those that were kept for `from` and for `to`.
    pub attributes: [Option<&'a Attributes>; 2],
    /// The nearest directory above that is there both before and after. It holds `new` and `old`.
    pub anchor: &'a Path,
    /// Where `to` is made. An exchange leaves `from` here.
    pub new: PathBuf,
    /// Where `from` is set aside.
    pub old: PathBuf,
}

impl Move<'_> {
    pub fn reversed(mut self) -> Self {
        self.attributes.reverse();
        Self {
            from: self.to,
            to: self.from,
            ..self
        }
    }

    pub fn remove_leftovers(&self) -> io::Result<()> {
        for path in [&self.new, &self.old] {
            match EntryHandle::at(path).and_then(|place| place.remove()) {
                Err(error) if is_missing(&error) => {}
                result => result?,
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Stage(&'a Move<'a>),
    Sync,
    SetAside(&'a Move<'a>),
    Replace(&'a Move<'a>),
    Install(&'a Move<'a>),
    SetMode(&'a Move<'a>, u32, u32),
    Discard(&'a Move<'a>),
}

/// How to take back something that was done to a path.
enum Undo<'a> {
    Rename { from: &'a Path, to: &'a Path },
    Exchange(&'a Path),
    SetMode(u32),
}

/// A run through the steps that land some moves.
pub(super) struct Commit<'a> {
    moves: &'a [Move<'a>],
    flush: Flush<'a>,
    staged: Vec<&'a Move<'a>>,
    done: Vec<(&'a Path, Undo<'a>)>,
}

impl<'a> Commit<'a> {
    /// `moves` are sorted by path.
    pub fn new(moves: &'a [Move<'a>]) -> Self {
        Self {
            moves,
            flush: Flush::new(moves.len()),
            staged: Vec::new(),
            done: Vec::new(),
        }
    }

    pub fn run(mut self) -> Result<(), CommitError> {
        let result = self
            .steps()
            .into_iter()
            .try_for_each(|step| self.take(step));
        if result.is_err() {
            self.take_back()?;
        }
        result
    }

    /// A directory is emptied before it goes and filled after it comes, so it only moves empty.
    fn steps(&self) -> Vec<Step<'a>> {
        let renamed = self.moves.iter().filter(|it| !it.change.keeps_directory());
        let coming = renamed.clone().filter(|it| it.to.exists());
        let modes = self
            .moves
            .iter()
            .rev()
            .filter_map(|it| match (it.from, it.to) {
                (Content::Directory { mode: from }, Content::Directory { mode: to }) => {
                    Some(Step::SetMode(it, *from, *to))
                }
                _ => None,
            });
        (coming.clone().map(Step::Stage))
            .chain([Step::Sync])
            .chain(
                renamed
                    .clone()
                    .rev()
                    .filter(|it| !it.to.exists())
                    .map(Step::SetAside),
            )
            .chain(coming.map(|it| {
                if it.from.exists() {
                    Step::Replace(it)
                } else {
                    Step::Install(it)
                }
            }))
            .chain(modes)
            .chain([Step::Sync])
            .chain(renamed.filter(|it| it.from.exists()).map(Step::Discard))
            .collect()
    }

    fn take(&mut self, step: Step<'a>) -> Result<(), CommitError> {
        match step {
            Step::Stage(it) => self.stage(it),
            Step::Sync => self.flush.wait(),
            Step::SetAside(it) => {
                self.claim(it)?;
                self.rename(it, &it.change.path, &it.old)
                    .map_err(CommitError::of("remove", &it.change.path))
            }
            Step::Replace(it) => {
                self.claim(it)?;
                self.replace(it)
                    .map_err(CommitError::of("replace", &it.change.path))
            }
            Step::Install(it) => {
                self.flush.add_directory(it.change.parent());
                self.rename(it, &it.new, &it.change.path)
                    .map_err(CommitError::of("create", &it.change.path))
            }
            Step::SetMode(it, from, to) => {
                let path = &it.change.path;
                self.claim(it)?
                    .set_directory_mode(to)
                    .map_err(CommitError::of("set the mode of", path))?;
                self.flush.add_directory(path);
                self.done.push((path, Undo::SetMode(from)));
                Ok(())
            }
            Step::Discard(it) => {
                // The change has landed. A leftover is no reason to say otherwise.
                let _ = it.remove_leftovers();
                Ok(())
            }
        }
    }

    fn stage(&mut self, it: &'a Move<'a>) -> Result<(), CommitError> {
        let path = &it.change.path;
        let mut create = || {
            let [_, kept] = it.attributes;
            let replaced = match (kept, it.from, it.to) {
                (None, Content::File { .. }, Content::File { .. }) => {
                    Some(EntryHandle::at(path)?.attributes()?)
                }
                _ => None,
            };
            let place = EntryHandle::at(&it.new)?;
            self.staged.push(it);
            place.create(it.to, kept.or(replaced.as_ref()))
        };
        let file = create().map_err(CommitError::of("write", path))?;
        file.map_or(Ok(()), |file| self.flush.add_file(path, it.anchor, file))
    }

    /// Looks once more at what is about to be displaced. Editors do not take the commit lock, and
    /// staging can be slow.
    fn claim(&mut self, it: &'a Move<'a>) -> Result<EntryHandle<'a>, CommitError> {
        let path = &it.change.path;
        let look = || {
            let place = EntryHandle::at(path)?;
            let must_be_empty = it.from.is_directory() && !it.to.is_directory();
            let fits = place.matches(it.from)?
                && !(must_be_empty && place.unexpected_child(|_| false)?.is_some());
            Ok(fits.then_some(place))
        };
        self.flush.add_directory(it.change.parent());
        look()
            .map_err(CommitError::of("read", path))?
            .ok_or_else(|| CommitError::conflict(path))
    }

    fn replace(&mut self, it: &'a Move<'a>) -> io::Result<()> {
        let path = &it.change.path;
        if EntryHandle::at(&it.new)?.exchange(&EntryHandle::at(path)?)? {
            self.done.push((path, Undo::Exchange(&it.new)));
            return Ok(());
        }
        self.rename(it, path, &it.old)?;
        self.rename(it, &it.new, path)
    }

    fn rename(&mut self, it: &'a Move<'a>, from: &'a Path, to: &'a Path) -> io::Result<()> {
        EntryHandle::at(from)?.move_to(&EntryHandle::at(to)?)?;
        self.done
            .push((&it.change.path, Undo::Rename { from: to, to: from }));
        Ok(())
    }

    fn take_back(&mut self) -> Result<(), CommitError> {
        let torn = |path: &Path, cause| CommitError::Torn {
            path: path.to_owned(),
            cause,
        };
        let mut flush = Flush::new(self.done.len());
        while let Some((path, undo)) = self.done.pop() {
            undo.run(path).map_err(|cause| torn(path, cause))?;
            flush.add_directory(path.parent().unwrap_or(path));
        }
        for it in &self.staged {
            it.remove_leftovers()
                .map_err(|cause| torn(&it.change.path, cause))?;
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
                let exchanged = EntryHandle::at(other)?.exchange(&EntryHandle::at(path)?)?;
                exchanged
                    .then_some(())
                    .ok_or_else(|| io::ErrorKind::Unsupported.into())
            }
            Self::SetMode(mode) => EntryHandle::at(path)?.set_directory_mode(mode),
        }
    }
}

#[cfg(test)]
mod tests;
