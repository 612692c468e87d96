//! Counting the files, sockets and requests that a guest holds open.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU16, Ordering};

use wasmtime::component::Resource;

use crate::types::limits::exceeded;

#[derive(Clone)]
pub(in crate::services) struct OpenCount(Arc<Count>);

struct Count {
    open: AtomicU16,
    limit: u16,
    limit_met: AtomicBool,
}

/// One unit of an [`OpenCount`]. Clones share it, as a descriptor does with the streams that can outlive it.
#[derive(Clone)]
pub(in crate::services) struct OpenPermit {
    _unit: Arc<Unit>,
}

struct Unit(OpenCount);

impl OpenCount {
    pub fn new(limit: u16) -> Self {
        Self(Arc::new(Count {
            open: AtomicU16::new(0),
            limit,
            limit_met: AtomicBool::new(false),
        }))
    }

    pub fn hold(&self) -> Option<OpenPermit> {
        let Count {
            open,
            limit,
            limit_met,
        } = &*self.0;
        let has_room = open
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |n| {
                (n < *limit).then(|| n + 1)
            })
            .is_ok();
        limit_met.fetch_or(!has_room, Ordering::Relaxed);
        has_room.then(|| OpenPermit {
            _unit: Arc::new(Unit(self.clone())),
        })
    }

    pub fn limit_met(&self) -> Option<String> {
        let message = || {
            exceeded(
                "the number of files and sockets that it held open",
                self.0.limit,
                "open_files",
            )
        };
        self.0.limit_met.load(Ordering::Relaxed).then(message)
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        self.0.0.open.fetch_sub(1, Ordering::Relaxed);
    }
}

/// The generated bindings name wasmtime-wasi's own types for some handles, where the table holds ours.
pub(in crate::services) fn retyped<From: 'static, To: 'static>(
    handle: &Resource<From>,
) -> Resource<To> {
    Resource::new_own(handle.rep())
}
