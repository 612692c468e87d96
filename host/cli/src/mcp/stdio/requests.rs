//! Dispatching requests to the handler, and cancelling them.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use rmcp::model::{ClientRequest, GetExtensions, JsonRpcRequest, RequestId, ServerJsonRpcMessage};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, Peer, RoleServer, Service};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolpen_runtime::with_cleanup_after;

use super::backlog::{Backlog, Load};
use super::output::Output;
use crate::mcp::server::Server;

/// How long a request waits for others to end. Not for ever: they may be waiting for an answer that is behind it.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Requests {
    shared: Arc<Shared>,
    tasks: TaskTracker,
    unserved: Arc<Backlog>,
}

struct Shared {
    server: Server,
    output: Output,
    running: Mutex<HashMap<RequestId, CancellationToken>>,
}

impl Requests {
    pub fn new(server: Server, output: Output) -> Self {
        Self {
            shared: Arc::new(Shared {
                server,
                output,
                running: Mutex::default(),
            }),
            tasks: TaskTracker::new(),
            unserved: Arc::default(),
        }
    }

    /// Starts to serve a request of `size` bytes. One that `is_alone`, with no more to be read, runs
    /// on this thread until it first has to wait, or has had its few milliseconds.
    pub fn start(
        &self,
        request: JsonRpcRequest<ClientRequest>,
        size: usize,
        peer: &Peer<RoleServer>,
        is_alone: bool,
    ) {
        if !self.unserved.has_room_within(PATIENCE) {
            let busy = ErrorData::internal_error(
                "the server is busy. Try again once other requests have ended",
                None,
            );
            self.tasks.spawn(
                self.shared
                    .output
                    .send(ServerJsonRpcMessage::error(busy, Some(request.id))),
            );
            return;
        }
        let context = RequestContext::new(request.id.clone(), peer.clone());
        self.shared
            .running
            .lock()
            .insert(request.id, context.ct.clone());
        let load = self.unserved.add(size);
        let mut serving = Box::pin(self.shared.clone().serve(request.request, context, load));
        if !is_alone || with_cleanup_after(|| (&mut serving).now_or_never()).is_none() {
            self.tasks.spawn(serving);
        }
    }

    pub fn cancel(&self, id: &RequestId) {
        self.shared
            .running
            .lock()
            .get(id)
            .inspect(|request| request.cancel());
    }

    /// Waits for the requests in flight, though not for ever on a client that has stopped reading.
    pub async fn finish(&self) {
        self.tasks.close();
        let _ = tokio::time::timeout(2 * super::GRACE, self.tasks.wait()).await;
    }
}

impl Shared {
    async fn serve(
        self: Arc<Self>,
        mut request: ClientRequest,
        mut context: RequestContext<RoleServer>,
        load: Load,
    ) {
        context.extensions = std::mem::take(request.extensions_mut());
        context.meta = context.extensions.remove().unwrap_or_default();
        let (id, cancellation) = (context.id.clone(), context.ct.clone());
        let handled = AssertUnwindSafe(self.server.handle_request(request, context))
            .catch_unwind()
            .await;
        self.running.lock().remove(&id);
        drop(load);
        if !cancellation.is_cancelled() {
            let reply = match handled
                .unwrap_or_else(|_| Err(ErrorData::internal_error("the host failed", None)))
            {
                Ok(result) => ServerJsonRpcMessage::response(result, id),
                Err(error) => ServerJsonRpcMessage::error(error, Some(id)),
            };
            // If the client has gone, the end of stdin follows.
            let _ = self.output.send(reply).await;
        }
    }
}
