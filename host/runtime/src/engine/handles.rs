//! What a guest's handles make the host hold, counted against the guest's own memory.

use std::any::Any;

use wasmtime::component::ResourceTable;
use wasmtime_wasi_http::FieldMap;
use wasmtime_wasi_http::p2::bindings::http::types::{Method, Scheme};
use wasmtime_wasi_http::p2::types::{
    HostIncomingResponse, HostOutgoingRequest, HostOutgoingResponse,
};

use super::Stop;
use super::fs::Entries;
use super::guest::Guest;

/// Handles of every kind. Files and sockets have a lower limit of their own.
pub(super) const HANDLES: usize = 8192;
/// Wasmtime buffers two chunks of an unsent body, and its trailers, and does not say how full they are.
const UNSENT_BODY: usize = (2 << 20) + (128 << 10);
/// What a header takes beside its text.
const HEADER: usize = 128;

pub(super) fn table(capacity: usize) -> ResourceTable {
    let mut table = ResourceTable::new();
    table.set_max_capacity(capacity);
    table
}

impl Guest {
    /// For the start of a call to the host. Halts a guest that is past its deadline.
    pub(super) fn in_time(&mut self) -> &mut Self {
        self.deadline.check().unwrap_or_else(|stop| self.halt(stop));
        self
    }

    /// For where handles can grow large. Halts a guest whose handles do not fit in its memory.
    pub(super) fn weigh_handles(&mut self) {
        let weight = self.table.iter_mut().map(|entry| weight(entry)).sum();
        self.memory
            .set_handles(weight)
            .unwrap_or_else(|stop| self.halt(stop));
    }

    /// Wasmtime's bindings let us see a call begin, but not fail it. With every handle gone, it traps by itself.
    fn halt(&mut self, stop: Stop) {
        self.table = table(0);
        self.halted.get_or_insert(stop);
    }
}

/// Every other kind of handle is small.
fn weight(entry: &dyn Any) -> usize {
    let body = |is_there: bool| usize::from(is_there) * UNSENT_BODY;
    if let Some(entries) = entry.downcast_ref::<Entries>() {
        entries.weight
    } else if let Some(fields) = entry.downcast_ref() {
        headers(fields)
    } else if let Some(response) = entry.downcast_ref::<HostIncomingResponse>() {
        headers(&response.headers)
    } else if let Some(response) = entry.downcast_ref::<HostOutgoingResponse>() {
        headers(&response.headers) + body(response.body.is_some())
    } else if let Some(request) = entry.downcast_ref::<HostOutgoingRequest>() {
        let method = if let Method::Other(method) = &request.method {
            method.len()
        } else {
            0
        };
        let scheme = if let Some(Scheme::Other(scheme)) = &request.scheme {
            scheme.len()
        } else {
            0
        };
        let target: usize = request
            .authority
            .iter()
            .chain(&request.path_with_query)
            .map(String::len)
            .sum();
        method + scheme + target + headers(&request.headers) + body(request.body.is_some())
    } else {
        0
    }
}

fn headers(fields: &FieldMap) -> usize {
    fields
        .iter()
        .map(|(name, value)| HEADER + name.as_str().len() + value.len())
        .sum()
}
