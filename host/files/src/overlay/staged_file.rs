//! The contents of a staged file.

use std::path::PathBuf;
use std::time::SystemTime;

use rustix::io::{Errno, Result};

use super::umask::apply_umask;
use crate::quota::Reservation;
use crate::{Content, Kind, Metadata, Times};

/// A file in memory. Every byte is reserved against the quota before it is allocated.
#[derive(Debug)]
pub(crate) struct StagedFile {
    bytes: Vec<u8>,
    reservation: Reservation,
    identity: u64,
    modified: Option<SystemTime>,
    accessed: Option<SystemTime>,
    /// `None` for a file that the guest created, until it replaces a file that has a mode.
    pub(super) mode: Option<u32>,
    /// Whether the original may be moved but not written.
    pub(super) read_only: bool,
    /// The path of the original on disk.
    pub(super) source: Option<PathBuf>,
}

impl StagedFile {
    pub fn empty(reservation: Reservation, identity: u64, mode: Option<u32>) -> Self {
        let now = Some(SystemTime::now());
        Self {
            bytes: Vec::new(),
            reservation,
            identity,
            modified: now,
            accessed: now,
            mode,
            read_only: false,
            source: None,
        }
    }

    /// A copy of the file that `original` describes.
    pub fn copy(
        reservation: Reservation,
        original: Metadata,
        mode: u32,
        bytes: &[u8],
    ) -> Result<Self> {
        let mut copy = Self::empty(reservation, original.identity, Some(mode));
        copy.write_at(bytes, 0)?;

        copy.modified = original.modified;
        copy.accessed = original.accessed;
        Ok(copy)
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

    /// The `length` bytes at `offset`, or fewer if the file ends first.
    pub fn slice(&self, length: usize, offset: u64) -> &[u8] {
        let offset = usize::try_from(offset).unwrap_or(usize::MAX);
        let rest = self.bytes.get(offset..).unwrap_or_default();
        rest.get(..length).unwrap_or(rest)
    }

    pub fn write_at(&mut self, bytes: &[u8], offset: u64) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }

        let end = offset.checked_add(bytes.len() as u64).ok_or(Errno::FBIG)?;
        let end = self.grow(end)?;
        self.bytes[end - bytes.len()..end].copy_from_slice(bytes);

        self.modified = Some(SystemTime::now());
        Ok(())
    }

    pub fn set_len(&mut self, len: u64) -> Result<()> {
        let len = self.grow(len)?;
        if len < self.bytes.len() {
            self.bytes.truncate(len);
            self.bytes.shrink_to_fit();
            self.reservation.shrink_to(len);
        }

        self.modified = Some(SystemTime::now());
        Ok(())
    }

    /// Takes the contents out, and releases their reservation.
    pub fn take(&mut self) -> Content {
        self.reservation.shrink_to(0);
        Content::File {
            mode: self.mode.unwrap_or_else(|| apply_umask(0o666)),
            bytes: std::mem::take(&mut self.bytes),
        }
    }

    /// Extends the file with zeros to at least `len`, and returns `len` as an index.
    fn grow(&mut self, len: u64) -> Result<usize> {
        let len = self.reservation.grow_to(len)?;

        if len > self.bytes.capacity() {
            // Doubling keeps appends linear. Spare pages are not touched until they are reserved.
            let doubled = self.bytes.capacity().saturating_mul(2);
            let capacity = doubled.min(self.reservation.limit()).max(len);
            let additional = capacity - self.bytes.len();
            if self.bytes.try_reserve_exact(additional).is_err() {
                self.reservation.shrink_to(self.bytes.len());
                return Err(Errno::NOMEM);
            }
        }

        self.bytes.resize(len.max(self.bytes.len()), 0);
        Ok(len)
    }
}
