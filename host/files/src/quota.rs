//! Limits on what one call may stage.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use rustix::io::{Errno, Result};

/// The memory budget that all calls share.
pub trait Meter: Send + Sync {
    /// Takes `bytes` from the budget, or takes nothing and returns false.
    fn take(&self, bytes: usize) -> bool;
    /// Returns bytes that were taken.
    fn give_back(&self, bytes: usize);
}

/// How much one call may stage.
#[derive(Clone)]
pub struct Quota {
    /// The limit on the total size of the old contents, and separately of the new contents.
    pub bytes: u64,
    /// The most paths that may change.
    pub files: usize,
    /// The budget that old and new contents count against until they are sealed or dropped.
    pub meter: Arc<dyn Meter>,
}

impl fmt::Debug for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Quota")
            .field("bytes", &self.bytes)
            .field("files", &self.files)
            .finish_non_exhaustive()
    }
}

/// The part of a [`Quota`] that a call ran into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuotaMet {
    /// [`Quota::bytes`].
    Bytes,
    /// [`Quota::files`].
    Files,
    /// [`Quota::meter`].
    Meter,
}

/// Which contents a reservation is for. Old and new contents are counted separately.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Side {
    Old,
    New,
}

/// How much of its quota a call has used. The call's view and its open files share one value.
#[derive(Debug)]
pub(crate) struct QuotaUsage {
    quota: Quota,
    /// The bytes in use, indexed by [`Side`].
    bytes: [AtomicU64; 2],
    met: OnceLock<QuotaMet>,
}

impl QuotaUsage {
    pub fn new(quota: Quota) -> Self {
        Self {
            quota,
            bytes: Default::default(),
            met: OnceLock::new(),
        }
    }

    pub fn met(&self) -> Option<QuotaMet> {
        self.met.get().copied()
    }

    /// Remembers the first limit that was exceeded, and returns the error for the guest.
    pub fn exceeded(&self, limit: QuotaMet) -> Errno {
        self.met.get_or_init(|| limit);
        Errno::DQUOT
    }
}

/// Bytes that count against a call's quota until this value is dropped.
#[derive(Debug)]
pub(crate) struct Reservation {
    usage: Arc<QuotaUsage>,
    side: Side,
    bytes: usize,
}

impl Reservation {
    pub fn new(usage: &Arc<QuotaUsage>, side: Side) -> Self {
        Self {
            usage: usage.clone(),
            side,
            bytes: 0,
        }
    }

    /// The most bytes that the reservation could ever hold.
    pub fn limit(&self) -> usize {
        self.usage.quota.bytes.try_into().unwrap_or(usize::MAX)
    }

    /// Reserves at least `len` bytes, and returns `len` as a size that may now be allocated.
    pub fn grow_to(&mut self, len: u64) -> Result<usize> {
        let usage = &*self.usage;
        let len = usize::try_from(len).map_err(|_| usage.exceeded(QuotaMet::Bytes))?;
        let more = len.saturating_sub(self.bytes);
        if more == 0 {
            return Ok(len);
        }

        let used = &usage.bytes[self.side as usize];
        let add = |used: u64| {
            used.checked_add(more as u64)
                .filter(|&sum| sum <= usage.quota.bytes)
        };
        if used.fetch_update(Relaxed, Relaxed, add).is_err() {
            return Err(usage.exceeded(QuotaMet::Bytes));
        }

        if !usage.quota.meter.take(more) {
            used.fetch_sub(more as u64, Relaxed);
            return Err(usage.exceeded(QuotaMet::Meter));
        }

        self.bytes = len;
        Ok(len)
    }

    /// Releases all but `len` bytes.
    pub fn shrink_to(&mut self, len: usize) {
        let excess = self.bytes.saturating_sub(len);
        if excess > 0 {
            self.usage.bytes[self.side as usize].fetch_sub(excess as u64, Relaxed);
            self.usage.quota.meter.give_back(excess);
            self.bytes = len;
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
