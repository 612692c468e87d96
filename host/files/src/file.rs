//! An open file.

use std::fs;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::buffer::spare_capacity;
use rustix::io::{Errno, pread, retry_on_intr};

use crate::overlay::StagedFile;
use crate::{Error, Metadata, Times};

/// An open regular file. It stays usable after its view is dropped or its name is removed.
///
/// All of a view's handles to one path show the same contents, whenever they were opened.
#[derive(Clone, Debug)]
pub struct File {
    inode: Arc<Inode>,
    writable: bool,
}

impl File {
    pub(crate) fn new(inode: Arc<Inode>, writable: bool) -> Self {
        Self { inode, writable }
    }

    /// Reads `length` bytes from `offset`, or fewer if the file ends first.
    pub fn read(&self, length: usize, offset: u64) -> Result<Vec<u8>, Error> {
        match &*self.inode.backing() {
            Backing::Disk(file) => Ok(read_disk(file, length, offset)?),
            Backing::Staged(staged) => Ok(staged.slice(length, offset).to_vec()),
        }
    }

    /// The file's current metadata.
    pub fn metadata(&self) -> Result<Metadata, Error> {
        Ok(self.inode.metadata()?)
    }

    /// Whether the file was opened for writing. If not, every change fails with `EBADF`.
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// Writes all of `bytes` at `offset`, or none of them. A gap before them reads as zeros.
    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<(), Error> {
        self.change(|staged| staged.write_at(bytes, offset))
    }

    /// Writes all of `bytes` at the end, or none of them.
    pub fn append(&self, bytes: &[u8]) -> Result<(), Error> {
        self.change(|staged| staged.write_at(bytes, staged.metadata().len))
    }

    /// Truncates the file, or extends it with zeros.
    pub fn set_len(&self, len: u64) -> Result<(), Error> {
        self.change(|staged| staged.set_len(len))
    }

    /// Sets the times that the call reads back, if the file is staged. They never reach the disk.
    pub fn set_times(&self, times: Times) {
        self.inode.set_times(times);
    }

    fn change(
        &self,
        change: impl FnOnce(&mut StagedFile) -> Result<(), Errno>,
    ) -> Result<(), Error> {
        if !self.writable {
            return Err(Errno::BADF.into());
        }
        Ok(change(self.inode.backing().staged()?)?)
    }
}

/// Reads with rustix's `pread`, which can fill memory that was not zeroed first. Most files are far
/// shorter than the length that a guest asks for.
fn read_disk(file: &fs::File, length: usize, offset: u64) -> Result<Vec<u8>, Errno> {
    let mut bytes = Vec::with_capacity(length);

    // On network and FUSE file systems, a short read does not prove that the file has ended.
    while bytes.len() < length {
        let next = offset.saturating_add(bytes.len() as u64);
        if retry_on_intr(|| pread(file, spare_capacity(&mut bytes), next))? == 0 {
            break;
        }
    }

    bytes.truncate(length);
    Ok(bytes)
}

/// A file apart from its name, shared by its handles and the overlay.
#[derive(Debug)]
pub(crate) struct Inode(Mutex<Backing>);

impl Inode {
    pub fn new(backing: Backing) -> Arc<Self> {
        Arc::new(Self(Mutex::new(backing)))
    }

    pub fn backing(&self) -> MutexGuard<'_, Backing> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn metadata(&self) -> Result<Metadata, Errno> {
        match &*self.backing() {
            Backing::Disk(file) => Ok(Metadata::of_file(&rustix::fs::fstat(file)?)),
            Backing::Staged(staged) => Ok(staged.metadata()),
        }
    }

    pub fn set_times(&self, times: Times) {
        if let Backing::Staged(staged) = &mut *self.backing() {
            staged.set_times(times);
        }
    }
}

/// Where a file's contents are. Staging moves them into memory, and open handles follow.
#[derive(Debug)]
pub(crate) enum Backing {
    Disk(fs::File),
    Staged(StagedFile),
}

impl Backing {
    /// The staged contents. Fails with `EBADF` if the contents are on disk.
    pub fn staged(&mut self) -> Result<&mut StagedFile, Errno> {
        match self {
            Self::Disk(_) => Err(Errno::BADF),
            Self::Staged(staged) => Ok(staged),
        }
    }
}
