//! The reasons for which a handler fails, and the page that shows one.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::html;
use tokio::task::JoinError;
use toolpen_runtime::Error;

use super::page::Page;
use super::widgets::lines;

#[derive(Debug, thiserror::Error)]
pub enum PageError {
    #[error(transparent)]
    Host(#[from] Error),
    #[error(transparent)]
    Task(#[from] JoinError),
    #[error("There is no page at this address.")]
    NoPage,
    #[error("the audit log has no entry `{0}`. The oldest are dropped")]
    NoAuditEntry(String),
    #[error("there is no tool `{0}`. The Plugins page lists them")]
    NoTool(String),
    #[error("`{0}` has no such stored grant. Reload the page to see what it holds")]
    NoGrant(String),
    #[error("`{0}` is not a decision. Reload the page and choose again.")]
    UnknownDecision(String),
}

impl PageError {
    fn status(&self) -> StatusCode {
        match self {
            Self::Host(Error::NoQuestion(_)) | Self::NoPage => StatusCode::NOT_FOUND,
            Self::Host(Error::NotCommitted(_)) => StatusCode::CONFLICT,
            Self::Host(
                Error::UnknownChange(_)
                | Error::AlreadyUndone { .. }
                | Error::UnknownPlugin { .. }
                | Error::BrokenPlugin { .. }
                | Error::NoWorkspace(_),
            )
            | Self::NoAuditEntry(_)
            | Self::NoTool(_)
            | Self::NoGrant(_)
            | Self::UnknownDecision(_) => StatusCode::BAD_REQUEST,
            Self::Host(_) | Self::Task(_) => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        let page = Page {
            section: None,
            title: "That did not work".into(),
            body: html! {
                div.notice.bad role="alert" { (lines(&self.to_string())) }
                p { a href="/" { "Back to the inbox" } }
            },
        };
        (self.status(), page).into_response()
    }
}
