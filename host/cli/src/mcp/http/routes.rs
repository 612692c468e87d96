//! The paths that are served, and who gets through to them.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response, Result};
use axum::routing::{any, get};

use super::caller::Caller;
use super::metrics::Metrics;
use super::tokens::{self, Bearer};

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub struct Site {
    pub callers: Vec<(Bearer, Caller)>,
    pub metrics: Arc<Metrics>,
}

impl Site {
    pub fn router(self) -> Router {
        Router::new()
            .route("/mcp", any(mcp))
            .route("/metrics", get(metrics))
            .route("/health", get("ok\n"))
            .with_state(Arc::new(self))
    }

    /// Decides on a request before any of its body is read.
    async fn admit(&self, head: &Parts) -> Result<(&Bearer, &Caller)> {
        let shown = tokens::shown(&head.headers);
        let (bearer, caller) = self
            .callers
            .iter()
            .find(|(bearer, _)| bearer.matches(shown.as_ref()))
            .ok_or((
                StatusCode::UNAUTHORIZED,
                [(header::WWW_AUTHENTICATE, "Bearer")],
                "Send the server's token in the header `Authorization: Bearer TOKEN`\n",
            ))?;
        caller.admit(head).await?;
        Ok((bearer, caller))
    }
}

async fn mcp(State(site): State<Arc<Site>>, request: Request) -> Result<Response> {
    let (head, body) = request.into_parts();
    let (_, caller) = site.admit(&head).await?;
    caller.serve(head, body).await
}

async fn metrics(State(site): State<Arc<Site>>, head: Parts) -> Result<impl IntoResponse> {
    let (bearer, _) = site.admit(&head).await?;
    if !bearer.reads_metrics {
        return Err((
            StatusCode::FORBIDDEN,
            "A token with a toolset cannot read these. Use [tokens.metrics]\n",
        )
            .into());
    }
    let text = site
        .metrics
        .encode()
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, OPENMETRICS)], text))
}
