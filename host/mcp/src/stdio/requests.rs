//! Dispatches requests to the handler, and cancels them.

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

use super::backlog::{Backlog, Reservation};
use super::output::Output;
use crate::handler::Handler;

/// How long a request waits for others to free memory. The wait is bounded because those others may
/// need an answer that comes later in the input.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

/// The requests in flight.
pub struct Requests {
    handler: Handler,
    output: Output,
    running: Mutex<HashMap<RequestId, CancellationToken>>,
    tasks: TaskTracker,
    backlog: Arc<Backlog>,
}

impl Requests {
    pub fn new(handler: Handler, output: Output) -> Arc<Self> {
        Arc::new(Self {
            handler,
            output,
            running: Mutex::default(),
            tasks: TaskTracker::new(),
            backlog: Arc::default(),
        })
    }

    /// Starts to serve a request of `size` bytes.
    ///
    /// With `inline`, the request runs on this thread until it first has to wait or has used its
    /// few milliseconds, which saves a switch between threads. Set it when no more input waits.
    pub fn start(
        self: &Arc<Self>,
        request: JsonRpcRequest<ClientRequest>,
        size: usize,
        peer: &Peer<RoleServer>,
        inline: bool,
    ) {
        if !self.backlog.has_room_within(BUSY_TIMEOUT) {
            let message = "the server is busy. Try again once other requests have ended";
            let busy = ErrorData::internal_error(message, None);
            let reply = ServerJsonRpcMessage::error(busy, Some(request.id));
            self.tasks.spawn(self.output.send(reply));
            return;
        }

        let context = RequestContext::new(request.id.clone(), peer.clone());
        self.running.lock().insert(request.id, context.ct.clone());
        let reservation = self.backlog.reserve(size);
        let mut serving = Box::pin(self.clone().serve(request.request, context, reservation));

        let is_done = inline && with_cleanup_after(|| (&mut serving).now_or_never()).is_some();
        if !is_done {
            self.tasks.spawn(serving);
        }
    }

    pub fn cancel(&self, id: &RequestId) {
        if let Some(cancellation) = self.running.lock().get(id) {
            cancellation.cancel();
        }
    }

    /// Waits until the requests in flight have been answered.
    pub async fn finish(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    async fn serve(
        self: Arc<Self>,
        mut request: ClientRequest,
        mut context: RequestContext<RoleServer>,
        reservation: Reservation,
    ) {
        context.extensions = std::mem::take(request.extensions_mut());
        context.meta = context.extensions.remove().unwrap_or_default();
        let id = context.id.clone();
        let cancellation = context.ct.clone();

        let result = AssertUnwindSafe(self.handler.handle_request(request, context))
            .catch_unwind()
            .await
            .unwrap_or_else(|_| Err(ErrorData::internal_error("the host failed", None)));
        self.running.lock().remove(&id);
        drop(reservation);

        // The protocol gives a cancelled request no reply.
        if cancellation.is_cancelled() {
            return;
        }
        let sending = self.output.send(match result {
            Ok(result) => ServerJsonRpcMessage::response(result, id),
            Err(error) => ServerJsonRpcMessage::error(error, Some(id)),
        });

        // A reply that the client never reads must not keep the session alive.
        drop(self);
        // A write fails only if the client has gone, and then the end of stdin follows.
        let _ = sending.await;
    }
}
