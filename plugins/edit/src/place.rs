//! The paths that the tools change.

use std::fmt;
use std::fs::{self, FileType};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use toolpen_common::{Target, absolute, show};
use toolpen_sdk::{Context, Failure, Result};

/// A path, and what was there when it was looked up. It displays as its name in a message.
#[derive(PartialEq)]
pub struct Place {
    path: PathBuf,
    shown: String,
    /// Links are not followed.
    found: Option<FileType>,
}

impl Place {
    /// A place to put something, whether or not it is taken.
    pub fn new(context: &Context, given: &str) -> Result<Self> {
        if given.ends_with('/') {
            return Err(Failure::new(
                "is_directory",
                format!("{given} names a directory. Add the file's name."),
            ));
        }
        let place = Self::at(context, absolute(context.workspace(), given)?)?;
        if place.exists() {
            return Ok(place);
        }
        // The file, or a directory above it, may exist with its accents encoded the other way.
        let mut accented = Path::new(given)
            .ancestors()
            .filter_map(Path::to_str)
            .filter(|part| !part.is_ascii());
        let respelt = accented.find_map(|part| {
            let rest = Path::new(given).strip_prefix(part).ok()?;
            Some(
                Target::find(context, Some(part))
                    .ok()?
                    .path
                    .iter()
                    .chain(rest)
                    .collect(),
            )
        });
        respelt.map_or(Ok(place), |path| Self::at(context, path))
    }

    /// Something that exists. The failure suggests the nearest name.
    pub fn existing(context: &Context, given: &str) -> Result<Self> {
        let place = Self::at(context, absolute(context.workspace(), given)?)?;
        if place.exists() {
            Ok(place)
        } else {
            Self::at(context, Target::find(context, Some(given))?.path)
        }
    }

    fn at(context: &Context, path: PathBuf) -> Result<Self> {
        let shown = show(&path, context.workspace());
        let mut place = Self {
            path,
            shown,
            found: None,
        };
        match place.path.symlink_metadata() {
            Ok(metadata) => place.found = Some(metadata.file_type()),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(place.failure(error)),
        }
        Ok(place)
    }

    pub fn exists(&self) -> bool {
        self.found.is_some()
    }

    pub fn is_dir(&self) -> bool {
        self.found.is_some_and(|found| found.is_dir())
    }

    pub fn expect_file(&self) -> Result<()> {
        if self.is_dir() {
            return Err(Failure::new(
                "is_directory",
                format!("{self} is a directory. Give the whole path of a file."),
            ));
        }
        Ok(())
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        self.expect_file()?;
        fs::read(&self.path).map_err(|error| self.failure(error))
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.expect_file()?;
        self.create(|path| fs::write(path, bytes))
            .map_err(|error| self.failure(error))
    }

    pub fn remove(&self) -> Result<()> {
        let removed = if self.is_dir() {
            fs::remove_dir(&self.path)
        } else {
            fs::remove_file(&self.path)
        };
        removed.map_err(|error| match error.kind() {
            ErrorKind::DirectoryNotEmpty => Failure::new(
                "not_empty",
                format!("{self} is not empty. Delete what it holds first."),
            ),
            _ => self.failure(error),
        })
    }

    /// Only a file replaces what is at `to`, and only another file.
    pub fn move_to(&self, to: &Self) -> Result<()> {
        if to.path.starts_with(&self.path) {
            return Err(Failure::new(
                "invalid_move",
                format!("{self} cannot move onto or into itself."),
            ));
        }
        if to.is_dir() || (self.is_dir() && to.exists()) {
            let message = format!("{to} already exists. Give the whole new path, name included.");
            return Err(Failure::new("already_exists", message));
        }
        let moved = if self.is_dir() {
            self.move_tree(to)
        } else {
            to.create(|to| fs::rename(&self.path, to))
        };
        moved.map_err(|error| match error.kind() {
            ErrorKind::DirectoryNotEmpty => Failure::new(
                "not_empty",
                format!("{self} holds hidden files, which cannot be moved."),
            ),
            _ => Failure::from(error).about(format!("moving {self} to {to}")),
        })
    }

    /// Goes entry by entry, because the sandbox does not rename directories.
    fn move_tree(&self, to: &Self) -> io::Result<()> {
        // All is listed before anything is made, so this ends even if a link puts `to` inside the tree.
        let (mut directories, mut files) = (vec![PathBuf::new()], Vec::new());
        let mut listed = 0;
        while let Some(directory) = directories.get(listed).cloned() {
            for entry in fs::read_dir(self.path.join(&directory))? {
                let entry = entry?;
                let list = if entry.file_type()?.is_dir() {
                    &mut directories
                } else {
                    &mut files
                };
                list.push(directory.join(entry.file_name()));
            }
            listed += 1;
        }
        let inner = &directories[1..];
        to.create(|to| fs::create_dir(to))?;
        inner
            .iter()
            .try_for_each(|directory| fs::create_dir(to.path.join(directory)))?;
        files
            .iter()
            .try_for_each(|file| fs::rename(self.path.join(file), to.path.join(file)))?;
        inner
            .iter()
            .rev()
            .try_for_each(|directory| fs::remove_dir(self.path.join(directory)))?;
        fs::remove_dir(&self.path)
    }

    /// Runs `make`, and makes the parents only if it misses them: a grant may cover this path alone.
    fn create(&self, make: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
        match (make(&self.path), self.path.parent()) {
            (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => {
                fs::create_dir_all(parent).and_then(|()| make(&self.path))
            }
            (made, _) => made,
        }
    }

    fn failure(&self, error: io::Error) -> Failure {
        Failure::from(error).about(self)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.shown.is_empty() {
            "."
        } else {
            &self.shown
        })
    }
}
