//! One name in one directory, reached without following a link.
//!
//! No handle is cached: a commit renames directories, and others may too, so a kept handle could
//! come to mean another path.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use rustix::fs::{self, Access, AtFlags, Dir, FileType, Mode, OFlags, RawMode, RenameFlags, Stat};
use rustix::io::Errno;

use super::attributes::Attributes;
use super::{Content, PERMISSIONS};

const NO_LINK: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
/// Should a FIFO or a terminal have taken a file's place, these flags keep the open harmless.
const READ: OFlags = NO_LINK.union(OFlags::NONBLOCK).union(OFlags::NOCTTY);
const LIST: OFlags = NO_LINK.union(OFlags::DIRECTORY);
#[cfg(target_os = "linux")]
const SEARCH: OFlags = LIST.union(OFlags::PATH);
#[cfg(not(target_os = "linux"))]
const SEARCH: OFlags = LIST;

/// Whether `error` says that a path leads nowhere, or only through a link.
pub(super) fn is_missing(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)
    )
}

/// A handle to the directory at `path` that can be listed and synced.
pub(super) fn open_directory(path: &Path) -> io::Result<OwnedFd> {
    Ok(fs::openat(reach(path)?, c".", LIST, Mode::empty())?)
}

fn reach(directory: &Path) -> io::Result<OwnedFd> {
    if !directory.is_absolute()
        || directory
            .components()
            .any(|component| component == Component::ParentDir)
    {
        return Err(Errno::INVAL.into());
    }
    // One call, where the kernel has it. The walk below gives the answer in every other case.
    #[cfg(target_os = "linux")]
    if let Ok(handle) = fs::openat2(
        fs::CWD,
        directory,
        SEARCH,
        Mode::empty(),
        fs::ResolveFlags::NO_SYMLINKS,
    ) {
        return Ok(handle);
    }
    let root = fs::open(c"/", SEARCH, Mode::empty())?;
    Ok(directory.iter().skip(1).try_fold(root, |parent, name| {
        fs::openat(parent, name, SEARCH, Mode::empty())
    })?)
}

/// A name, and a handle to the directory that it is in.
pub(super) struct Place<'a> {
    parent: OwnedFd,
    name: &'a OsStr,
}

