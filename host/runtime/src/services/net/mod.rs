//! The network: `wasi:http`, whose requests the host sends, and outgoing TCP. Both ask the call's
//! [`NetContext`] before any lookup or connection.

mod addresses;
mod authorize;
mod body;
mod clients;
mod context;
mod exchange;
mod http;
mod sockets;

use std::sync::Arc;

use wasmtime::component::Linker;
use wasmtime_wasi_http::WasiHttpCtx;

pub(crate) use self::clients::CannedResponses;
use self::clients::Clients;
use self::context::NetContext;
pub(super) use self::http::handle_weight;
use super::context::{GetView, OpenCount, OpenPermit};
use super::secrets::CallSecrets;
use super::{Activity, CallPermissions, Guest};
use crate::store::ports::Ports;
use crate::types::limits::Limits;

/// The audit entry's list of requests and connections, without their queries.
pub(super) const AUDIT_KEY: &str = "requests";

/// The service. It has no config, so its pooled connections outlast an edit.
#[derive(Clone)]
pub(crate) struct Network {
    clients: Arc<Clients>,
    ports: Ports,
}

/// The network as one call has it.
pub(super) struct CallNetwork {
    http: WasiHttpCtx,
    hooks: http::Hooks,
    /// One permit of the open count for each socket.
    sockets: Vec<OpenPermit>,
}

pub(super) fn add_to_linker(
    linker: &mut Linker<Guest>,
    view: GetView<CallNetwork>,
) -> wasmtime::Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    sockets::add_to_linker(linker, view)
}

impl Network {
    /// With `canned`, no request leaves the process.
    pub fn new(ports: Ports, canned: Option<CannedResponses>) -> Self {
        Self {
            clients: Arc::new(Clients::new(canned)),
            ports,
        }
    }

    pub(super) fn for_call(
        &self,
        permissions: &CallPermissions,
        secrets: &CallSecrets,
        open: &OpenCount,
        limits: &Limits,
    ) -> CallNetwork {
        let context = NetContext::new(self, permissions, secrets, open, limits.http_body);

        CallNetwork {
            http: WasiHttpCtx::new(),
            hooks: http::Hooks(context.into()),
            sockets: Vec::new(),
        }
    }
}

impl CallNetwork {
    pub fn finish(&self, activity: &mut Activity) {
        self.context().move_activity(activity);
    }

    fn context(&self) -> &Arc<NetContext> {
        &self.hooks.0
    }
}
