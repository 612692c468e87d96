//! Changing the overlay. An operation that fails leaves what the guest sees as it was.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Read;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustix::fs::{FileType, fstat};
use rustix::io::{Errno, Result};

use super::table::{Node, Staged};
use super::umask::apply_umask;
use super::{Draft, Overlay};
use crate::file::{Body, Inode};
use crate::metadata::{hash, permission_bits};
use crate::quota::{Charge, Ledger, Side};
use crate::witness::Fingerprint;
use crate::{Change, ChangeSet, Content, QuotaMet, ReadSet};

/// A path changed on disk between a call's first seeing it and staging it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} changed while the call was running, so nothing was written; read it again and retry", path.display())]
pub struct Stale {
    /// The first such path.
    pub path: PathBuf,
}

impl Overlay {
    /// Makes an empty file where there is nothing.
    pub fn create_file(&mut self, path: &Path) -> Result<Arc<Inode>> {
        self.save(path)?;
        self.files_created += 1;
        let draft = Draft::empty(
            self.charge(Side::New),
            hash(self.files_created),
            self.saved_file_mode(path),
        );
        let inode = Inode::new(Body::Staged(draft));
        self.table.set(path, Node::File(inode.clone()));
        Ok(inode)
    }

    /// Readies a regular file for writing.
    pub fn edit_file(&mut self, path: &Path, truncate: bool) -> Result<Arc<Inode>> {
        match self.table.node(path) {
            Some(Node::File(inode)) if inode.draft(|draft| draft.read_only)? => {
                return Err(Errno::ACCESS);
            }
            Some(_) => {}
            None => self.disk.check_writable(path)?,
        }
        let inode = self.load(path, !truncate)?;
        if truncate {
            inode.draft(|draft| draft.set_len(0))??;
        }
        Ok(inode)
    }

    /// Makes a directory where there is nothing.
    pub fn create_dir(&mut self, path: &Path) -> Result<()> {
        let parent = path.parent().ok_or(Errno::EXIST)?;
        let max_name = match self.staged(parent)? {
            Some(&Node::Directory { max_name, .. }) => max_name,
            _ => self.disk.max_name(parent)?,
        };
        self.save(path)?;
        let mode = match self.table.get(path) {
            Some(&Staged {
                before: Content::Directory { mode },
                ..
            }) => mode,
            _ => apply_umask(0o777),
        };
        self.table.set(
            path,
            Node::Directory {
                mode,
                created: SystemTime::now(),
                max_name,
            },
        );
        Ok(())
    }

    /// Removes a directory that holds nothing, not even what a listing leaves out.
    pub fn remove_dir(&mut self, path: &Path) -> Result<()> {
        let removed = |name: &OsStr| self.table.node(&path.join(name)).is_some();
        let empty = self
            .table
            .children(path)
            .all(|(_, node)| matches!(node, Node::Absent))
            && (self.table.node(path).is_some() || self.disk.all_names(path, removed)?);
        if empty {
            self.remove(path)
        } else {
            Err(Errno::NOTEMPTY)
        }
    }

    /// Removes a file or a link.
    pub fn remove(&mut self, path: &Path) -> Result<()> {
        self.save(path)?;
        self.table.set(path, Node::Absent);
        Ok(())
    }

    /// Moves a regular file to where there is a file, a link or nothing.
    pub fn rename(&mut self, from: &Path, to: &Path) -> Result<()> {
        self.save(to)?;
        let inode = self.load(from, true)?;
        let replaced = match self.table.node(to) {
            Some(Node::File(target)) => target.draft(|draft| draft.mode)?,
            _ => self.saved_file_mode(to),
        };
        inode.draft(|draft| draft.mode = draft.mode.or(replaced))?;
        self.table.set(to, Node::File(inode));
        self.table.set(from, Node::Absent);
        Ok(())
    }

    /// Whether the guest has changed what is at `path`.
    pub fn is_staged(&self, path: &Path) -> bool {
        self.table.node(path).is_some()
    }

    /// Takes everything that was staged and seen.
    pub fn seal(&mut self) -> std::result::Result<(ChangeSet, ReadSet), Stale> {
        let mut sources = BTreeMap::new();
        let changes = take(&mut self.table)
            .into_entries()
            .filter_map(|(path, staged)| {
                let after = match staged.after? {
                    Node::Absent => Content::Absent,
                    Node::Directory { mode, .. } => Content::Directory { mode },
                    Node::File(inode) => {
                        let (source, content) = inode
                            .draft(|draft| (draft.source.take(), draft.take()))
                            .ok()?;
                        sources.extend(
                            source
                                .filter(|source| *source != path)
                                .map(|source| (path.clone(), source)),
                        );
                        content
                    }
                };
                Some(Change {
                    path,
                    before: staged.before,
                    after,
                })
            });
        let sealed = (
            ChangeSet::new(changes.collect()).with_sources(sources),
            take(&mut self.seen).witness,
        );
        self.stale
            .take()
            .map_or(Ok(sealed), |path| Err(Stale { path }))
    }

