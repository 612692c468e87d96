//! The host's file system, reached by resolved paths. Nothing here checks permissions.
//!
//! Each system call takes a directory handle and a single name, and follows no link. Swapping a
//! link into a path that the gate has checked therefore cannot redirect the call.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Component, Path, PathBuf};

use cap_std::fs::Dir;
use rustix::fs::{Access, AtFlags, FileType, Stat};
use rustix::io::{Errno, Result};

use crate::fold::within;
use crate::handle::{self, errno};
use crate::{DirEntry, Kind, Metadata};

const MAX_HANDLES: usize = 16;

/// Keeps handles to recently used directories, so a long path costs no more than a short one.
#[derive(Debug, Default)]
pub(crate) struct Disk {
    /// The most recently used handle comes first.
    handles: Vec<(PathBuf, Dir)>,
}

impl Disk {
    /// Whether `path` is already known to be a directory, with no link on the way to it.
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
        handle::stat(parent, name)
    }

    /// Succeeds when the user may write to a file or a directory. A path with no write bit set is
    /// read-only for root too.
    pub fn check_writable(&mut self, path: &Path) -> Result<()> {
        if self.stat(path)?.st_mode & 0o222 == 0 {
            return Err(Errno::ACCESS);
        }

        // This uses rustix because cap-fs-ext does not export the modes that its `access` takes.
        // Older kernels always follow a link here, which is harmless in a call that only asks.
        let (parent, name) = self.parent(path)?;
        rustix::fs::accessat(parent, name, Access::WRITE_OK, AtFlags::empty())
    }

    /// The longest name that a directory can hold, in bytes.
    pub fn max_name(&mut self, path: &Path) -> Result<u64> {
        // cap-std has no `statvfs`.
        Ok(rustix::fs::fstatvfs(self.directory(path)?)?.f_namemax)
    }

    pub fn read_link(&mut self, path: &Path) -> Result<PathBuf> {
        let (parent, name) = self.parent(path)?;
        parent.read_link_contents(name).map_err(errno)
    }

    /// Opens a path that was a regular file a moment ago. Returns `None` if it no longer is one.
    pub fn open(&mut self, path: &Path) -> Result<Option<File>> {
        let (parent, name) = self.parent(path)?;
        let file = handle::open_to_read(parent, name).map_err(errno)?;

        let file_type = FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode);
        Ok(file_type.is_file().then_some(file))
    }

    /// The entries whose names are UTF-8, in no order.
    pub fn list(&mut self, path: &Path) -> Result<Vec<DirEntry>> {
        let directory = self.directory(path)?;
        let listing = handle::open_dir_to_read(directory, ".".as_ref()).map_err(errno)?;

        let mut entries = Vec::new();
        for entry in handle::entries(listing)? {
            let entry = entry?;
            let Ok(name) = entry.file_name().to_str() else {
                continue;
            };

            let file_type = match entry.file_type() {
                // Some file systems keep no types in their directories.
                FileType::Unknown => match handle::stat(directory, name.as_ref()) {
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
        let directory = self.directory(path)?;
        let listing = handle::open_dir_to_read(directory, ".".as_ref()).map_err(errno)?;

        for entry in handle::entries(listing)? {
            if !test(handle::entry_name(&entry?)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The directory that holds `path`, and the name of `path` in it. The root is `.` in itself.
    fn parent<'a>(&mut self, path: &'a Path) -> Result<(&Dir, &'a OsStr)> {
        match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => Ok((self.directory(parent)?, name)),
            _ => Ok((self.directory(path)?, OsStr::new("."))),
        }
    }

    /// A handle to `path`, opened name by name from the nearest directory that is already open.
    fn directory(&mut self, path: &Path) -> Result<&Dir> {
        match self.nearest_handle(path) {
            Some(index) => self.handles[..=index].rotate_right(1),
            None => self.hold("/".into(), handle::open_root().map_err(errno)?),
        }

        let reached = &self.handles[0].0;
        if reached.as_os_str() != path.as_os_str() {
            let rest = path.strip_prefix(reached).map_err(|_| Errno::INVAL)?;
            for component in rest.components() {
                let Component::Normal(name) = component else {
                    return Err(Errno::INVAL);
                };
                let (parent_path, parent) = &self.handles[0];
                let child = handle::open_dir(parent, name).map_err(errno)?;
                self.hold(parent_path.join(name), child);
            }
        }

        Ok(&self.handles[0].1)
    }

    /// The index of the handle to `path`, or else to its deepest ancestor that has one.
    fn nearest_handle(&self, path: &Path) -> Option<usize> {
        let held_paths = || self.handles.iter().map(|(held, _)| held);
        if let Some(index) = held_paths().position(|held| held.as_os_str() == path.as_os_str()) {
            return Some(index);
        }

        held_paths()
            .enumerate()
            .filter(|(_, held)| within(path, held))
            .max_by_key(|(_, held)| held.as_os_str().len())
            .map(|(index, _)| index)
    }

    fn hold(&mut self, path: PathBuf, directory: Dir) {
        self.handles.truncate(MAX_HANDLES - 1);
        self.handles.insert(0, (path, directory));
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

    /// Another process can swap any of these in between the walk and the open.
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

    /// `/dev/shm` is a tmpfs, which stores any timestamp.
    #[test]
    #[cfg(target_os = "linux")]
    fn the_earliest_timestamp_does_not_panic() {
        let Ok(file) = tempfile::NamedTempFile::new_in("/dev/shm") else {
            return;
        };
        let earliest = rustix::fs::Timespec {
            tv_sec: i64::MIN,
            tv_nsec: 0,
        };
        let times = rustix::fs::Timestamps {
            last_access: earliest,
            last_modification: earliest,
        };
        rustix::fs::futimens(&file, &times).unwrap();

        let path = file.path().canonicalize().unwrap();
        let mut disk = Disk::default();
        assert_eq!(disk.metadata(&path).unwrap().kind, Kind::File);
        assert!(disk.open(&path).unwrap().is_some());
    }
}
