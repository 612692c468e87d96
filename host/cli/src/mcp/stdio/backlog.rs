//! Counting the bytes that wait, so that a client cannot fill memory.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

const LIMIT: usize = 64 << 20;
/// What a message costs in memory beyond its own bytes.
const OVERHEAD: usize = 8 << 10;

#[derive(Default)]
pub struct Backlog {
    bytes: Mutex<usize>,
    shrunk: Condvar,
}

/// A part of a backlog, until it is dropped.
pub struct Load(Arc<Backlog>, usize);

impl Backlog {
    pub fn add(self: &Arc<Self>, bytes: usize) -> Load {
        *self.bytes.lock() += bytes + OVERHEAD;
        Load(self.clone(), bytes + OVERHEAD)
    }

    pub fn wait_for_room(&self) {
        self.shrunk
            .wait_while(&mut self.bytes.lock(), |bytes| *bytes > LIMIT);
    }

    pub fn has_room_within(&self, patience: Duration) -> bool {
        let mut bytes = self.bytes.lock();
        *bytes <= LIMIT
            || !self
                .shrunk
                .wait_while_for(&mut bytes, |bytes| *bytes > LIMIT, patience)
                .timed_out()
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        *self.0.bytes.lock() -= self.1;
        self.0.shrunk.notify_one();
    }
}
