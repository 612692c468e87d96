//! The staged paths, kept by directory so that a listing costs only its own entries.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use crate::Content;
use crate::file::Inode;
use crate::quota::Charge;

/// What the guest left at a path.
#[derive(Debug)]
pub(super) enum Node {
    Absent,
    /// Nothing on disk shows through it.
    Directory {
        mode: u32,
        created: SystemTime,
        max_name: u64,
    },
    File(Arc<Inode>),
}

#[derive(Debug)]
pub(super) struct Staged {
    pub before: Content,
    /// Pays for `before`.
    pub _charge: Charge,
    /// `None` while the disk still shows, so that an operation can fail after saving `before`.
    pub after: Option<Node>,
}

#[derive(Debug, Default)]
pub(super) struct Table {
    directories: BTreeMap<OsString, BTreeMap<OsString, Staged>>,
    len: usize,
}

impl Table {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, path: &Path) -> Option<&Staged> {
        if self.len == 0 {
            return None;
        }
        let (parent, name) = split(path);
        self.directories.get(parent)?.get(name)
    }

    pub fn node(&self, path: &Path) -> Option<&Node> {
        self.get(path)?.after.as_ref()
    }

    pub fn children(&self, directory: &Path) -> impl Iterator<Item = (&OsStr, &Node)> {
        let entries = self
            .directories
            .get(directory.as_os_str())
            .into_iter()
            .flatten();
        entries.filter_map(|(name, staged)| Some((name.as_os_str(), staged.after.as_ref()?)))
    }

    /// Adds a path that is not here yet.
    pub fn insert(&mut self, path: &Path, staged: Staged) {
        let (parent, name) = split(path);
        self.directories
            .entry(parent.to_owned())
            .or_default()
            .insert(name.to_owned(), staged);
        self.len += 1;
    }

    /// Sets what is at a path that was inserted. One that came and went is forgotten.
    pub fn set(&mut self, path: &Path, node: Node) {
        let (parent, name) = split(path);
        let Some(entries) = self.directories.get_mut(parent) else {
            return;
        };
        let Some(staged) = entries.get_mut(name) else {
            return;
        };
        if !matches!((&staged.before, &node), (Content::Absent, Node::Absent)) {
            staged.after = Some(node);
            return;
        }
        entries.remove(name);
        self.len -= 1;
        if entries.is_empty() {
            self.directories.remove(parent);
        }
    }

    pub fn into_entries(self) -> impl Iterator<Item = (PathBuf, Staged)> {
        self.directories.into_iter().flat_map(|(parent, entries)| {
            entries
                .into_iter()
                .map(move |(name, staged)| (Path::new(&parent).join(name), staged))
        })
    }
}

fn split(path: &Path) -> (&OsStr, &OsStr) {
    (
        path.parent().unwrap_or(path).as_os_str(),
        path.file_name().unwrap_or_default(),
    )
}
