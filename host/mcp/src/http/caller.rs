//! What one token has to itself: an MCP service, its sessions, and its limits.

use std::num::NonZeroU32;
use std::sync::Arc;

use axum::body::Body;
use axum::http::header::{HOST, HeaderValue, ORIGIN};
use axum::http::request::Parts;
use axum::http::{Method, Request, StatusCode};
use axum::response::Response;
use futures::StreamExt;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio_util::sync::CancellationToken;
use toolpen_runtime::{Host, Session};

use super::backlog::Backlog;
use super::rejection::Rejection;
use super::sessions::{Sessions, session_id};
use super::tokens::BearerToken;
use crate::handler::{Handler, ServerOptions};
use crate::metrics::Metrics;
use crate::{Error, mark_authenticated};

/// What all the callers of a server share.
pub struct CallerContext {
    pub host: Host,
    pub options: ServerOptions,
    pub transport: StreamableHttpServerConfig,
    pub rate_limit: NonZeroU32,
    pub metrics: Arc<Metrics>,
    /// Cancels every caller's calls, and ends their event streams.
    pub stopping: CancellationToken,
}

/// How a caller is recognised, and what it may use.
#[derive(Clone, PartialEq)]
pub struct Access {
    /// The one caller of an open server has no token.
    pub token: Option<BearerToken>,
    pub toolset: Option<String>,
    pub reads_metrics: bool,
}

impl Access {
    pub fn unrestricted(token: Option<BearerToken>) -> Self {
        Self {
            token,
            toolset: None,
            reads_metrics: true,
        }
    }

    /// Whether a request that shows this token, or none, is from this caller.
    pub fn admits(&self, shown: Option<BearerToken>) -> bool {
        self.token.is_none() || self.token == shown
    }

    /// The caller's session. This fails if the config lacks the caller's toolset.
    pub fn open_session(&self, host: &Host) -> Result<Session, toolpen_runtime::Error> {
        let session = match &self.token {
            Some(token) => host.named_session(&token.caller_name()),
            None => host.named_session("http"),
        };

        match &self.toolset {
            Some(toolset) => session.with_toolset(toolset),
            None => Ok(session),
        }
    }
}

pub struct Caller {
    pub access: Access,
    service: StreamableHttpService<Handler, LocalSessionManager>,
    sessions: Sessions,
    /// The `Host` and `Origin` that rmcp last allowed. A client sends the same ones every time.
    last_allowed: Mutex<Option<HostAndOrigin>>,
    rate_limiter: DefaultDirectRateLimiter,
    backlog: Backlog,
    stopping: CancellationToken,
    /// Makes rmcp end this caller's sessions, calls and event streams.
    revoked: CancellationToken,
}

/// Every value of each of the two headers.
type HostAndOrigin = [Vec<HeaderValue>; 2];

impl Caller {
    pub fn new(context: &CallerContext, access: Access) -> Result<Self, Error> {
        let session = access.open_session(&context.host)?;
        let stopping = context.stopping.clone();
        let handler = Handler::new(session, context.options, stopping.clone())?
            .with_metrics(context.metrics.clone());

        let sessions = Sessions::new();
        let revoked = CancellationToken::new();
        let service = StreamableHttpService::new(
            move || Ok(handler.clone()),
            sessions.manager(),
            context
                .transport
                .clone()
                .with_cancellation_token(revoked.clone()),
        );

        Ok(Self {
            access,
            service,
            sessions,
            last_allowed: Mutex::default(),
            rate_limiter: RateLimiter::direct(Quota::per_second(context.rate_limit)),
            backlog: Backlog::new(),
            stopping,
            revoked,
        })
    }

    /// Ends all that the caller has open. Its calls in flight are cancelled, and change no file.
    pub fn revoke(&self) {
        self.revoked.cancel();
    }

    /// Checks the headers and the rate of a request that has shown this caller's token.
    pub async fn admit(&self, head: &Parts) -> Result<(), Rejection> {
        // The headers come first, so that a web page cannot use up the rate of an open server.
        if !self.allows_host_and_origin(head).await {
            return Err(Rejection::HostOrOrigin);
        }

        mark_authenticated(head);
        self.rate_limiter.check().map_err(|_| Rejection::OverRate)
    }

    /// Asks rmcp for its verdict on the headers alone. rmcp checks them before it looks at the
    /// method, so a request with a method that it does not serve gets that verdict and no more.
    async fn allows_host_and_origin(&self, head: &Parts) -> bool {
        // With no `Host` header rmcp reads the host from the URI, so that verdict is not kept.
        let values = |name| head.headers.get_all(name).iter().cloned().collect();
        let shown = head
            .headers
            .contains_key(HOST)
            .then(|| [HOST, ORIGIN].map(values));
        if shown.is_some() && *self.last_allowed.lock() == shown {
            return true;
        }

        let mut probe = Request::new(Body::empty());
        *probe.method_mut() = Method::OPTIONS;
        *probe.uri_mut() = head.uri.clone();
        *probe.headers_mut() = head.headers.clone();

        let is_allowed =
            self.service.handle(probe).await.status() == StatusCode::METHOD_NOT_ALLOWED;
        if is_allowed {
            *self.last_allowed.lock() = shown;
        }
        is_allowed
    }

    /// Serves a request that was admitted.
    pub async fn serve(
        &self,
        mut head: Parts,
        body: Body,
        message_limit: usize,
    ) -> Result<Response, Rejection> {
        let (message, permit) = self.backlog.read(body, message_limit).await?;
        // The token may have been removed while the body arrived.
        if self.revoked.is_cancelled() {
            return Err(Rejection::UnknownToken);
        }

        // rmcp passes the head to the handler, so the permit is held until the request is served.
        head.extensions.insert(Arc::new(permit));

        if let Some(id) = session_id(&head.headers) {
            self.sessions.touch(id);
        }
        let is_event_stream = head.method == Method::GET;
        let request = Request::from_parts(head, Body::from(message));
        let response = self.service.handle(request).await.map(Body::new);

        let opened_session = session_id(response.headers()).is_some();
        if opened_session {
            self.sessions.evict_excess().await;
        }

        if !is_event_stream {
            return Ok(response);
        }
        // An event stream has no end of its own, and would hold up a shutdown.
        let stopped = self.stopping.clone().cancelled_owned();
        Ok(response.map(|events| Body::from_stream(events.into_data_stream().take_until(stopped))))
    }
}
