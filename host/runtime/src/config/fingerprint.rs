//! Telling that a file has changed without reading it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// File times are coarse: a file younger than this could change again and keep its fingerprint.
const SETTLED: Duration = Duration::from_secs(2);

/// Changes whenever a file's contents do. The change time is the system's own, so no copy can forge it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Fingerprint {
    device: u64,
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Fingerprint {
    pub fn of(path: &Path) -> Self {
        fs::metadata(path).map_or_else(
            |_| Self::default(),
            |it| Self {
                device: it.dev(),
                inode: it.ino(),
                size: it.size(),
                changed: (it.ctime(), it.ctime_nsec()),
            },
        )
    }

    pub fn is_settled(&self) -> bool {
        let changed = Duration::from_secs(self.changed.0.unsigned_abs());
        SystemTime::UNIX_EPOCH
            .elapsed()
            .is_ok_and(|now| now.saturating_sub(changed) > SETTLED)
    }

    pub fn key(&self) -> String {
        let Self {
            device,
            inode,
            size,
            changed: (seconds, nanoseconds),
        } = self;
        format!("file-{device}-{inode}-{size}-{seconds}.{nanoseconds}")
    }
}
