//! Listing the directories that a command is shown, to find what stands out in them.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs::{self, FileType};
use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use tokio_util::sync::CancellationToken;
use toolpen_files::{Reason, Standing, Survey};

use super::{Layout, Mount, SHARE, git};

/// Adds the mounts for `landmarks` and what is in them. Gives the links with hidden or unwritable names.
pub(super) fn add_mounts(
    layout: &mut Layout,
    survey: &Survey,
    workspace: Option<&Path>,
    landmarks: &BTreeSet<&Path>,
    cancelled: &CancellationToken,
) -> io::Result<Vec<PathBuf>> {
    let mut walk = Walk {
        survey,
        workspace,
        landmarks: landmarks
            .iter()
            .map(|path| path.as_os_str().to_owned())
            .collect(),
        layout,
        directories: Vec::new(),
        links: Vec::new(),
    };
    for &landmark in landmarks {
        // A grant is of a real path. If a link has taken its place since, it gives nothing.
        if landmark.canonicalize().is_ok_and(|real| real == landmark) {
            walk.judge(landmark, fs::metadata(landmark)?.file_type());
        }
        while !walk.directories.is_empty() {
            let level = std::mem::take(&mut walk.directories);
            let list =
                |directory: &PathBuf| (!cancelled.is_cancelled()).then(|| walk.list(directory));
            let listings: Option<Vec<_>> = level.par_iter().with_min_len(SHARE).map(list).collect();
            for (directory, listing) in level
                .iter()
                .zip(listings.ok_or(io::ErrorKind::Interrupted)?)
            {
                walk.take_in(directory, listing);
            }
        }
    }
    Ok(walk.links)
}

struct Walk<'a> {
    survey: &'a Survey,
    workspace: Option<&'a Path>,
    /// These are judged in their own turn.
    landmarks: HashSet<OsString>,
    layout: &'a mut Layout,
    /// Shown, and still to be listed.
    directories: Vec<PathBuf>,
    /// Links with hidden or unwritable names.
    links: Vec<PathBuf>,
}

struct Entry {
    path: PathBuf,
    kind: FileType,
    /// Whether its name is on the hidden or the unwritable list.
    is_listed: bool,
}

impl Walk<'_> {
    fn judge(&mut self, path: &Path, kind: FileType) {
        let mount = match self.survey.standing(path) {
            // A read-only mount does not keep a socket from being connected to.
            _ if !kind.is_dir() && !kind.is_file() => return self.layout.mask(path, false),
            Standing::Writable => Mount::Writable,
            Standing::Readable => Mount::ReadOnly,
            Standing::Barred(Reason::Hidden) if self.is_repository(path) => {
                self.layout.show(path, Mount::ReadOnly);
                return self.layout.mounts.extend(git::masks(path));
            }
            Standing::Barred(Reason::NotGranted) if Some(path) != self.workspace => return,
            Standing::Barred(_) => return self.layout.mask(path, kind.is_dir()),
        };
        self.layout.show(path, mount);
        self.directories
            .extend(kind.is_dir().then(|| path.to_owned()));
    }

    /// Whether `path` is a `.git` that nothing but its own name hides.
    fn is_repository(&self, path: &Path) -> bool {
        let is_in_reach = |parent| match self.survey.standing(parent) {
            Standing::Barred(reason) => {
                reason == Reason::NotGranted && self.survey.is_granted(path)
            }
            _ => true,
        };
        path.ends_with(".git") && path.parent().is_some_and(is_in_reach)
    }

    /// The entries that may stand otherwise than `directory`, or hold something that does.
    fn list(&self, directory: &Path) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(directory)? {
            let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
            entries.push(Entry {
                is_listed: self.survey.is_listed(&path),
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

    fn take_in(&mut self, directory: &Path, listing: io::Result<Vec<Entry>>) {
        let mut entries = match listing {
            Ok(entries) => entries,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return,
            // What cannot be listed may hold anything.
            Err(_) => return self.layout.mask(directory, true),
        };
        let mut is_frozen = false;
        for Entry {
            path: link,
            is_listed,
            ..
        } in entries.extract_if(.., |entry| entry.kind.is_symlink())
        {
            let stands_out = is_listed || self.landmarks.contains(link.as_os_str());
            if stands_out && self.survey.standing(&link) != Standing::Writable {
                is_frozen |= self.layout.over(directory) == Some(&Mount::Writable);
                self.links.push(link);
            }
        }
        // A link cannot be mounted over, so only a read-only directory keeps it from being replaced.
        if is_frozen {
            self.layout.mounts.insert(directory.into(), Mount::ReadOnly);
        }
        entries.retain(|entry| !self.landmarks.contains(entry.path.as_os_str()));
        for Entry {
            path,
            kind,
            is_listed,
        } in entries
        {
            if is_frozen || !(kind.is_dir() || kind.is_file()) || is_listed {
                self.judge(&path, kind);
            } else if kind.is_dir() {
                self.directories.push(path);
            }
        }
    }
}
