//! Telling later whether the files that a call read are still as it left them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{FileType, Stat};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::ChangeSet;

const MAX_PATHS: usize = 10_000;
/// More than the coarsest timestamps, which are FAT's two seconds.
const TICK: Duration = Duration::from_secs(3);

/// Fingerprints of the files and listed directories that a call with write access read, as it
/// first saw them. Past 10,000 paths it keeps none, and never holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReadSet {
    /// `None` stands for a path that was absent.
    paths: BTreeMap<PathBuf, Option<Fingerprint>>,
    incomplete: bool,
}

impl ReadSet {
    /// Takes in a commit: fingerprints its paths afresh, and those of their parents that were listed.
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
                    Err(_) => self.give_up(),
                }
            }
        }
    }

    /// Whether every path is still so on disk.
    pub fn holds(&self) -> bool {
        !self.incomplete
            && self
                .paths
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
            return self.give_up();
        }
        self.paths.insert(path.to_owned(), fingerprint);
    }

    pub(crate) fn give_up(&mut self) {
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

    /// Whether the file changed so lately that another write could get the same timestamps.
    pub fn is_recent(&self) -> bool {
        let settled = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .saturating_sub(TICK);
        self.ctime.0.max(self.mtime.0) >= settled.as_secs().cast_signed()
    }
}
