//! Bounding what one call may stage.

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
    /// The most that the old contents of the changed files may hold, and likewise the new.
    pub bytes: u64,
    /// The most paths that may change.
    pub files: usize,
    /// Pays for old and new contents until they are sealed or dropped.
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

/// Old and new contents are counted apart.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Side {
    Old,
    New,
}

/// What a call has used of its quota. Its open files share it with its view.
#[derive(Debug)]
pub(crate) struct Ledger {
    quota: Quota,
    used: [AtomicU64; 2],
    met: OnceLock<QuotaMet>,
}

impl Ledger {
    pub fn new(quota: Quota) -> Self {
        Self {
            quota,
            used: Default::default(),
            met: OnceLock::new(),
        }
    }

    pub fn met(&self) -> Option<QuotaMet> {
        self.met.get().copied()
    }

    /// Remembers the first limit that was met, and gives the guest's error.
    pub fn refuse(&self, met: QuotaMet) -> Errno {
        self.met.get_or_init(|| met);
        Errno::DQUOT
    }
}

/// Bytes held against a ledger until this is dropped.
#[derive(Debug)]
pub(crate) struct Charge {
    ledger: Arc<Ledger>,
    side: Side,
    bytes: usize,
}

impl Charge {
    pub fn new(ledger: &Arc<Ledger>, side: Side) -> Self {
        Self {
            ledger: ledger.clone(),
            side,
            bytes: 0,
        }
    }

    /// The most that this could ever hold.
    pub fn ceiling(&self) -> usize {
        self.ledger.quota.bytes.try_into().unwrap_or(usize::MAX)
    }

    /// Holds at least `len` bytes, and returns `len` as a size that may now be allocated.
    pub fn raise(&mut self, len: u64) -> Result<usize> {
        let Ledger { quota, used, .. } = &*self.ledger;
        let used = &used[self.side as usize];
        let len = usize::try_from(len).map_err(|_| self.ledger.refuse(QuotaMet::Bytes))?;
        let more = len.saturating_sub(self.bytes);
        if more > 0 {
            let add = |used: u64| {
                used.checked_add(more as u64)
                    .filter(|&sum| sum <= quota.bytes)
            };
            used.fetch_update(Relaxed, Relaxed, add)
                .map_err(|_| self.ledger.refuse(QuotaMet::Bytes))?;
            if !quota.meter.take(more) {
                used.fetch_sub(more as u64, Relaxed);
                return Err(self.ledger.refuse(QuotaMet::Meter));
            }
            self.bytes = len;
        }
        Ok(len)
    }

    /// Holds at most `len` bytes.
    pub fn lower(&mut self, len: usize) {
        let less = self.bytes.saturating_sub(len);
        if less > 0 {
            self.ledger.used[self.side as usize].fetch_sub(less as u64, Relaxed);
            self.ledger.quota.meter.give_back(less);
            self.bytes = len;
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.lower(0);
    }
}
