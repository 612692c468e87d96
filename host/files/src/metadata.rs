//! What a guest may know about a file.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::{FileType, Stat};

/// What a name stands for.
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
    /// The name as it is stored.
    pub name: String,
    /// What it stands for. Links are not followed.
    pub kind: Kind,
}

/// Facts about a file, directory or link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Metadata {
    /// What it is.
    pub kind: Kind,
    /// Its size in bytes.
    pub len: u64,
    /// When its contents last changed. A bare directory does not say.
    pub modified: Option<SystemTime>,
    /// When it was last read. Reading a staged file does not change this.
    pub accessed: Option<SystemTime>,
    /// Equal for the same file, whether reached by path or by handle, and distinct otherwise.
    pub identity: u64,
}

/// New times for a file. `None` leaves one as it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Times {
    /// When it was last read.
    pub accessed: Option<SystemTime>,
    /// When its contents last changed.
    pub modified: Option<SystemTime>,
}

impl Metadata {
    /// A directory that admits to nothing but being one.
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
        // A directory has one resolved path, and going by it makes the bare form match the real.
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
    let second = if seconds < 0 {
        SystemTime::UNIX_EPOCH.checked_sub(whole)
    } else {
        SystemTime::UNIX_EPOCH.checked_add(whole)
    };
    second?.checked_add(Duration::from_nanos(nanoseconds))
}

pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