impl<'a> Place<'a> {
    pub fn at(path: &'a Path) -> io::Result<Self> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        Ok(Self {
            parent: reach(parent)?,
            name,
        })
    }

    pub fn stat(&self) -> io::Result<Option<Stat>> {
        match fs::statat(&self.parent, self.name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            stat => Ok(Some(stat?)),
        }
    }

    pub fn is_directory(&self) -> io::Result<bool> {
        Ok(self
            .stat()?
            .is_some_and(|stat| FileType::from_raw_mode(stat.st_mode).is_dir()))
    }

    /// Whether exactly `content` is here. It reads no more than `content` is long.
    pub fn holds(&self, content: &Content) -> io::Result<bool> {
        let Some(stat) = self.stat()? else {
            return Ok(!content.exists());
        };
        let has_mode = |mode| Mode::from_raw_mode(stat.st_mode) == permissions(mode);
        Ok(match (content, FileType::from_raw_mode(stat.st_mode)) {
            (Content::Directory { mode }, FileType::Directory) => has_mode(*mode),
            (Content::File { mode, bytes }, FileType::RegularFile) => {
                has_mode(*mode)
                    && usize::try_from(stat.st_size) == Ok(bytes.len())
                    && self.reads_as(bytes)?
            }
            (Content::Link { target }, FileType::Symlink) => {
                fs::readlinkat(&self.parent, self.name, Vec::new())?.as_bytes()
                    == target.as_os_str().as_bytes()
            }
            _ => false,
        })
    }

    fn reads_as(&self, bytes: &[u8]) -> io::Result<bool> {
        let file = File::from(self.open(READ)?);
        let mut found = Vec::with_capacity(bytes.len() + 1);
        file.take(bytes.len() as u64 + 1).read_to_end(&mut found)?;
        Ok(found == bytes)
    }

    pub fn attributes(&self) -> io::Result<Attributes> {
        Attributes::of(self.open(READ)?.as_fd())
    }

    /// The name of an entry of the directory here that is not `expected`.
    pub fn stranger(&self, expected: impl Fn(&OsStr) -> bool) -> io::Result<Option<OsString>> {
        for entry in Dir::new(self.open(LIST)?)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name != "." && name != ".." && !expected(name) {
                return Ok(Some(name.to_owned()));
            }
        }
        Ok(None)
    }

    /// Succeeds when this process may add and remove names beside this one.
    pub fn check_writable(&self) -> io::Result<()> {
        Ok(fs::accessat(
            &self.parent,
            c".",
            Access::WRITE_OK | Access::EXEC_OK,
            AtFlags::EACCESS,
        )?)
    }

    /// Makes `content` here, where nothing may be yet. A file is returned unsynced.
    pub fn create(
        &self,
        content: &Content,
        attributes: Option<&Attributes>,
    ) -> io::Result<Option<File>> {
        // The mode comes last, because writing and a change of owner both clear the set-id bits.
        let finish = |made: BorrowedFd<'_>, mode| -> io::Result<()> {
            attributes
                .iter()
                .try_for_each(|attributes| attributes.give_to(made))?;
            Ok(fs::fchmod(made, permissions(mode))?)
        };
        match content {
            Content::Absent => {}
            Content::Link { target } => fs::symlinkat(target, &self.parent, self.name)?,
            Content::Directory { mode } => {
                fs::mkdirat(&self.parent, self.name, Mode::RWXU)?;
                finish(self.open(LIST)?.as_fd(), *mode)?;
            }
            Content::File { mode, bytes } => {
                let mut file = File::from(
                    self.open(NO_LINK | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?,
                );
                file.write_all(bytes)?;
                finish(file.as_fd(), *mode)?;
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    pub fn set_directory_mode(&self, mode: u32) -> io::Result<()> {
        Ok(fs::fchmod(self.open(LIST)?, permissions(mode))?)
    }

    /// Removes the file, link or empty directory here, if there is one.
    pub fn remove(&self) -> io::Result<()> {
        let Some(stat) = self.stat()? else {
            return Ok(());
        };
        let is_directory = FileType::from_raw_mode(stat.st_mode).is_dir();
        Ok(fs::unlinkat(
            &self.parent,
            self.name,
            if is_directory {
                AtFlags::REMOVEDIR
            } else {
                AtFlags::empty()
            },
        )?)
    }

    /// Moves what is here to `to`, and fails if something is there.
    pub fn move_to(&self, to: &Place) -> io::Result<()> {
        if self.rename(to, RenameFlags::NOREPLACE)? {
            return Ok(());
        }
        if to.stat()?.is_some() {
            return Err(Errno::EXIST.into());
        }
        Ok(fs::renameat(&self.parent, self.name, &to.parent, to.name)?)
    }

    /// Swaps the two in one step. `false` means that the file system cannot, as NFS cannot.
    pub fn exchange(&self, other: &Place) -> io::Result<bool> {
        self.rename(other, RenameFlags::EXCHANGE)
    }

    fn rename(&self, to: &Place, flags: RenameFlags) -> io::Result<bool> {
        match fs::renameat_with(&self.parent, self.name, &to.parent, to.name, flags) {
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
            result => Ok(result.map(|()| true)?),
        }
    }

    fn open(&self, flags: OFlags) -> io::Result<OwnedFd> {
        Ok(fs::openat(
            &self.parent,
            self.name,
            flags,
            Mode::RUSR | Mode::WUSR,
        )?)
    }
}

fn permissions(mode: u32) -> Mode {
    Mode::from_raw_mode((mode & PERMISSIONS) as RawMode)
}
