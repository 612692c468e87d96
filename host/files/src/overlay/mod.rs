//! The disk with one call's staged changes laid over it. Nothing here checks permissions.
//!
//! This file reads through the overlay, and `stage` changes it.

mod observed;
mod stage;
mod staged_file;
mod table;
pub(crate) mod umask;

use std::cell::OnceCell;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::{Errno, Result};

use self::observed::Observations;
pub use self::stage::Stale;
pub(crate) use self::staged_file::StagedFile;
use self::table::{Node, StagedPaths};
use crate::disk::Disk;
use crate::file::{Backing, Inode};
use crate::quota::QuotaUsage;
use crate::read_set::Fingerprint;
use crate::{DirEntry, Kind, Metadata, Quota, QuotaMet};

/// Takes resolved paths, and answers as the disk would if the staged changes had been made.
#[derive(Debug)]
pub(crate) struct Overlay {
    disk: Disk,
    table: StagedPaths,
    /// Only a call that may write pays the cost of remembering what it read.
    tracks_reads: bool,
    observed: Observations,
    /// The first path that changed on disk between being observed and being staged.
    stale: Option<PathBuf>,
    quota: Quota,
    /// The usage is allocated on first use, since most calls write nothing.
    usage: OnceCell<Arc<QuotaUsage>>,
    files_created: u64,
}

impl Overlay {
    pub fn new(quota: Quota, tracks_reads: bool) -> Self {
        Self {
            disk: Disk::default(),
            table: StagedPaths::default(),
            tracks_reads,
            observed: Observations::default(),
            stale: None,
            quota,
            usage: OnceCell::new(),
            files_created: 0,
        }
    }

    pub fn quota_met(&self) -> Option<QuotaMet> {
        self.usage.get()?.met()
    }

    /// Whether `path` is already known to be a directory, with no link on the way to it.
    pub fn has_entered(&self, path: &Path) -> bool {
        self.disk.has_entered(path) && !self.is_staged(path)
    }

    /// Whether the guest has changed what is at `path`.
    pub fn is_staged(&self, path: &Path) -> bool {
        self.table.node(path).is_some()
    }

    /// Succeeds when `path` is a directory, and not a link to one.
    pub fn enter(&mut self, path: &Path) -> Result<()> {
        match self.staged(path)? {
            None => self.disk.enter(path),
            Some(Node::Directory { .. }) => Ok(()),
            Some(_) => Err(Errno::NOTDIR),
        }
    }

    pub fn metadata(&mut self, path: &Path) -> Result<Metadata> {
        match self.staged(path)? {
            None => self.disk.metadata(path),
            Some(Node::Absent) => Err(Errno::NOENT),
            Some(Node::File(inode)) => inode.metadata(),
            Some(&Node::Directory { created, .. }) => Ok(Metadata {
                modified: Some(created),
                ..Metadata::bare_directory(path)
            }),
        }
    }

    pub fn read_link(&mut self, path: &Path) -> Result<PathBuf> {
        if self.staged(path)?.is_some() {
            return Err(Errno::INVAL);
        }

        let target = self.disk.read_link(path)?;
        self.observe(path, None);
        Ok(target)
    }

    /// Opens a path that was a regular file a moment ago. Returns `None` if it no longer is one.
    pub fn open(&mut self, path: &Path) -> Result<Option<Arc<Inode>>> {
        if let Some(Node::File(inode)) = self.staged(path)? {
            return Ok(Some(inode.clone()));
        }

        let Some(file) = self.disk.open(path)? else {
            return Ok(None);
        };
        if self.tracks_reads {
            self.observed.open(path, file, self.quota.bytes).map(Some)
        } else {
            Ok(Some(Inode::new(Backing::Disk(file))))
        }
    }

    /// The entries whose names are UTF-8, in no order.
    pub fn list(&mut self, path: &Path) -> Result<Vec<DirEntry>> {
        let mut entries = match self.staged(path)? {
            None => self.list_disk(path)?,
            Some(Node::Directory { .. }) => Vec::new(),
            Some(_) => return Err(Errno::NOTDIR),
        };

        // A staged name hides the same name on disk.
        if self.table.children(path).next().is_some() {
            entries.retain(|entry| !self.is_staged(&path.join(&entry.name)));
        }

        entries.extend(self.table.children(path).filter_map(|(name, node)| {
            let kind = match node {
                Node::Absent => return None,
                Node::Directory { .. } => Kind::Directory,
                Node::File(_) => Kind::File,
            };
            let name = name.to_str()?.to_owned();
            Some(DirEntry { name, kind })
        }));
        Ok(entries)
    }

    /// Records that the guest has learnt what is at `path`, or has got `error` for that path.
    pub fn observe(&mut self, path: &Path, error: Option<Errno>) {
        if !self.tracks_reads
            || self.observed.contains(path)
            || !matches!(self.staged(path), Ok(None) | Err(Errno::NOENT))
        {
            return;
        }

        // If the guest found nothing, that is what it saw, whatever a second look would find.
        let stat = match error {
            Some(error) => Err(error),
            None => self.disk.stat(path),
        };
        match stat {
            Ok(stat) => self.observed.record(path, Some(Fingerprint::of(&stat))),
            Err(Errno::NOENT) => self.observed.record(path, None),
            Err(_) => self.observed.read_set.mark_incomplete(),
        }
    }

    fn list_disk(&mut self, path: &Path) -> Result<Vec<DirEntry>> {
        if self.tracks_reads {
            let fingerprint = Fingerprint::of(&self.disk.stat(path)?);
            self.observed.read_set.add(path, Some(fingerprint));
        }

        self.disk.list(path)
    }

    /// What is staged at `path`, or the error for a path that cannot exist after the staged
    /// changes. `None` leaves the answer to the disk.
    fn staged(&self, path: &Path) -> Result<Option<&Node>> {
        if self.table.is_empty() {
            return Ok(None);
        }

        match self.table.node(path) {
            Some(Node::Absent) => return Err(Errno::NOENT),
            Some(node) => return Ok(Some(node)),
            None => {}
        }

        let name = path.file_name().unwrap_or_default().as_bytes();
        match path.parent().and_then(|parent| self.table.node(parent)) {
            None => Ok(None),
            Some(Node::File(_)) => Err(Errno::NOTDIR),
            // The kernel never sees a name in a staged directory, so its checks are made here.
            Some(_) if name.contains(&0) => Err(Errno::INVAL),
            Some(&Node::Directory { max_name, .. }) if name.len() as u64 > max_name => {
                Err(Errno::NAMETOOLONG)
            }
            Some(_) => Err(Errno::NOENT),
        }
    }
}
