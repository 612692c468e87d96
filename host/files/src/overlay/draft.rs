//! The contents of a staged file.

use std::path::PathBuf;
use std::time::SystemTime;

use rustix::io::{Errno, Result};

use super::umask::apply_umask;
use crate::quota::Charge;
use crate::{Content, Kind, Metadata, Times};

/// A file in memory. Every byte is paid for before it is allocated.
#[derive(Debug)]
pub(crate) struct Draft {
    bytes: Vec<u8>,
    charge: Charge,
    identity: u64,
    modified: Option<SystemTime>,
    accessed: Option<SystemTime>,
    /// `None` for a file that the guest made, until it takes the place of one that has a mode.
    pub(super) mode: Option<u32>,
    /// Whether it came from a file that may be moved but not written.
    pub(super) read_only: bool,
    /// The file on disk that it began as.
    pub(super) source: Option<PathBuf>,
}

impl Draft {
    pub fn empty(charge: Charge, identity: u64, mode: Option<u32>) -> Self {
        let now = Some(SystemTime::now());
        Self {
            bytes: Vec::new(),
            charge,
            identity,
            modified: now,
            accessed: now,
            mode,
            read_only: false,
            source: None,
        }
    }

    /// A copy of the file that `original` describes.
    pub fn copy(charge: Charge, original: Metadata, mode: u32, bytes: &[u8]) -> Result<Self> {
        let mut draft = Self::empty(charge, original.identity, Some(mode));
        draft.write_at(bytes, 0)?;
        (draft.modified, draft.accessed) = (original.modified, original.accessed);
        Ok(draft)
    }

    pub fn metadata(&self) -> Metadata {
        Metadata {
            kind: Kind::File,
            len: self.bytes.len() as u64,
            modified: self.modified,
            accessed: self.accessed,
            identity: self.identity,
        }
    }

    pub fn set_times(&mut self, times: Times) {
        self.accessed = times.accessed.or(self.accessed);
        self.modified = times.modified.or(self.modified);
    }

    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> usize {
        let rest = usize::try_from(offset)
            .ok()
            .and_then(|offset| self.bytes.get(offset..))
            .unwrap_or_default();
        let len = rest.len().min(buffer.len());
        buffer[..len].copy_from_slice(&rest[..len]);
        len
    }

    pub fn write_at(&mut self, bytes: &[u8], offset: u64) -> Result<()> {
        if !bytes.is_empty() {
            let end = self.grow(offset.checked_add(bytes.len() as u64).ok_or(Errno::FBIG)?)?;
            self.bytes[end - bytes.len()..end].copy_from_slice(bytes);
            self.modified = Some(SystemTime::now());
        }
        Ok(())
    }

    pub fn set_len(&mut self, len: u64) -> Result<()> {
        let len = self.grow(len)?;
        if len < self.bytes.len() {
            self.bytes.truncate(len);
            self.bytes.shrink_to_fit();
            self.charge.lower(len);
        }
        self.modified = Some(SystemTime::now());
        Ok(())
    }

    /// Gives up the contents, and what was paid for them.
    pub fn take(&mut self) -> Content {
        self.charge.lower(0);
        Content::File {
            mode: self.mode.unwrap_or_else(|| apply_umask(0o666)),
            bytes: std::mem::take(&mut self.bytes),
        }
    }

    /// Extends the file with zeros to at least `len`.
    fn grow(&mut self, len: u64) -> Result<usize> {
        let len = self.charge.raise(len)?;
        if len > self.bytes.capacity() {
            // Doubling keeps appends linear. The spare pages are not touched until they are paid for.
            let capacity = self
                .bytes
                .capacity()
                .saturating_mul(2)
                .min(self.charge.ceiling())
                .max(len);
            if self
                .bytes
                .try_reserve_exact(capacity - self.bytes.len())
                .is_err()
            {
                self.charge.lower(self.bytes.len());
                return Err(Errno::NOMEM);
            }
        }
        self.bytes.resize(len.max(self.bytes.len()), 0);
        Ok(len)
    }
}
