//! Turns to run: so many calls at once, half of them at most for one plugin, and a bounded line.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Stop;
use crate::catalog::Code;
use crate::types::limits::{Limits, exceeded};

pub(super) struct Queue {
    running: Arc<Semaphore>,
    waiting: Semaphore,
    share: usize,
    length: u16,
}

/// The right to have one instance.
pub(super) struct Turn {
    _of_plugin: OwnedSemaphorePermit,
    _of_host: OwnedSemaphorePermit,
}

impl Queue {
    pub fn new(limits: &Limits) -> Self {
        let at_once = usize::from(limits.concurrent_calls.get());
        Self {
            running: Arc::new(Semaphore::new(at_once)),
            waiting: Semaphore::new(limits.queued_calls.into()),
            share: (at_once / 2).max(1),
            length: limits.queued_calls,
        }
    }

    pub async fn turn(&self, code: &Code) -> Result<Turn, Stop> {
        let share = code
            .share
            .get_or_init(|| Arc::new(Semaphore::new(self.share)));
        Ok(Turn {
            _of_plugin: self.acquire(share).await?,
            _of_host: self.acquire(&self.running).await?,
        })
    }

    async fn acquire(&self, turns: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, Stop> {
        if let Ok(permit) = turns.clone().try_acquire_owned() {
            return Ok(permit);
        }
        let full = || {
            Stop::OverLimit(exceeded(
                "the host is busy: the number of waiting calls",
                self.length,
                "queued_calls",
            ))
        };
        let _place = self.waiting.try_acquire().map_err(|_| full())?;
        turns.clone().acquire_owned().await.map_err(|_| full())
    }
}
