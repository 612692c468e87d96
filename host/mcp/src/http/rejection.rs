//! The reasons for which a request does not reach the handler, and their responses.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

#[derive(Debug, Eq, PartialEq, thiserror::Error)]
pub enum Rejection {
    #[error("Send the server's token in the header `Authorization: Bearer TOKEN`")]
    UnknownToken,
    #[error(
        "This Host or Origin is not allowed. Start the server with --allow-host or --allow-origin"
    )]
    HostOrOrigin,
    #[error("A token with a toolset cannot read these. Use [tokens.metrics]")]
    MetricsForbidden,
    #[error("This token is over the server's --rate-limit")]
    OverRate,
    #[error("Too many of this token's requests are in flight")]
    BacklogFull,
    #[error("A message can be at most {limit} bytes. `arguments` under [limits] raises that")]
    TooLarge { limit: usize },
    #[error("The request's body took too long to arrive")]
    BodyTimeout,
    #[error("The request's body cannot be read")]
    UnreadableBody,
}

impl Rejection {
    fn status(&self) -> StatusCode {
        match self {
            Self::UnknownToken => StatusCode::UNAUTHORIZED,
            Self::HostOrOrigin | Self::MetricsForbidden => StatusCode::FORBIDDEN,
            Self::OverRate => StatusCode::TOO_MANY_REQUESTS,
            Self::BacklogFull => StatusCode::SERVICE_UNAVAILABLE,
            Self::TooLarge { .. } => StatusCode::PAYLOAD_TOO_LARGE,
            Self::BodyTimeout => StatusCode::REQUEST_TIMEOUT,
            Self::UnreadableBody => StatusCode::BAD_REQUEST,
        }
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let advice = match self {
            Self::UnknownToken => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            // A rate limit is at least one request a second, so a second is always long enough.
            Self::OverRate | Self::BacklogFull => Some([(header::RETRY_AFTER, "1")]),
            _ => None,
        };
        (self.status(), advice, format!("{self}\n")).into_response()
    }
}
