//! Listing the directories that a command is shown, to find the entries that need mounts.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs::{self, FileType};
use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use tokio_util::sync::CancellationToken;
use toolpen_files::{PathAccess, PathPolicy, Reason};

use super::{DIRECTORIES_PER_THREAD, Layout, Mount, git};

/// Adds the mounts for `rule_paths` and what is in them. Gives the links with hidden or unwritable
/// names.
pub(super) fn add_mounts(
    layout: &mut Layout,
    path_policy: &PathPolicy,
    workspace: Option<&Path>,
    rule_paths: &BTreeSet<&Path>,
    cancelled: &CancellationToken,
) -> io::Result<Vec<PathBuf>> {
    let mut walk = Walk {
        path_policy,
        workspace,
        rule_paths: rule_paths
            .iter()
            .map(|path| path.as_os_str().to_owned())
            .collect(),
        layout,
        directories: Vec::new(),
        links: Vec::new(),
    };

    for &rule_path in rule_paths {
        // A grant is of a real path. If a link has taken its place since, it gives nothing.
        if rule_path.canonicalize().is_ok_and(|real| real == rule_path) {
            walk.mount_path(rule_path, fs::metadata(rule_path)?.file_type());
        }

        while !walk.directories.is_empty() {
            let level = std::mem::take(&mut walk.directories);
            let list =
                |directory: &PathBuf| (!cancelled.is_cancelled()).then(|| walk.list(directory));
            let listings: Option<Vec<_>> = level
                .par_iter()
                .with_min_len(DIRECTORIES_PER_THREAD)
                .map(list)
                .collect();
            let listings = listings.ok_or(io::ErrorKind::Interrupted)?;
            for (directory, listing) in level.iter().zip(listings) {
                walk.mount_entries(directory, listing);
            }
        }
    }
    Ok(walk.links)
}

struct Walk<'a> {
    path_policy: &'a PathPolicy,
    workspace: Option<&'a Path>,
    /// The paths that rules name. Each is mounted separately, so a listing skips them.
    rule_paths: HashSet<OsString>,
    layout: &'a mut Layout,
    /// Directories that are shown, and still to be listed.
    directories: Vec<PathBuf>,
    /// Links with hidden or unwritable names.
    links: Vec<PathBuf>,
}

struct ListedEntry {
    path: PathBuf,
    kind: FileType,
    /// Whether its name is on the hidden or the unwritable list.
    is_listed: bool,
}

impl Walk<'_> {
    fn mount_path(&mut self, path: &Path, kind: FileType) {
        let mount = match self.path_policy.access_to(path) {
            // A read-only mount does not keep a socket from being connected to.
            _ if !kind.is_dir() && !kind.is_file() => return self.layout.mask(path, false),
            PathAccess::Writable => Mount::Writable,
            PathAccess::Readable => Mount::ReadOnly,
            PathAccess::Refused(Reason::Hidden) if self.is_repository(path) => {
                self.layout.show(path, Mount::ReadOnly);
                return self.layout.mounts.extend(git::masks(path));
            }
            PathAccess::Refused(Reason::NotGranted) if Some(path) != self.workspace => return,
            PathAccess::Refused(_) => return self.layout.mask(path, kind.is_dir()),
        };

        self.layout.show(path, mount);
        if kind.is_dir() {
            self.directories.push(path.to_owned());
        }
    }

    /// Whether `path` is a `.git` that nothing but its own name hides.
    fn is_repository(&self, path: &Path) -> bool {
        let is_in_reach = |parent| match self.path_policy.access_to(parent) {
            PathAccess::Refused(reason) => {
                reason == Reason::NotGranted && self.path_policy.is_granted(path)
            }
            _ => true,
        };
        path.ends_with(".git") && path.parent().is_some_and(is_in_reach)
    }

    /// The entries whose access may differ from that of `directory`, or that may hold such entries.
    fn list(&self, directory: &Path) -> io::Result<Vec<ListedEntry>> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(directory)? {
            let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
            entries.push(ListedEntry {
                is_listed: self.path_policy.is_listed(&path),
                path,
                kind,
            });
        }

        // A link may freeze the directory, and then each file needs a mount of its own.
        if !entries.iter().any(|entry| entry.kind.is_symlink()) {
            entries.retain(|entry| entry.is_listed || !entry.kind.is_file());
        }
        Ok(entries)
    }

    fn mount_entries(&mut self, directory: &Path, listing: io::Result<Vec<ListedEntry>>) {
        let mut entries = match listing {
            Ok(entries) => entries,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return,
            // What cannot be listed may hold anything.
            Err(_) => return self.layout.mask(directory, true),
        };

        let mut is_frozen = false;
        for ListedEntry {
            path: link,
            is_listed,
            ..
        } in entries.extract_if(.., |entry| entry.kind.is_symlink())
        {
            let has_own_rule = is_listed || self.rule_paths.contains(link.as_os_str());
            if has_own_rule && self.path_policy.access_to(&link) != PathAccess::Writable {
                is_frozen |= self.layout.enclosing_mount(directory) == Some(&Mount::Writable);
                self.links.push(link);
            }
        }
        // A link cannot be mounted over, so only a read-only directory keeps it from being
        // replaced.
        if is_frozen {
            self.layout.mounts.insert(directory.into(), Mount::ReadOnly);
        }

        entries.retain(|entry| !self.rule_paths.contains(entry.path.as_os_str()));
        for ListedEntry {
            path,
            kind,
            is_listed,
        } in entries
        {
            if is_frozen || !(kind.is_dir() || kind.is_file()) || is_listed {
                self.mount_path(&path, kind);
            } else if kind.is_dir() {
                self.directories.push(path);
            }
        }
    }
}
