use serde::Serialize;

use super::{Response, escape, find_header};
use crate::Result;

/// A request, which can be sent more than once. Start one with [`get`](super::get),
/// [`post`](super::post) or [`request`](super::request).
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "a request does nothing until it is sent"]
#[non_exhaustive]
pub struct Request {
    /// The method, such as `GET`.
    pub method: String,
    /// An absolute `https` or `http` URL, with its host in ASCII.
    pub url: String,
    /// Names and values, in order.
    pub headers: Vec<(String, String)>,
    /// Empty when there is none.
    pub body: Vec<u8>,
}

impl Request {
    /// Adds a header, beside any others of that name.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Adds `name=value` to the URL's query, escaping both.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        let end = self.url.find('#').unwrap_or(self.url.len());
        let separator = if self.url[..end].contains('?') {
            '&'
        } else {
            '?'
        };
        self.url.insert_str(
            end,
            &format!("{separator}{}={}", escape(name), escape(value)),
        );
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self
    }

    /// Sets the body to `value` as JSON, and `Content-Type` unless that is set already.
    pub fn json(mut self, value: &impl Serialize) -> Result<Self> {
        if find_header(&self.headers, "content-type").is_none() {
            self = self.header("content-type", "application/json");
        }
        Ok(self.body(serde_json::to_vec(value)?))
    }

    /// Sends the request and waits for the response's headers. Any status is `Ok`.
    ///
    /// A failure's code is `permission_denied`, `invalid_request`, `timed_out` or `network`.
    /// Outside the sandbox nothing is sent, and it is `unsupported`.
    pub fn send(&self) -> Result<Response> {
        cfg_select! {
            target_os = "wasi" => super::wasi::send(self),
            _ => Err(crate::Failure::new("unsupported", "HTTP needs the sandbox: run this tool with `toolpen call`")),
        }
        .map_err(|failure| failure.about(format_args!("{} {}", self.method, self.url)))
    }
}
