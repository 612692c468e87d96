//! The staged paths, grouped by directory so that a listing costs only its own entries.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use crate::Content;
use crate::file::Inode;
use crate::quota::Reservation;

/// What the guest left at a path.
#[derive(Debug)]
pub(super) enum Node {
    Absent,
    /// A new directory. Nothing on disk shows through it.
    Directory {
        mode: u32,
        created: SystemTime,
        /// The longest name that the directory can hold, in bytes.
        max_name: u64,
    },
    File(Arc<Inode>),
}

#[derive(Debug)]
pub(super) struct StagedPath {
    pub before: Content,
    /// The quota that `before` takes up.
    pub _reservation: Reservation,
    /// `None` while the guest still sees the disk, so an operation can fail after saving `before`.
    pub after: Option<Node>,
}

#[derive(Debug, Default)]
pub(super) struct StagedPaths {
    directories: BTreeMap<OsString, BTreeMap<OsString, StagedPath>>,
    len: usize,
}

impl StagedPaths {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// What the disk had at `path`, if that has been saved.
    pub fn original(&self, path: &Path) -> Option<&Content> {
        Some(&self.get(path)?.before)
    }

    /// What the guest left at `path`, if the guest has changed it.
    pub fn node(&self, path: &Path) -> Option<&Node> {
        self.get(path)?.after.as_ref()
    }

    /// The names in `directory` that the guest has changed.
    pub fn children(&self, directory: &Path) -> impl Iterator<Item = (&OsStr, &Node)> {
        self.directories
            .get(directory.as_os_str())
            .into_iter()
            .flatten()
            .filter_map(|(name, staged)| Some((name.as_os_str(), staged.after.as_ref()?)))
    }

    /// Adds a path that is not in the table yet.
    pub fn insert(&mut self, path: &Path, staged: StagedPath) {
        let (parent, name) = split(path);
        let entries = self.directories.entry(parent.to_owned()).or_default();
        entries.insert(name.to_owned(), staged);
        self.len += 1;
    }

    /// Sets what is at a path that was inserted.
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

        // A path that was created and then removed no longer counts against the quota.
        entries.remove(name);
        self.len -= 1;
        if entries.is_empty() {
            self.directories.remove(parent);
        }
    }

    pub fn into_entries(self) -> impl Iterator<Item = (PathBuf, StagedPath)> {
        self.directories.into_iter().flat_map(|(parent, entries)| {
            entries
                .into_iter()
                .map(move |(name, staged)| (Path::new(&parent).join(name), staged))
        })
    }

    fn get(&self, path: &Path) -> Option<&StagedPath> {
        if self.is_empty() {
            return None;
        }

        let (parent, name) = split(path);
        self.directories.get(parent)?.get(name)
    }
}

fn split(path: &Path) -> (&OsStr, &OsStr) {
    let parent = path.parent().unwrap_or(path);
    (parent.as_os_str(), path.file_name().unwrap_or_default())
}
