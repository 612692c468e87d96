//! The host's file system, reached by resolved paths. Nothing here judges a path.
//!
//! Each system call takes a directory handle and a single name, and follows no link. A path that
//! was judged therefore cannot be made to mean another place by swapping a link into it.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{self, Access, AtFlags, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::{Errno, Result};

use crate::fold::within;
use crate::{DirEntry, Kind, Metadata};

const MAX_HANDLES: usize = 16;

const READ: OFlags = OFlags::RDONLY
    .union(OFlags::NOFOLLOW)
    .union(OFlags::CLOEXEC);
const LIST: OFlags = READ.union(OFlags::DIRECTORY);
/// `O_PATH` passes through directories that may be searched but not listed.
#[cfg(target_os = "linux")]
const SEARCH: OFlags = LIST.union(OFlags::PATH);
#[cfg(not(target_os = "linux"))]
const SEARCH: OFlags = LIST;

/// Keeps handles to recently used directories, so a long path costs no more than a short one.
#[derive(Debug, Default)]
pub(crate) struct Disk {
    /// The most recently used comes first.
    handles: Vec<(PathBuf, OwnedFd)>,
}

impl Disk {
    /// Whether `path` was seen to be a directory, with no link on the way to it.
    pub fn has_entered(&self, path: &Path) -> bool {
        self.handles.iter().any(|(held, _)| within(held, path))
    }

    /// Succeeds when `path` is a directory, and not a link to one.
    pub fn enter(&mut self, path: &Path) -> Result<()> {
        self.directory(path).map(drop)
    }

    pub fn metadata(&mut self, path: &Path) -> Result<Metadata> {
        Ok(Metadata::at(path, &self.stat(path)?))
    }

