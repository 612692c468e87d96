//! How many calls run at once. One plugin gets half of them at most, and a bounded number wait.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use rustix::process::{Resource, getrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Code;
use crate::types::limits::{Limits, exceeded};
use crate::types::stop::Stop;

/// The descriptors that are left to the store, the log and commits.
const RESERVED_DESCRIPTORS: u64 = 32;

/// What an ordinary call holds: a handle on each directory down to its files, and those files.
const DESCRIPTORS_PER_CALL: u64 = 16;

pub(super) struct Queue {
    at_once: usize,
    running: Arc<Semaphore>,
    waiting: AtomicU16,
    max_waiting: AtomicU16,
}

/// The right to have one instance.
pub(super) struct QueueSlot {
    _of_plugin: OwnedSemaphorePermit,
    _of_host: OwnedSemaphorePermit,
}

/// One call's place among those that wait.
struct Waiting<'a>(&'a AtomicU16);

impl Queue {
    pub fn new(limits: &Limits) -> Self {
        let at_once =
            usize::from(limits.concurrent_calls.get()).min(calls_that_descriptors_allow());

        Self {
            at_once,
            running: Arc::new(Semaphore::new(at_once)),
            waiting: AtomicU16::new(0),
            max_waiting: limits.queued_calls.into(),
        }
    }

    /// How many calls can run at once.
    pub fn at_once(&self) -> usize {
        self.at_once
    }

    /// Sets how many calls may wait.
    pub fn set_length(&self, length: u16) {
        self.max_waiting.store(length, Ordering::Relaxed);
    }

    /// Waits until a call of `code` may run.
    pub async fn enter(&self, code: &Code) -> Result<QueueSlot, Stop> {
        let share = code
            .share
            .get_or_init(|| Arc::new(Semaphore::new((self.at_once / 2).max(1))));

        Ok(QueueSlot {
            _of_plugin: self.acquire(share).await?,
            _of_host: self.acquire(&self.running).await?,
        })
    }

    async fn acquire(&self, slots: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, Stop> {
        if let Ok(permit) = slots.clone().try_acquire_owned() {
            return Ok(permit);
        }

        let limit = self.max_waiting.load(Ordering::Relaxed);
        let full = || {
            Stop::OverLimit(exceeded(
                "the host is busy: the number of waiting calls",
                limit,
                "queued_calls",
            ))
        };

        let one_more = |waiting| (waiting < limit).then(|| waiting + 1);
        self.waiting
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more)
            .map_err(|_| full())?;
        let _waiting = Waiting(&self.waiting);

        slots.clone().acquire_owned().await.map_err(|_| full())
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Under a low limit on open files, calls must wait for their turn and not fail.
fn calls_that_descriptors_allow() -> usize {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);

    // Half of the limit is left to a server's connections.
    let calls = (limit / 2).saturating_sub(RESERVED_DESCRIPTORS) / DESCRIPTORS_PER_CALL;

    // With two, one plugin still cannot hold up the others.
    usize::try_from(calls).unwrap_or(usize::MAX).max(2)
}
