//! Telling that a file has changed without reading it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// More than one tick of the clock that stamps files, where times have fractions of a second.
const FINE_SETTLING_TIME: Duration = Duration::from_millis(100);

/// The same where times are whole seconds. FAT's are even seconds.
const COARSE_SETTLING_TIME: Duration = Duration::from_secs(2);

/// A value that changes whenever a file's contents do.
///
/// It uses the change time, which the system sets, so that no copy can forge it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Fingerprint {
    device: u64,
    inode: u64,
    size: u64,
    seconds: i64,
    nanoseconds: i64,
}

impl Fingerprint {
    pub fn of(path: &Path) -> Self {
        let Ok(metadata) = fs::metadata(path) else {
            return Self::default();
        };

        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.size(),
            seconds: metadata.ctime(),
            nanoseconds: metadata.ctime_nsec(),
        }
    }

    pub fn is_absent(&self) -> bool {
        *self == Self::default()
    }

    /// How long after one write another could still get the same fingerprint.
    pub fn settling_time(&self) -> Duration {
        if self.nanoseconds == 0 && !self.is_absent() {
            COARSE_SETTLING_TIME
        } else {
            FINE_SETTLING_TIME
        }
    }

    /// Whether any further write would change the fingerprint.
    pub fn is_settled(&self) -> bool {
        let changed = Duration::from_secs(self.seconds.unsigned_abs())
            + Duration::from_nanos(self.nanoseconds.unsigned_abs());
        SystemTime::UNIX_EPOCH
            .elapsed()
            .is_ok_and(|now| now.saturating_sub(changed) > self.settling_time())
    }

    /// The fingerprint as the name of a cache entry.
    pub fn key(&self) -> String {
        let Self {
            device,
            inode,
            size,
            seconds,
            nanoseconds,
        } = self;
        format!("file-{device}-{inode}-{size}-{seconds}.{nanoseconds}")
    }
}
