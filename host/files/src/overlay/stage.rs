//! Changes to the overlay. An operation that fails leaves what the guest sees as it was.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Read;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustix::fs::{FileType, Stat, fstat};
use rustix::io::{Errno, Result};

use super::table::{Node, StagedPath};
use super::umask::apply_umask;
use super::{Overlay, StagedFile};
use crate::file::{Backing, Inode};
use crate::handle::errno;
use crate::metadata::{hash, permission_bits};
use crate::quota::{QuotaUsage, Reservation, Side};
use crate::read_set::Fingerprint;
use crate::{Change, ChangeSet, Content, QuotaMet, ReadSet};

/// A path changed on disk after the call first saw it, and before the call staged it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{} changed while the call was running, so nothing was written; read it again and retry",
    path.display()
)]
pub struct Stale {
    /// The first such path.
    pub path: PathBuf,
}

impl Overlay {
    /// Creates an empty file at a vacant path.
    pub fn create_file(&mut self, path: &Path) -> Result<Arc<Inode>> {
        self.save_original(path)?;

        self.files_created += 1;
        let identity = hash(self.files_created);
        let mode = self.original_file_mode(path);
        let file = StagedFile::empty(self.reservation(Side::New), identity, mode);

        let inode = Inode::new(Backing::Staged(file));
        self.table.set(path, Node::File(inode.clone()));
        Ok(inode)
    }

    /// Prepares a regular file for writing.
    pub fn edit_file(&mut self, path: &Path, truncate: bool) -> Result<Arc<Inode>> {
        match self.table.node(path) {
            Some(Node::File(inode)) if inode.backing().staged()?.read_only => {
                return Err(Errno::ACCESS);
            }
            Some(_) => {}
            None => self.disk.check_writable(path)?,
        }

        let inode = self.load(path, !truncate)?;
        if truncate {
            inode.backing().staged()?.set_len(0)?;
        }
        Ok(inode)
    }

    /// Creates a directory at a vacant path.
    pub fn create_dir(&mut self, path: &Path) -> Result<()> {
        let parent = path.parent().ok_or(Errno::EXIST)?;
        let max_name = match self.staged(parent)? {
            Some(&Node::Directory { max_name, .. }) => max_name,
            _ => self.disk.max_name(parent)?,
        };
        self.save_original(path)?;

        // A directory that is removed and created again keeps its mode.
        let mode = match self.table.original(path) {
            Some(&Content::Directory { mode }) => mode,
            _ => apply_umask(0o777),
        };
        let directory = Node::Directory {
            mode,
            created: SystemTime::now(),
            max_name,
        };
        self.table.set(path, directory);
        Ok(())
    }

    /// Removes a directory that holds nothing, not even entries that a listing leaves out.
    pub fn remove_dir(&mut self, path: &Path) -> Result<()> {
        let is_removed = |(_, node): (_, &Node)| matches!(node, Node::Absent);
        if !self.table.children(path).all(is_removed) {
            return Err(Errno::NOTEMPTY);
        }

        // Every staged child is a removal, so a name on disk is gone if it is staged.
        let is_staged = |name: &OsStr| self.table.node(&path.join(name)).is_some();
        if self.table.node(path).is_none() && !self.disk.all_names(path, is_staged)? {
            return Err(Errno::NOTEMPTY);
        }

        self.remove(path)
    }

    /// Removes a file or a link.
    pub fn remove(&mut self, path: &Path) -> Result<()> {
        self.save_original(path)?;
        self.table.set(path, Node::Absent);
        Ok(())
    }

    /// Moves a regular file to where there is a file, a link or nothing.
    pub fn rename(&mut self, from: &Path, to: &Path) -> Result<()> {
        self.save_original(to)?;
        let inode = self.load(from, true)?;

        let replaced_mode = match self.table.node(to) {
            Some(Node::File(target)) => target.backing().staged()?.mode,
            _ => self.original_file_mode(to),
        };
        if let Some(mode) = replaced_mode {
            inode.backing().staged()?.mode.get_or_insert(mode);
        }

        self.table.set(to, Node::File(inode));
        self.table.set(from, Node::Absent);
        Ok(())
    }

    /// Takes everything that was staged and observed, and leaves the overlay empty.
    pub fn seal(&mut self) -> std::result::Result<(ChangeSet, ReadSet), Stale> {
        let mut changes = Vec::new();
        let mut sources = BTreeMap::new();
        for (path, staged) in take(&mut self.table).into_entries() {
            let after = match staged.after {
                None => continue,
                Some(Node::Absent) => Content::Absent,
                Some(Node::Directory { mode, .. }) => Content::Directory { mode },
                Some(Node::File(inode)) => {
                    let Backing::Staged(file) = &mut *inode.backing() else {
                        continue;
                    };
                    if let Some(source) = file.source.take()
                        && source != path
                    {
                        sources.insert(path.clone(), source);
                    }
                    file.take()
                }
            };
            changes.push(Change {
                path,
                before: staged.before,
                after,
            });
        }

        let read_set = take(&mut self.observed).read_set;
        match self.stale.take() {
            Some(path) => Err(Stale { path }),
            None => Ok((ChangeSet::new(changes).with_sources(sources), read_set)),
        }
    }

