//! The paths that a server answers.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};

use super::ServerState;
use super::caller::Caller;
use super::rejection::Rejection;
use crate::message_limit;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) fn router(state: Arc<ServerState>) -> Router {
    Router::new()
        .route("/mcp", any(mcp))
        .route("/metrics", get(metrics))
        .route("/health", get("ok\n"))
        .with_state(state)
}

/// Decides on a request before any of its body is read.
async fn admit(state: &ServerState, head: &Parts) -> Result<Arc<Caller>, Rejection> {
    let caller = state.callers.find(&state.context, &head.headers).await;
    let caller = caller.ok_or(Rejection::UnknownToken)?;

    caller.admit(head).await?;
    Ok(caller)
}

async fn mcp(
    State(state): State<Arc<ServerState>>,
    request: Request,
) -> Result<Response, Rejection> {
    let (head, body) = request.into_parts();
    let caller = admit(&state, &head).await?;
    let limit = message_limit(&state.context.host);
    caller.serve(head, body, limit).await
}

async fn metrics(
    State(state): State<Arc<ServerState>>,
    head: Parts,
) -> Result<Response, Rejection> {
    let caller = admit(&state, &head).await?;
    if !caller.access.reads_metrics {
        return Err(Rejection::MetricsForbidden);
    }

    Ok(match state.context.metrics.encode() {
        Ok(text) => ([(header::CONTENT_TYPE, OPENMETRICS)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    })
}
