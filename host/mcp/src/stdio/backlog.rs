//! Counts the bytes of messages that wait, so that a client cannot fill memory.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

const MAX_BYTES: usize = 64 << 20;
/// What a message costs in memory beyond its own bytes.
const MESSAGE_OVERHEAD: usize = 8 << 10;

#[derive(Default)]
pub struct Backlog {
    bytes: Mutex<usize>,
    shrunk: Condvar,
}

/// Counts one message towards a [`Backlog`] until it is dropped.
pub struct Reservation {
    backlog: Arc<Backlog>,
    bytes: usize,
}

impl Backlog {
    /// Counts a message of `size` bytes, even if the backlog is full.
    pub fn reserve(self: &Arc<Self>, size: usize) -> Reservation {
        let bytes = size + MESSAGE_OVERHEAD;
        *self.bytes.lock() += bytes;
        Reservation {
            backlog: self.clone(),
            bytes,
        }
    }

    /// Blocks while the backlog is full.
    pub fn wait_for_room(&self) {
        let mut bytes = self.bytes.lock();
        self.shrunk.wait_while(&mut bytes, is_full);
    }

    /// Blocks while the backlog is full, for `timeout` at most, and says whether it has room.
    pub fn has_room_within(&self, timeout: Duration) -> bool {
        let mut bytes = self.bytes.lock();
        // The usual case returns here, because a timed wait starts by reading the clock.
        if !is_full(&mut bytes) {
            return true;
        }

        let wait = self.shrunk.wait_while_for(&mut bytes, is_full, timeout);
        !wait.timed_out()
    }
}

fn is_full(bytes: &mut usize) -> bool {
    *bytes > MAX_BYTES
}

impl Drop for Reservation {
    fn drop(&mut self) {
        *self.backlog.bytes.lock() -= self.bytes;
        self.backlog.shrunk.notify_one();
    }
}
