//! Counting the files, sockets and requests that a guest holds open.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU16, Ordering};

use wasmtime::component::Resource;

use crate::types::limits::exceeded;

/// How many things one call holds open, and how many it may.
#[derive(Clone)]
pub(in crate::services) struct OpenCount(Arc<Counter>);

struct Counter {
    open: AtomicU16,
    limit: u16,
    limit_met: AtomicBool,
}

/// One unit of an [`OpenCount`]. Clones share it, as a descriptor does with the streams that can
/// outlive it.
#[derive(Clone)]
pub(in crate::services) struct OpenPermit {
    _on_drop: Arc<Decrement>,
}

/// Lowers the count when it is dropped.
struct Decrement(Arc<Counter>);

impl OpenCount {
    pub fn new(limit: u16) -> Self {
        Self(Arc::new(Counter {
            open: AtomicU16::new(0),
            limit,
            limit_met: AtomicBool::new(false),
        }))
    }

    /// Counts one more open thing, unless the limit has been reached.
    pub fn acquire(&self) -> Option<OpenPermit> {
        let counter = &*self.0;
        let increment = |open| (open < counter.limit).then(|| open + 1);

        let updated = counter
            .open
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, increment);
        if updated.is_err() {
            counter.limit_met.store(true, Ordering::Relaxed);
            return None;
        }

        Some(OpenPermit {
            _on_drop: Arc::new(Decrement(self.0.clone())),
        })
    }

    /// The message about the limit, if the guest was ever refused a permit.
    pub fn limit_met(&self) -> Option<String> {
        if !self.0.limit_met.load(Ordering::Relaxed) {
            return None;
        }

        let what = "the number of files and sockets that it held open";
        Some(exceeded(what, self.0.limit, "open_files"))
    }
}

impl Drop for Decrement {
    fn drop(&mut self) {
        self.0.open.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Changes a handle's type. The generated bindings name wasmtime-wasi's own types for some handles,
/// where the table holds ours.
pub(in crate::services) fn retyped<From: 'static, To: 'static>(
    handle: &Resource<From>,
) -> Resource<To> {
    Resource::new_own(handle.rep())
}
