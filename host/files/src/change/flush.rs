//! Makes a commit's writes durable without waiting for the disk once per file.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs;
use rustix::io::Errno;

use super::CommitError;
use super::place::{is_missing, open_directory};

/// How many written files are held open, so that the disk works on all of them at once.
const BATCH: usize = 16;
/// Past this many changes, one sync of the whole file system beats one of each file.
const MANY: usize = 64;

/// What has been written and is not yet known to be on the disk.
pub(super) struct Flush<'a> {
    whole_file_system: bool,
    files: Vec<(&'a Path, File)>,
    directories: HashSet<&'a Path>,
}

impl<'a> Flush<'a> {
    pub fn new(changes: usize) -> Self {
        let whole_file_system = cfg!(target_os = "linux") && changes > MANY;
        Self {
            whole_file_system,
            files: Vec::new(),
            directories: HashSet::new(),
        }
    }

    /// Adds a file that was written in `directory` and will be known as `path`.
    pub fn add_file(
        &mut self,
        path: &'a Path,
        directory: &'a Path,
        file: File,
    ) -> Result<(), CommitError> {
        if self.whole_file_system {
            self.add_directory(directory);
            return Ok(());
        }
        // Starts the write-back and does not wait for it. As a hint, it is free to fail.
        #[cfg(target_os = "linux")]
        let _ = fs::fadvise(&file, 0, None, fs::Advice::DontNeed);
        self.files.push((path, file));
        if self.files.len() < BATCH {
            Ok(())
        } else {
            self.wait()
        }
    }

    pub fn add_directory(&mut self, path: &'a Path) {
        self.directories.insert(path);
    }

    /// Returns when all that was added is durable.
    pub fn wait(&mut self) -> Result<(), CommitError> {
        for (path, file) in self.files.drain(..) {
            file.sync_all().map_err(CommitError::of("write", path))?;
        }
        let mut devices = HashSet::new();
        for path in std::mem::take(&mut self.directories) {
            match self.sync_directory(path, &mut devices) {
                // One that the set removed needs no sync, and some file systems have none for directories.
                Err(error)
                    if is_missing(&error) || Errno::from_io_error(&error) == Some(Errno::INVAL) => {
                }
                // A directory that can be written but not read gives no handle to sync.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => fs::sync(),
                result => result.map_err(CommitError::of("sync", path))?,
            }
        }
        Ok(())
    }

    fn sync_directory(&self, path: &Path, synced_devices: &mut HashSet<fs::Dev>) -> io::Result<()> {
        let directory = open_directory(path)?;
        if !self.whole_file_system {
            fs::fsync(directory)?;
        } else if synced_devices.insert(fs::fstat(&directory)?.st_dev) {
            #[cfg(target_os = "linux")]
            fs::syncfs(directory)?;
        }
        Ok(())
    }
}
