//! One name in one directory, reached without following a link.
//!
//! No handle is cached: a commit renames directories, and other processes may too, so a cached
//! handle could come to mean another path.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};

use cap_std::fs::{Dir, DirBuilder, DirBuilderExt};
use rustix::fs::{Access, AtFlags, FileType, RenameFlags, Stat};
use rustix::io::Errno;

use super::attributes::Attributes;
use super::{Content, PERMISSIONS};
use crate::handle;
use crate::metadata::permission_bits;

/// Whether `error` says that a path leads nowhere, or only through a link.
pub(super) fn is_missing(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)
    )
}

/// Opens the directory at an absolute path, and fails if any name in the path is a link.
pub(super) fn open_resolved_dir(path: &Path) -> io::Result<Dir> {
    if !path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
        return Err(Errno::INVAL.into());
    }

    // `RESOLVE_NO_SYMLINKS`, which cap-std does not offer, does the whole walk in one system call.
    // If that call fails for any reason, the walk below gives the answer.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        if let Ok(fd) = openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            return Ok(Dir::from(fd));
        }
    }

    let mut directory = handle::open_root()?;
    for name in path.iter().skip(1) {
        directory = handle::open_dir(&directory, name)?;
    }
    Ok(directory)
}

/// A name, which need not exist, and a handle to its directory.
pub(super) struct EntryHandle<'a> {
    parent: Dir,
    name: &'a OsStr,
}

impl<'a> EntryHandle<'a> {
    pub fn at(path: &'a Path) -> io::Result<Self> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        Ok(Self {
            parent: open_resolved_dir(parent)?,
            name,
        })
    }

    pub fn exists(&self) -> io::Result<bool> {
        Ok(self.stat()?.is_some())
    }

    pub fn is_directory(&self) -> io::Result<bool> {
        Ok(self.file_type()? == Some(FileType::Directory))
    }

    /// Whether the entry is exactly `content`. Reads at most one byte more than `content` has.
    pub fn matches(&self, content: &Content) -> io::Result<bool> {
        let Some(stat) = self.stat()? else {
            return Ok(!content.exists());
        };

        let has_mode = |mode: u32| permission_bits(&stat) == mode & PERMISSIONS;
        Ok(match (content, FileType::from_raw_mode(stat.st_mode)) {
            (Content::Directory { mode }, FileType::Directory) => has_mode(*mode),
            (Content::File { mode, bytes }, FileType::RegularFile) => {
                has_mode(*mode)
                    && usize::try_from(stat.st_size) == Ok(bytes.len())
                    && self.has_bytes(bytes)?
            }
            // Comparing paths would ignore a doubled or a final slash.
            (Content::Link { target }, FileType::Symlink) => {
                self.parent.read_link_contents(self.name)?.as_os_str() == target.as_os_str()
            }
            _ => false,
        })
    }

    pub fn attributes(&self) -> io::Result<Attributes> {
        Attributes::read(&handle::open_to_read(&self.parent, self.name)?)
    }

    /// The first name in this directory that `is_expected` rejects.
    pub fn unexpected_child(
        &self,
        is_expected: impl Fn(&OsStr) -> bool,
    ) -> io::Result<Option<OsString>> {
        for entry in handle::entries(self.open_dir()?)? {
            let entry = entry?;
            let name = handle::entry_name(&entry);
            if !is_expected(name) {
                return Ok(Some(name.to_owned()));
            }
        }
        Ok(None)
    }

    /// Succeeds when this process may add and remove names in the entry's directory.
    pub fn check_parent_writable(&self) -> io::Result<()> {
        // cap-std cannot check access as the effective user.
        let access = Access::WRITE_OK | Access::EXEC_OK;
        rustix::fs::accessat(&self.parent, c".", access, AtFlags::EACCESS)?;
        Ok(())
    }

    /// Creates `content` under this name, which must be free. A new file is returned unsynced.
    pub fn create(
        &self,
        content: &Content,
        attributes: Option<&Attributes>,
    ) -> io::Result<Option<File>> {
        // The mode comes last, because writing and a change of owner both clear the set-id bits.
        let finish = |created: &File, mode: u32| {
            if let Some(attributes) = attributes {
                attributes.apply_to(created)?;
            }
            set_mode(created, mode)
        };

        match content {
            Content::Absent => {}
            Content::Link { target } => self.parent.symlink_contents(target, self.name)?,
            Content::Directory { mode } => {
                self.parent
                    .create_dir_with(self.name, DirBuilder::new().mode(0o700))?;
                finish(&self.open_dir()?, *mode)?;
            }
            Content::File { mode, bytes } => {
                let mut file = handle::create_private_file(&self.parent, self.name)?;
                file.write_all(bytes)?;
                finish(&file, *mode)?;
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    pub fn set_directory_mode(&self, mode: u32) -> io::Result<()> {
        set_mode(&self.open_dir()?, mode)
    }

    /// Removes the file, link or empty directory, if there is one.
    pub fn remove(&self) -> io::Result<()> {
        match self.file_type()? {
            None => Ok(()),
            Some(FileType::Directory) => self.parent.remove_dir(self.name),
            Some(_) => self.parent.remove_file(self.name),
        }
    }

    /// Renames the entry to `to`, and fails if that name is taken.
    pub fn move_to(&self, to: &EntryHandle) -> io::Result<()> {
        if self.rename_with(to, RenameFlags::NOREPLACE)? {
            return Ok(());
        }

        if to.exists()? {
            return Err(Errno::EXIST.into());
        }
        self.parent.rename(self.name, &to.parent, to.name)
    }

    /// Swaps two entries in one step. Returns `false` if the file system cannot, as NFS cannot.
    pub fn exchange(&self, other: &EntryHandle) -> io::Result<bool> {
        self.rename_with(other, RenameFlags::EXCHANGE)
    }

    /// Returns `false` if the file system does not support `flags`.
    fn rename_with(&self, to: &EntryHandle, flags: RenameFlags) -> io::Result<bool> {
        // cap-std has no `renameat2`.
        match rustix::fs::renameat_with(&self.parent, self.name, &to.parent, to.name, flags) {
            Ok(()) => Ok(true),
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
            Err(errno) => Err(errno.into()),
        }
    }

    fn stat(&self) -> io::Result<Option<Stat>> {
        match handle::stat(&self.parent, self.name) {
            Err(Errno::NOENT) => Ok(None),
            stat => Ok(Some(stat?)),
        }
    }

    fn file_type(&self) -> io::Result<Option<FileType>> {
        let stat = self.stat()?;
        Ok(stat.map(|stat| FileType::from_raw_mode(stat.st_mode)))
    }

    fn has_bytes(&self, expected: &[u8]) -> io::Result<bool> {
        let file = handle::open_to_read(&self.parent, self.name)?;

        // The extra byte shows whether the file has grown.
        let limit = expected.len() + 1;
        let mut found = Vec::with_capacity(limit);
        file.take(limit as u64).read_to_end(&mut found)?;
        Ok(found == expected)
    }

    fn open_dir(&self) -> io::Result<File> {
        handle::open_dir_to_read(&self.parent, self.name)
    }
}

fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode & PERMISSIONS))
}
