//! What one token has to itself: an MCP service, its sessions, and its limits.

use std::num::NonZeroU32;
use std::sync::Arc;

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{Method, Request, StatusCode, header};
use axum::response::{Response, Result};
use futures::StreamExt;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio_util::sync::CancellationToken;

use super::backlog::Backlog;
use super::sessions::{self, Sessions};
use crate::listener::vouch_for;
use crate::mcp::server::Server;

pub struct Caller {
    service: StreamableHttpService<Server, LocalSessionManager>,
    sessions: Sessions,
    rate: DefaultDirectRateLimiter,
    backlog: Backlog,
    stopping: CancellationToken,
}

impl Caller {
    pub fn new(
        server: Server,
        transport: StreamableHttpServerConfig,
        per_second: NonZeroU32,
        stopping: CancellationToken,
    ) -> Self {
        let sessions = Sessions::new();
        Self {
            backlog: Backlog::new(transport.max_request_body_bytes),
            service: StreamableHttpService::new(
                move || Ok(server.clone()),
                sessions.manager(),
                transport,
            ),
            sessions,
            rate: RateLimiter::direct(Quota::per_second(per_second)),
            stopping,
        }
    }

    /// Checks the sender first, so that a web page cannot use up the rate.
    pub async fn admit(&self, head: &Parts) -> Result<()> {
        if !self.allows_sender(head).await {
            let advice = "This Host or Origin is not allowed. Start the server with --allow-host or --allow-origin\n";
            return Err((StatusCode::FORBIDDEN, advice).into());
        }
        vouch_for(head);
        // The rate is at least one a second, so a second is always long enough.
        let too_fast = "This token is over the server's --rate-limit\n";
        self.rate.check().map_err(|_| {
            (
                StatusCode::TOO_MANY_REQUESTS,
                [(header::RETRY_AFTER, "1")],
                too_fast,
            )
                .into()
        })
    }

    /// rmcp checks Host and Origin before it looks at the method, so one that it does not serve gets just that verdict.
    async fn allows_sender(&self, head: &Parts) -> bool {
        let mut probe = Request::new(Body::empty());
        *probe.method_mut() = Method::OPTIONS;
        *probe.uri_mut() = head.uri.clone();
        *probe.headers_mut() = head.headers.clone();
        self.service.handle(probe).await.status() == StatusCode::METHOD_NOT_ALLOWED
    }

    pub async fn serve(&self, mut head: Parts, body: Body) -> Result<Response> {
        let (message, load) = self.backlog.read(body).await?;
        // rmcp hands the head to the handler, so the load counts for as long as the request is served.
        head.extensions.insert(Arc::new(load));
        let is_endless = head.method == Method::GET;
        if let Some(id) = sessions::id(&head.headers) {
            self.sessions.touch(id);
        }
        let response = self
            .service
            .handle(Request::from_parts(head, Body::from(message)))
            .await
            .map(Body::new);
        if sessions::id(response.headers()).is_some() {
            self.sessions.make_room().await;
        }
        if is_endless {
            let stopped = self.stopping.clone().cancelled_owned();
            return Ok(response
                .map(|events| Body::from_stream(events.into_data_stream().take_until(stopped))));
        }
        Ok(response)
    }
}
