//! What a guest may know about a file.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::{FileType, Stat};

/// The type of a directory entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link.
    Link,
    /// A FIFO, socket or device.
    Other,
}

impl Kind {
    pub(crate) fn of(file_type: FileType) -> Self {
        match file_type {
            FileType::RegularFile => Self::File,
            FileType::Directory => Self::Directory,
            FileType::Symlink => Self::Link,
            _ => Self::Other,
        }
    }
}

/// One name in a directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DirEntry {
    /// The name, as the file system stores it.
    pub name: String,
    /// The type of the entry itself. A link is not followed.
    pub kind: Kind,
}

/// Facts about a file, directory or link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Metadata {
    /// The type of the entry.
    pub kind: Kind,
    /// The size in bytes.
    pub len: u64,
    /// When the contents last changed. A bare directory has no times.
    pub modified: Option<SystemTime>,
    /// When the file was last read. Reading a staged file does not change this.
    pub accessed: Option<SystemTime>,
    /// A number that identifies the file, whether it is reached by path or by handle.
    pub identity: u64,
}

/// New times for a file. `None` leaves a time unchanged.
#[derive(Clone, Copy, Debug, Default)]
pub struct Times {
    /// When the file was last read.
    pub accessed: Option<SystemTime>,
    /// When the contents last changed.
    pub modified: Option<SystemTime>,
}

impl Metadata {
    /// Metadata that reveals only that `path` is a directory.
    pub(crate) fn bare_directory(path: &Path) -> Self {
        Self {
            kind: Kind::Directory,
            len: 0,
            modified: None,
            accessed: None,
            identity: hash(path),
        }
    }

    /// The metadata of whatever lies at the resolved `path`.
    pub(crate) fn at(path: &Path, stat: &Stat) -> Self {
        let mut metadata = Self::of_file(stat);

        // A directory is identified by its resolved path, so that its bare metadata agrees.
        if metadata.kind == Kind::Directory {
            metadata.identity = hash(path);
        }
        metadata
    }

    pub(crate) fn of_file(stat: &Stat) -> Self {
        Self {
            kind: Kind::of(FileType::from_raw_mode(stat.st_mode)),
            len: stat.st_size.try_into().unwrap_or(0),
            modified: time(stat.st_mtime as _, stat.st_mtime_nsec as _),
            accessed: time(stat.st_atime as _, stat.st_atime_nsec as _),
            identity: hash((stat.st_dev, stat.st_ino)),
        }
    }
}

/// The mode without the file type.
pub(crate) fn permission_bits(stat: &Stat) -> u32 {
    (stat.st_mode & 0o7777) as _
}

fn time(seconds: i64, nanoseconds: u64) -> Option<SystemTime> {
    let whole = Duration::from_secs(seconds.unsigned_abs());
    let start = if seconds < 0 {
        SystemTime::UNIX_EPOCH.checked_sub(whole)
    } else {
        SystemTime::UNIX_EPOCH.checked_add(whole)
    };

    start?.checked_add(Duration::from_nanos(nanoseconds))
}

pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
