//! The disk with one call's staged changes laid over it. Nothing here judges a path.
//!
//! This file reads through the overlay, and `stage` changes it.

mod draft;
mod seen;
mod stage;
mod table;
mod umask;

use std::cell::OnceCell;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::{Errno, Result};

pub(crate) use self::draft::Draft;
use self::seen::Seen;
pub use self::stage::Stale;
use self::table::{Node, Table};
use crate::disk::Disk;
use crate::file::{Body, Inode};
use crate::quota::Ledger;
use crate::witness::Fingerprint;
use crate::{DirEntry, Kind, Metadata, Quota, QuotaMet};

/// Takes resolved paths, and answers as the disk would if the changes had been made to it.
#[derive(Debug)]
pub(crate) struct Overlay {
    disk: Disk,
    table: Table,
    /// Only a call that may write pays for remembering what it read.
    watchful: bool,
    seen: Seen,
    stale: Option<PathBuf>,
    quota: Quota,
    /// Made on first use, since most calls write nothing.
    ledger: OnceCell<Arc<Ledger>>,
    files_created: u64,
}

impl Overlay {
    pub fn new(quota: Quota, watchful: bool) -> Self {
        let (disk, table, seen, ledger) = Default::default();
        Self {
            disk,
            table,
            watchful,
            seen,
            stale: None,
            quota,
            ledger,
            files_created: 0,
        }
    }

    pub fn quota_met(&self) -> Option<QuotaMet> {
        self.ledger.get()?.met()
    }

    /// Whether `path` was seen to be a directory, with no link on the way to it.
    pub fn has_entered(&self, path: &Path) -> bool {
        self.disk.has_entered(path) && self.table.node(path).is_none()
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

    /// Opens what was just seen to be a regular file. `None` means that it no longer is one.
    pub fn open(&mut self, path: &Path) -> Result<Option<Arc<Inode>>> {
        if let Some(Node::File(inode)) = self.staged(path)? {
            return Ok(Some(inode.clone()));
        }
        match self.disk.open(path)? {
            Some(handle) if self.watchful => {
                self.seen.open(path, handle, self.quota.bytes).map(Some)
            }
            handle => Ok(handle.map(|handle| Inode::new(Body::Disk(handle)))),
        }
    }

    /// The entries whose names are UTF-8, in no order.
    pub fn list(&mut self, path: &Path) -> Result<Vec<DirEntry>> {
        let mut entries = match self.staged(path)? {
            None => self.list_disk(path)?,
            Some(Node::Directory { .. }) => Vec::new(),
            Some(_) => return Err(Errno::NOTDIR),
        };
        if self.table.children(path).next().is_some() {
            entries.retain(|entry| self.table.node(&path.join(&entry.name)).is_none());
        }
        entries.extend(self.table.children(path).filter_map(|(name, node)| {
            let kind = match node {
                Node::Absent => return None,
                Node::Directory { .. } => Kind::Directory,
                Node::File(_) => Kind::File,
            };
            Some(DirEntry {
                name: name.to_str()?.to_owned(),
                kind,
            })
        }));
        Ok(entries)
    }

    /// Notes that the guest has learnt what is at `path`, or has got `error` for it.
    pub fn observe(&mut self, path: &Path, error: Option<Errno>) {
        if !self.watchful
            || self.seen.knows(path)
            || !matches!(self.staged(path), Ok(None) | Err(Errno::NOENT))
        {
            return;
        }
        // If the guest found nothing, that is what it saw, whatever a second look would find.
        match error.map_or_else(|| self.disk.stat(path), Err) {
            Ok(stat) => self.seen.note(path, Some(Fingerprint::of(&stat))),
            Err(Errno::NOENT) => self.seen.note(path, None),
            Err(_) => self.seen.witness.give_up(),
        }
    }

    fn list_disk(&mut self, path: &Path) -> Result<Vec<DirEntry>> {
        if self.watchful {
            self.seen
                .witness
                .add(path, Some(Fingerprint::of(&self.disk.stat(path)?)));
        }
        self.disk.list(path)
    }

    /// What is staged at `path`, or the error for a path that staging has left with nothing.
    /// `None` leaves the answer to the disk.
    fn staged(&self, path: &Path) -> Result<Option<&Node>> {
        if self.table.len() == 0 {
            return Ok(None);
        }
        let name = path.file_name().unwrap_or_default().as_bytes();
        match (
            self.table.node(path),
            path.parent().and_then(|parent| self.table.node(parent)),
        ) {
            (Some(Node::Absent), _) => Err(Errno::NOENT),
            (Some(node), _) => Ok(Some(node)),
            (None, None) => Ok(None),
            (None, Some(Node::File(_))) => Err(Errno::NOTDIR),
            // No system call sees a name in a staged directory, so its checks are made here.
            _ if name.contains(&0) => Err(Errno::INVAL),
            (None, Some(&Node::Directory { max_name, .. })) if name.len() as u64 > max_name => {
                Err(Errno::NAMETOOLONG)
            }
            (None, Some(_)) => Err(Errno::NOENT),
        }
    }
}