    /// Brings a regular file into memory, under the handles that are open to it. Its contents come
    /// along only if `keep` is set.
    fn load(&mut self, path: &Path, keep: bool) -> Result<Arc<Inode>> {
        if let Some(Node::File(inode)) = self.table.node(path) {
            return Ok(inode.clone());
        }
        self.save(path)?;
        let Some(Staged {
            before: Content::File { mode, bytes },
            ..
        }) = self.table.get(path)
        else {
            return Err(Errno::STALE);
        };
        let bytes = if keep { &bytes[..] } else { &[] };
        let mut draft = Draft::copy(
            self.charge(Side::New),
            self.disk.metadata(path)?,
            *mode,
            bytes,
        )?;
        draft.read_only = self.disk.check_writable(path).is_err();
        draft.source = Some(path.to_owned());
        let inode = match self.seen.inode(path) {
            Some(open) => {
                *open.body() = Body::Staged(draft);
                open
            }
            None => Inode::new(Body::Staged(draft)),
        };
        self.table.set(path, Node::File(inode.clone()));
        Ok(inode)
    }

    /// Checks that `path` can be replaced, and saves what the disk has there if that is not yet done.
    fn save(&mut self, path: &Path) -> Result<()> {
        // A commit renames into the directory, so even a change of contents needs to write to it.
        let parent = path.parent().ok_or(Errno::BUSY)?;
        let parent_on_disk = self.staged(parent)?.is_none();
        if parent_on_disk {
            self.disk.check_writable(parent)?;
        }
        if self.table.get(path).is_some() {
            return Ok(());
        }
        if self.table.len() >= self.quota.files {
            return Err(self.ledger().refuse(QuotaMet::Files));
        }
        let mut charge = self.charge(Side::Old);
        let before = if parent_on_disk {
            self.read_original(path, &mut charge)?
        } else {
            Content::Absent
        };
        self.table.insert(
            path,
            Staged {
                before,
                _charge: charge,
                after: None,
            },
        );
        Ok(())
    }

    /// Reads what is on disk, and marks the call stale unless that is what it first saw.
    fn read_original(&mut self, path: &Path, charge: &mut Charge) -> Result<Content> {
        let (content, stat) = match self.disk.stat(path) {
            Err(Errno::NOENT) => (Content::Absent, None),
            Err(error) => return Err(error),
            Ok(stat) => match FileType::from_raw_mode(stat.st_mode) {
                FileType::Directory => (
                    Content::Directory {
                        mode: permission_bits(&stat),
                    },
                    Some(stat),
                ),
                FileType::Symlink => (
                    Content::Link {
                        target: self.disk.read_link(path)?,
                    },
                    Some(stat),
                ),
                _ => {
                    let file = self.disk.open(path)?.ok_or(Errno::STALE)?;
                    let len = stat.st_size.try_into().unwrap_or(0);
                    let mut bytes = Vec::new();
                    bytes
                        .try_reserve_exact(charge.raise(len)?)
                        .map_err(|_| Errno::NOMEM)?;
                    let read = (&file).take(len).read_to_end(&mut bytes);
                    read.map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))?;
                    // Looking after the read also catches a write made during it.
                    (
                        Content::File {
                            mode: permission_bits(&stat),
                            bytes,
                        },
                        Some(fstat(&file)?),
                    )
                }
            },
        };
        let bytes = if let Content::File { bytes, .. } = &content {
            &bytes[..]
        } else {
            &[]
        };
        if !self
            .seen
            .agrees(path, stat.as_ref().map(Fingerprint::of), bytes)
        {
            self.stale.get_or_insert_with(|| path.to_owned());
        }
        Ok(content)
    }

    fn saved_file_mode(&self, path: &Path) -> Option<u32> {
        match self.table.get(path)?.before {
            Content::File { mode, .. } => Some(mode),
            _ => None,
        }
    }

    fn charge(&self, side: Side) -> Charge {
        Charge::new(self.ledger(), side)
    }

    fn ledger(&self) -> &Arc<Ledger> {
        self.ledger
            .get_or_init(|| Arc::new(Ledger::new(self.quota.clone())))
    }
}
