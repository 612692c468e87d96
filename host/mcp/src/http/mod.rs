//! MCP over Streamable HTTP.

mod backlog;
mod caller;
mod callers;
mod options;
mod rejection;
mod routes;
mod sessions;
mod tokens;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use toolpen_runtime::{Host, PortClaim};

use self::caller::CallerContext;
use self::callers::Callers;
pub use self::options::{Auth, HttpOptions, InvalidOrigin, Origin};
pub use self::tokens::{BearerToken, TokenError, generate_token};
use crate::metrics::Metrics;
use crate::{Error, Listener};

/// How long cancelled calls may take to end, and then how long the last replies may take to leave.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// An MCP server for Streamable HTTP. Clones are handles to the same server.
///
/// Each token is one caller, with its own sessions, questions and limits.
#[derive(Clone)]
pub struct HttpServer {
    state: Arc<ServerState>,
}

struct ServerState {
    context: CallerContext,
    callers: Callers,
    grace: Duration,
    _claim: PortClaim,
}

impl HttpServer {
    /// Makes a server for clients that connect to `address`, which must be bound already.
    ///
    /// The address decides which `Host` and `Origin` headers are accepted. While the server or one
    /// of its routers lives, no plugin can reach that port on an address that is not public.
    pub async fn new(host: Host, address: SocketAddr, options: HttpOptions) -> Result<Self, Error> {
        if !options.auth.allows_address(address) {
            return Err(Error::OpenOffLoopback(address.ip()));
        }

        let claim = host.claim_port(address.port())?;
        let context = CallerContext {
            metrics: Arc::new(Metrics::new(host.watch()?)),
            host,
            options: options.server,
            transport: options.transport_config(address),
            rate_limit: options.rate_limit,
            stopping: CancellationToken::new(),
        };
        let callers = Callers::new(&context, options.auth, options.on_token_error).await?;

        Ok(Self {
            state: Arc::new(ServerState {
                context,
                callers,
                grace: options.grace,
                _claim: claim,
            }),
        })
    }

    /// The routes `/mcp`, `/metrics` and `/health`, to serve as they are or to nest in an app.
    ///
    /// The routes check tokens and headers, and limit each caller's requests. Limits on connections
    /// are left to whoever accepts them, as a [`Listener`] does.
    pub fn router(&self) -> Router {
        routes::router(self.state.clone())
    }

    /// Serves [`router`](Self::router) on `listener` until `shutdown` is cancelled. It then closes
    /// the port and [shuts down](Self::shut_down).
    pub async fn serve(&self, listener: Listener, shutdown: CancellationToken) {
        let serving = tokio::spawn(listener.serve(self.router(), shutdown.clone()));
        let serving = AbortOnDropHandle::new(serving);

        shutdown.cancelled().await;
        self.shut_down().await;
        let _ = timeout(DRAIN_TIMEOUT, serving).await;
    }

    /// Gives the calls in flight [`HttpOptions::grace`] to finish, cancels the rest, and flushes
    /// the host.
    ///
    /// An app that mounts the router calls this once it has stopped accepting connections.
    pub async fn shut_down(&self) {
        let metrics = &self.state.context.metrics;
        let _ = timeout(self.state.grace, metrics.until_idle()).await;

        self.cancel_calls();
        let _ = timeout(DRAIN_TIMEOUT, metrics.until_idle()).await;
        self.state.context.host.flush().await;
    }

    /// Cancels the calls in flight and ends the event streams, which cuts a shutdown short. A
    /// cancelled call changes no file. The server is of no further use afterwards.
    pub fn cancel_calls(&self) {
        self.state.context.stopping.cancel();
    }
}
