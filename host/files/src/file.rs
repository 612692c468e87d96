//! An open file.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::buffer::spare_capacity;
use rustix::io::{Errno, pread, retry_on_intr};

use crate::overlay::Draft;
use crate::{Error, Metadata, Times};

/// An open regular file. It outlives the view that opened it, and its own name.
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

    /// Reads `length` bytes from `offset`. There are fewer only if the file ends first.
    pub fn read(&self, length: usize, offset: u64) -> Result<Vec<u8>, Error> {
        match &*self.inode.body() {
            Body::Disk(handle) => Ok(read_disk(handle, length, offset)?),
            Body::Staged(draft) => {
                let mut bytes = vec![
                    0;
                    draft
                        .metadata()
                        .len
                        .saturating_sub(offset)
                        .min(length as u64) as usize
                ];
                draft.read_at(&mut bytes, offset);
                Ok(bytes)
            }
        }
    }

    /// The file's metadata as it is now.
    pub fn metadata(&self) -> Result<Metadata, Error> {
        Ok(self.inode.metadata()?)
    }

    /// Whether it was opened for writing. If not, every change fails with `EBADF`.
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// Writes all of `bytes` at `offset`, or none of them. A gap before them reads as zeros.
    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<(), Error> {
        self.change(|draft| draft.write_at(bytes, offset))
    }

    /// Writes all of `bytes` at the end, or none of them.
    pub fn append(&self, bytes: &[u8]) -> Result<(), Error> {
        self.change(|draft| draft.write_at(bytes, draft.metadata().len))
    }

    /// Cuts the file, or extends it with zeros.
    pub fn set_len(&self, len: u64) -> Result<(), Error> {
        self.change(|draft| draft.set_len(len))
    }

    /// Sets the times that the call reads back, if the file is staged. They never reach the disk.
    pub fn set_times(&self, times: Times) {
        self.inode.set_times(times);
    }

    fn change(&self, change: impl FnOnce(&mut Draft) -> Result<(), Errno>) -> Result<(), Error> {
        if !self.writable {
            return Err(Errno::BADF.into());
        }
        Ok(self.inode.draft(change)??)
    }
}

/// Reads into memory that is not zeroed first, since most files fill little of it.
fn read_disk(handle: &std::fs::File, length: usize, offset: u64) -> Result<Vec<u8>, Errno> {
    let mut bytes = Vec::with_capacity(length);
    // A short read is no proof of the end on network and FUSE file systems.
    while bytes.len() < length {
        let next = offset.saturating_add(bytes.len() as u64);
        if retry_on_intr(|| pread(handle, spare_capacity(&mut bytes), next))? == 0 {
            break;
        }
    }
    bytes.truncate(length);
    Ok(bytes)
}

/// A file apart from its name, shared by its handles and the overlay.
#[derive(Debug)]
pub(crate) struct Inode(Mutex<Body>);

/// Where a file's contents are. Staging moves them from the disk to memory under open handles.
#[derive(Debug)]
pub(crate) enum Body {
    Disk(std::fs::File),
    Staged(Draft),
}

impl Inode {
    pub fn new(body: Body) -> Arc<Self> {
        Arc::new(Self(Mutex::new(body)))
    }

    pub fn body(&self) -> MutexGuard<'_, Body> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn metadata(&self) -> Result<Metadata, Errno> {
        match &*self.body() {
            Body::Disk(handle) => Ok(Metadata::of_file(&rustix::fs::fstat(handle)?)),
            Body::Staged(draft) => Ok(draft.metadata()),
        }
    }

    pub fn set_times(&self, times: Times) {
        if let Body::Staged(draft) = &mut *self.body() {
            draft.set_times(times);
        }
    }

    /// Acts on the staged contents. Fails with `EBADF` if there are none.
    pub fn draft<T>(&self, act: impl FnOnce(&mut Draft) -> T) -> Result<T, Errno> {
        match &mut *self.body() {
            Body::Disk(_) => Err(Errno::BADF),
            Body::Staged(draft) => Ok(act(draft)),
        }
    }
}
