//! Who may use the page: the token, Host, Origin and CSRF checks that every request passes.
//!
//! The token is the first segment of every path. A cookie would not do: browsers send it to every port of
//! 127.0.0.1, and so to any other server there. Handlers see paths without it, and write them so.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use subtle::ConstantTimeEq;
use url::form_urlencoded;

use toolpen_mcp::{generate_token, mark_authenticated};

const FORM_BYTES: usize = 2 << 20;
const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
    // Under `no-referrer`, our own forms would send `Origin: null`.
    ("referrer-policy", "same-origin"),
];
const NO_TOKEN: &str =
    "The token is missing or out of date. Open the address that `toolpen ui` printed.";

pub struct Guard {
    address: SocketAddr,
    token: String,
    csrf: String,
}

impl Guard {
    pub fn new(address: SocketAddr) -> Result<Self> {
        Ok(Self {
            address,
            token: generate_token()?,
            csrf: generate_token()?,
        })
    }

    pub fn entrance(&self) -> String {
        format!("http://{}/?token={}", self.address, self.token)
    }

    pub fn csrf(&self) -> &str {
        &self.csrf
    }

    /// `path`, which starts with a slash, as a browser must ask for it.
    pub fn url(&self, path: &str) -> String {
        format!("/{}{path}", self.token)
    }

    fn check_source(&self, headers: &HeaderMap, writes: bool) -> Result<(), &'static str> {
        let port = self.address.port();
        let suffix = if port == 80 {
            String::new()
        } else {
            format!(":{port}")
        };
        let host = headers
            .get(header::HOST)
            .and_then(|host| host.to_str().ok())
            .unwrap_or_default();
        if !matches!(host.strip_suffix(&suffix), Some("127.0.0.1" | "localhost")) {
            return Err("This page answers only at the address that `toolpen ui` printed.");
        }
        let is_ours = headers
            .get(header::ORIGIN)
            .map_or(!writes, |origin| *origin == format!("http://{host}"));
        is_ours
            .then_some(())
            .ok_or("The request did not come from this page.")
    }

    async fn serve(&self, request: Request, next: Next) -> Result<Response, &'static str> {
        let (mut head, mut body) = request.into_parts();
        let writes = !head.method.is_safe();
        self.check_source(&head.headers, writes)?;
        if head.uri.path() == "/"
            && has_field(
                head.uri.query().unwrap_or_default().as_bytes(),
                "token",
                &self.token,
            )
        {
            return Ok(Redirect::to(&self.url("/")).into_response());
        }
        let target = head
            .uri
            .path_and_query()
            .and_then(|target| target.as_str().strip_prefix('/'));
        let (token, path) = target
            .and_then(|target| target.split_once('/'))
            .ok_or(NO_TOKEN)?;
        if !same(token, &self.token) {
            return Err(NO_TOKEN);
        }
        mark_authenticated(&head);
        head.uri = format!("/{path}")
            .parse()
            .map_err(|_| "The address is not valid.")?;
        if writes {
            let form = to_bytes(body, FORM_BYTES)
                .await
                .map_err(|_| "The form is over 2 MiB. Send less.")?;
            if !has_field(&form, "csrf", &self.csrf) {
                return Err("The form did not come from this page. Reload it and try again.");
            }
            body = Body::from(form);
        }
        let mut response = next.run(Request::from_parts(head, body)).await;
        let location = response
            .headers()
            .get(header::LOCATION)
            .and_then(|path| path.to_str().ok());
        if let Some(location) = location.and_then(|path| self.url(path).parse().ok()) {
            response.headers_mut().insert(header::LOCATION, location);
        }
        Ok(response)
    }
}

pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = guard
        .serve(request, next)
        .await
        .map_err(|why| (StatusCode::FORBIDDEN, why))
        .into_response();
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

fn has_field(form: &[u8], name: &str, secret: &str) -> bool {
    form_urlencoded::parse(form)
        .find(|(key, _)| key == name)
        .is_some_and(|(_, value)| same(&value, secret))
}

fn same(shown: &str, secret: &str) -> bool {
    shown.as_bytes().ct_eq(secret.as_bytes()).into()
}
