//! Tells whether the files that a call read are still as the call left them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{FileType, Stat};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::ChangeSet;

const MAX_PATHS: usize = 10_000;
/// This is longer than the tick of the coarsest timestamps, which is two seconds on FAT.
const TIMESTAMP_MARGIN: Duration = Duration::from_secs(3);

/// Fingerprints of the files and listed directories that a call with write access read, as the call
/// first saw them. Past 10,000 paths the set keeps none, and [`holds`](Self::holds) is false.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReadSet {
    /// `None` stands for a path that was absent.
    paths: BTreeMap<PathBuf, Option<Fingerprint>>,
    incomplete: bool,
}

impl ReadSet {
    /// Takes new fingerprints of the committed paths, and of any parents that are in the set.
    pub fn update(&mut self, committed: &ChangeSet) {
        for change in committed.changes() {
            let parent = change
                .path
                .parent()
                .filter(|parent| self.paths.contains_key(*parent));

            for path in parent.into_iter().chain([&*change.path]) {
                self.paths.remove(path);
                match Fingerprint::at(path) {
                    Ok(fingerprint) => self.add(path, fingerprint),
                    Err(_) => self.mark_incomplete(),
                }
            }
        }
    }

    /// Whether every path on disk still matches its fingerprint.
    pub fn is_current(&self) -> bool {
        if self.incomplete {
            return false;
        }

        self.paths
            .iter()
            .all(|(path, fingerprint)| Fingerprint::at(path) == Ok(*fingerprint))
    }

    /// Adds a path, unless it is there already.
    pub(crate) fn add(&mut self, path: &Path, fingerprint: Option<Fingerprint>) {
        if self.incomplete || self.paths.contains_key(path) {
            return;
        }

        // A path that is not UTF-8 could not be serialised.
        if self.paths.len() == MAX_PATHS || path.to_str().is_none() {
            self.mark_incomplete();
        } else {
            self.paths.insert(path.to_owned(), fingerprint);
        }
    }

    /// Drops every fingerprint, because the set can no longer account for all that was read.
    pub(crate) fn mark_incomplete(&mut self) {
        *self = Self {
            paths: BTreeMap::new(),
            incomplete: true,
        };
    }
}

/// What changes when a file is written, replaced or given another mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    dev: u64,
    ino: u64,
    len: u64,
    mode: u32,
    mtime: (i64, u32),
    ctime: (i64, u32),
}

impl Fingerprint {
    pub fn of(stat: &Stat) -> Self {
        Self {
            dev: stat.st_dev as _,
            ino: stat.st_ino as _,
            len: stat.st_size as _,
            mode: stat.st_mode as _,
            mtime: (stat.st_mtime as _, stat.st_mtime_nsec as _),
            ctime: (stat.st_ctime as _, stat.st_ctime_nsec as _),
        }
    }

    fn at(path: &Path) -> Result<Option<Self>, Errno> {
        match rustix::fs::lstat(path) {
            Ok(stat) => Ok(Some(Self::of(&stat))),
            Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn is_directory(&self) -> bool {
        FileType::from_raw_mode(self.mode as _).is_dir()
    }

    /// Whether the file changed so recently that another write could get the same timestamps.
    pub fn is_recent(&self) -> bool {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let cutoff = now.saturating_sub(TIMESTAMP_MARGIN);
        self.ctime.0.max(self.mtime.0) >= cutoff.as_secs().cast_signed()
    }
}