    pub fn stat(&mut self, path: &Path) -> Result<Stat> {
        let (parent, name) = self.parent(path)?;
        fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)
    }

    /// Whether the user may write to a file or a directory. What is marked read-only for everyone
    /// is so for root too.
    pub fn check_writable(&mut self, path: &Path) -> Result<()> {
        if self.stat(path)?.st_mode & 0o222 == 0 {
            return Err(Errno::ACCESS);
        }
        let (parent, name) = self.parent(path)?;
        // Older kernels cannot be told not to follow a link here. It only asks, and acts on nothing.
        fs::accessat(parent, name, Access::WRITE_OK, AtFlags::empty())
    }

    /// The longest name that a directory can hold, in bytes.
    pub fn max_name(&mut self, path: &Path) -> Result<u64> {
        Ok(fs::fstatvfs(self.directory(path)?)?.f_namemax)
    }

    pub fn read_link(&mut self, path: &Path) -> Result<PathBuf> {
        let (parent, name) = self.parent(path)?;
        let target = fs::readlinkat(parent, name, Vec::new())?;
        Ok(OsString::from_vec(target.into_bytes()).into())
    }

    /// Opens what was just seen to be a regular file. `None` means that it no longer is one.
    pub fn open(&mut self, path: &Path) -> Result<Option<OwnedFd>> {
        let (parent, name) = self.parent(path)?;
        // Should a FIFO or a terminal have taken its place, these flags keep the open harmless.
        let flags = READ | OFlags::NONBLOCK | OFlags::NOCTTY;
        let handle = fs::openat(parent, name, flags, Mode::empty())?;
        let regular = FileType::from_raw_mode(fs::fstat(&handle)?.st_mode).is_file();
        Ok(regular.then_some(handle))
    }

    /// The entries whose names are UTF-8, in no order.
    pub fn list(&mut self, path: &Path) -> Result<Vec<DirEntry>> {
        let directory = self.directory(path)?;
        let mut entries = Vec::new();
        for entry in Dir::new(fs::openat(directory, c".", LIST, Mode::empty())?)? {
            let entry = entry?;
            let name = match entry.file_name().to_str() {
                Ok("." | "..") | Err(_) => continue,
                Ok(name) => name,
            };
            let file_type = match entry.file_type() {
                // Some file systems keep no types in their directories.
                FileType::Unknown => match fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW) {
                    Err(Errno::NOENT) => continue,
                    stat => FileType::from_raw_mode(stat?.st_mode),
                },
                known => known,
            };
            entries.push(DirEntry {
                name: name.to_owned(),
                kind: Kind::of(file_type),
            });
        }
        Ok(entries)
    }

    /// Whether every name in a directory, UTF-8 or not, passes `test`.
    pub fn all_names(&mut self, path: &Path, test: impl Fn(&OsStr) -> bool) -> Result<bool> {
        for entry in Dir::new(fs::openat(
            self.directory(path)?,
            c".",
            LIST,
            Mode::empty(),
        )?)? {
            match entry?.file_name().to_bytes() {
                b"." | b".." => {}
                name if test(OsStr::from_bytes(name)) => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    fn parent<'a>(&mut self, path: &'a Path) -> Result<(BorrowedFd<'_>, &'a OsStr)> {
        let (parent, name) = path
            .parent()
            .zip(path.file_name())
            .unwrap_or((path, OsStr::new(".")));
        Ok((self.directory(parent)?, name))
    }

    /// A handle to `path`, opened name by name from the nearest directory that is held.
    fn directory(&mut self, path: &Path) -> Result<BorrowedFd<'_>> {
        let held = || self.handles.iter().map(|(held, _)| held).enumerate();
        let above = || {
            held()
                .filter(|(_, held)| within(path, held))
                .max_by_key(|(_, held)| held.as_os_str().len())
        };
        let nearest = held()
            .find(|(_, held)| held.as_os_str() == path.as_os_str())
            .or_else(above);
        match nearest {
            Some((index, _)) => self.handles[..=index].rotate_right(1),
            None => self.hold("/".into(), fs::open(c"/", SEARCH, Mode::empty())?),
        }
        let reached = &self.handles[0].0;
        if reached.as_os_str() != path.as_os_str() {
            let rest = path.strip_prefix(reached).map_err(|_| Errno::INVAL)?;
            for component in rest.components() {
                let Component::Normal(name) = component else {
                    return Err(Errno::INVAL);
                };
                let (parent, handle) = &self.handles[0];
                self.hold(
                    parent.join(name),
                    fs::openat(handle, name, SEARCH, Mode::empty())?,
                );
            }
        }
        Ok(self.handles[0].1.as_fd())
    }

    fn hold(&mut self, path: PathBuf, handle: OwnedFd) {
        self.handles.truncate(MAX_HANDLES - 1);
        self.handles.insert(0, (path, handle));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn handles_are_bounded() {
        let root = tempfile::tempdir().unwrap();
        let deep = root.path().canonicalize().unwrap().join("d/".repeat(40));
        std::fs::create_dir_all(&deep).unwrap();
        let mut disk = Disk::default();
        disk.enter(&deep).unwrap();
        assert_eq!(disk.handles.len(), MAX_HANDLES);
    }

    /// What a swap between the walk and the open would leave behind.
    #[test]
    fn opens_nothing_but_a_regular_file_and_follows_no_link() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        std::fs::write(root.join("file"), "").unwrap();
        std::os::unix::fs::symlink("file", root.join("link")).unwrap();
        std::os::unix::fs::symlink(".", root.join("here")).unwrap();
        let made = std::process::Command::new("mkfifo")
            .arg(root.join("fifo"))
            .status();
        assert!(made.unwrap().success());

        let mut disk = Disk::default();
        assert!(disk.open(&root.join("file")).unwrap().is_some());
        assert!(disk.open(&root.join("fifo")).unwrap().is_none());
        assert!(disk.open(&root.join("link")).is_err());
        assert!(disk.open(&root.join("here/file")).is_err());
    }
}