    /// Stages a regular file, with its contents only if `keep_contents` is set. Handles that are
    /// open to the file see the staged copy from now on.
    fn load(&mut self, path: &Path, keep_contents: bool) -> Result<Arc<Inode>> {
        if let Some(Node::File(inode)) = self.table.node(path) {
            return Ok(inode.clone());
        }

        self.save_original(path)?;
        let Some(Content::File { mode, bytes }) = self.table.original(path) else {
            return Err(Errno::STALE);
        };

        let bytes = if keep_contents { &bytes[..] } else { &[] };
        let metadata = self.disk.metadata(path)?;
        let mut file = StagedFile::copy(self.reservation(Side::New), metadata, *mode, bytes)?;
        file.read_only = self.disk.check_writable(path).is_err();
        file.source = Some(path.to_owned());

        let inode = match self.observed.inode(path) {
            Some(open) => {
                *open.backing() = Backing::Staged(file);
                open
            }
            None => Inode::new(Backing::Staged(file)),
        };
        self.table.set(path, Node::File(inode.clone()));
        Ok(inode)
    }

    /// Checks that `path` can be replaced, and saves what the disk has there if not yet saved.
    fn save_original(&mut self, path: &Path) -> Result<()> {
        // A commit renames into the directory, so even a change of contents must write to it.
        let parent = path.parent().ok_or(Errno::BUSY)?;
        let parent_on_disk = self.staged(parent)?.is_none();
        if parent_on_disk {
            self.disk.check_writable(parent)?;
        }

        if self.table.original(path).is_some() {
            return Ok(());
        }
        if self.table.len() >= self.quota.files {
            return Err(self.usage().exceeded(QuotaMet::Files));
        }

        let mut reservation = self.reservation(Side::Old);
        let before = if parent_on_disk {
            self.read_original(path, &mut reservation)?
        } else {
            Content::Absent
        };

        let staged = StagedPath {
            before,
            _reservation: reservation,
            after: None,
        };
        self.table.insert(path, staged);
        Ok(())
    }

    /// Reads what is on disk, and marks the call stale unless that is what the call first saw.
    fn read_original(&mut self, path: &Path, reservation: &mut Reservation) -> Result<Content> {
        let (content, fingerprint) = match self.disk.stat(path) {
            Ok(stat) => {
                let (content, stat) = self.read_existing(path, stat, reservation)?;
                (content, Some(Fingerprint::of(&stat)))
            }
            Err(Errno::NOENT) => (Content::Absent, None),
            Err(error) => return Err(error),
        };

        let bytes = match &content {
            Content::File { bytes, .. } => &bytes[..],
            _ => &[],
        };
        if !self.observed.is_unchanged(path, fingerprint, bytes) {
            self.stale.get_or_insert_with(|| path.to_owned());
        }
        Ok(content)
    }

    /// The content of the entry that `stat` describes, and the entry's status after the read.
    fn read_existing(
        &mut self,
        path: &Path,
        stat: Stat,
        reservation: &mut Reservation,
    ) -> Result<(Content, Stat)> {
        let mode = permission_bits(&stat);
        match FileType::from_raw_mode(stat.st_mode) {
            FileType::Directory => Ok((Content::Directory { mode }, stat)),
            FileType::Symlink => {
                let target = self.disk.read_link(path)?;
                Ok((Content::Link { target }, stat))
            }
            _ => {
                let file = self.disk.open(path)?.ok_or(Errno::STALE)?;
                let len = stat.st_size.try_into().unwrap_or(0);

                let mut bytes = Vec::new();
                bytes
                    .try_reserve_exact(reservation.grow_to(len)?)
                    .map_err(|_| Errno::NOMEM)?;
                (&file).take(len).read_to_end(&mut bytes).map_err(errno)?;

                // A status taken after the read also catches a write made during the read.
                Ok((Content::File { mode, bytes }, fstat(&file)?))
            }
        }
    }

    fn original_file_mode(&self, path: &Path) -> Option<u32> {
        match self.table.original(path)? {
            Content::File { mode, .. } => Some(*mode),
            _ => None,
        }
    }

    fn reservation(&self, side: Side) -> Reservation {
        Reservation::new(self.usage(), side)
    }

    fn usage(&self) -> &Arc<QuotaUsage> {
        self.usage
            .get_or_init(|| Arc::new(QuotaUsage::new(self.quota.clone())))
    }
}
