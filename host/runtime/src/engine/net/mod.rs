//! The network: `wasi:http` sent by the host, and outgoing TCP. Both ask the call's [`Line`] before any lookup or connection.

mod body;
mod clients;
mod exchange;
mod http;
mod judge;
mod reach;
mod sockets;

use std::net::IpAddr;
use std::sync::Arc;

use bytesize::ByteSize;
use parking_lot::Mutex;
use toolpen_policy::Capability;
use url::Url;
use wasmtime::component::Linker;
use wasmtime_wasi_http::WasiHttpCtx;

pub(crate) use self::clients::Canned;
pub(super) use self::clients::Clients;
use super::guest::Guest;
use super::open::{Held, OpenCount};
use super::trace::{Trace, list};
use super::{Powers, Sandbox};
use crate::ports::Ports;
use crate::services::secrets::{Redactor, Secret};
use crate::types::text::shortened;

/// How many different effects are counted: more than a trace lists.
const EFFECTS: usize = 64;

pub(super) struct Net {
    http: WasiHttpCtx,
    hooks: http::Hooks,
    /// A unit of the open count for each socket.
    sockets: Vec<Held>,
}

/// One call's line to the network: where it may go, and where it has gone.
struct Line {
    allowed: Vec<Capability>,
    denied: Vec<Capability>,
    dry_run: bool,
    secrets: Vec<Arc<Secret>>,
    redactor: Option<Redactor>,
    clients: Arc<Clients>,
    ports: Ports,
    body_limit: ByteSize,
    open: OpenCount,
    /// The names that sockets have looked up, with their addresses.
    names: Mutex<Vec<(String, IpAddr)>>,
    /// Each effect, with how many requests for it may have arrived.
    effects: Mutex<Vec<(String, usize)>>,
    trace: Mutex<Trace>,
}

pub(super) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    sockets::add_to_linker(linker)
}

impl Net {
    pub fn new(sandbox: &Sandbox, powers: &Powers, open: &OpenCount) -> Self {
        let of_network = |all: &[Capability]| {
            all.iter()
                .filter(|it| matches!(it, Capability::Net(_)))
                .cloned()
                .collect()
        };
        let line = Line {
            allowed: of_network(&powers.allowed),
            denied: of_network(&powers.denied),
            dry_run: powers.dry_run,
            secrets: powers.secrets.clone(),
            redactor: powers.redactor.clone(),
            clients: sandbox.clients.clone(),
            ports: sandbox.ports.clone(),
            body_limit: sandbox.limits.http_body,
            open: open.clone(),
            names: Mutex::default(),
            effects: Mutex::default(),
            trace: Mutex::default(),
        };
        Self {
            http: WasiHttpCtx::new(),
            hooks: http::Hooks(Arc::new(line)),
            sockets: Vec::new(),
        }
    }

    /// Moves what has happened on the network into `trace`.
    pub fn add_to(&self, trace: &mut Trace) {
        let own = std::mem::take(&mut *self.hooks.0.trace.lock());
        trace.requests.extend(own.requests);
        trace.secrets.extend(own.secrets);
        self.hooks
            .0
            .effects
            .lock()
            .drain(..)
            .for_each(|(effect, _)| list(&mut trace.effects, effect));
        trace.refused.extend(own.refused);
        trace.refused_count += own.refused_count;
        trace.limits_met.extend(own.limits_met);
        trace.problems.extend(own.problems);
    }
}

impl Line {
    /// Records a request or a connection, before it is made.
    fn sending(&self, method: Option<&str>, url: &Url) {
        let line = self.describe(method, url);
        if has_effects(method) {
            let mut effects = self.effects.lock();
            match effects.iter().position(|(effect, _)| *effect == line) {
                Some(known) => effects[known].1 += 1,
                None if effects.len() < EFFECTS => effects.push((line.clone(), 1)),
                None => {}
            }
        }
        list(&mut self.trace.lock().requests, line);
    }

    /// Records that a request got no connection, and so had no effect.
    fn not_sent(&self, method: Option<&str>, url: &Url) {
        let line = self.describe(method, url);
        let mut effects = self.effects.lock();
        // A full list may have missed a request, so nothing is taken from it.
        if effects.len() < EFFECTS {
            effects.retain_mut(|(effect, count)| {
                *count -= usize::from(*effect == line);
                *count > 0
            });
        }
    }

    /// A request as the log shows it. A query is left out, because it so often holds a key.
    fn describe(&self, method: Option<&str>, url: &Url) -> String {
        // Once cut, a secret would no longer be recognised.
        let target = self.redacted(&url[..url::Position::AfterPath]);
        let target = shortened(&target, 500);
        method.map_or_else(|| target.to_string(), |method| format!("{method} {target}"))
    }

    fn problem(&self, words: String) {
        list(&mut self.trace.lock().problems, self.redacted(&words));
    }

    fn redacted(&self, text: &str) -> String {
        self.redactor.as_ref().map_or_else(
            || text.to_owned(),
            |redactor| redactor.text(text).into_owned(),
        )
    }
}

/// Whether a request may change something. What is said over bare TCP is not known.
fn has_effects(method: Option<&str>) -> bool {
    !matches!(method, Some("GET" | "HEAD" | "OPTIONS"))
}
