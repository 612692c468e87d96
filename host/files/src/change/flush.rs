//! Makes a commit's writes durable without waiting for the disk once per file.
//!
//! cap-std has no `fadvise`, `sync` or `syncfs`, so this module uses rustix for them.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::io::Errno;

use super::CommitError;
use super::entry::{is_missing, open_resolved_dir};
use crate::handle;

/// How many written files are held open, so that the disk works on all of them at once.
const BATCH_SIZE: usize = 16;
/// Past this many changes, one sync of the whole file system is faster than one of each file.
const SYNCFS_THRESHOLD: usize = 64;

/// The files and directories that were written and are not yet known to be on the disk.
pub(super) struct Flush<'a> {
    whole_file_system: bool,
    files: Vec<(&'a Path, File)>,
    directories: HashSet<&'a Path>,
}

impl<'a> Flush<'a> {
    pub fn new(change_count: usize) -> Self {
        Self {
            whole_file_system: cfg!(target_os = "linux") && change_count > SYNCFS_THRESHOLD,
            files: Vec::new(),
            directories: HashSet::new(),
        }
    }

    /// Adds a file that was written in `directory` and will be renamed to `path`.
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

        // This hint starts the write-back without waiting for it. A failure costs only time.
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed);

        self.files.push((path, file));
        if self.files.len() >= BATCH_SIZE {
            self.wait()?;
        }
        Ok(())
    }

    pub fn add_directory(&mut self, path: &'a Path) {
        self.directories.insert(path);
    }

    /// Returns when everything that was added is durable.
    pub fn wait(&mut self) -> Result<(), CommitError> {
        for (path, file) in self.files.drain(..) {
            file.sync_all().map_err(CommitError::of("write", path))?;
        }

        let mut synced_devices = HashSet::new();
        for path in std::mem::take(&mut self.directories) {
            match self.sync_directory(path, &mut synced_devices) {
                // A directory that the set removed needs no sync.
                Err(error) if is_missing(&error) => {}
                // Some file systems cannot sync a directory.
                Err(error) if Errno::from_io_error(&error) == Some(Errno::INVAL) => {}
                // A directory that can be written but not read gives no handle to sync.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => rustix::fs::sync(),
                result => result.map_err(CommitError::of("sync", path))?,
            }
        }
        Ok(())
    }

    fn sync_directory(&self, path: &Path, synced_devices: &mut HashSet<u64>) -> io::Result<()> {
        let directory = handle::open_dir_to_read(&open_resolved_dir(path)?, ".".as_ref())?;

        if !self.whole_file_system {
            // On macOS, `File::sync_all` would also flush the whole drive's cache.
            rustix::fs::fsync(directory)?;
        } else if synced_devices.insert(directory.metadata()?.dev()) {
            #[cfg(target_os = "linux")]
            rustix::fs::syncfs(directory)?;
        }
        Ok(())
    }
}
