//! The token, Host, Origin and CSRF checks that every request has to pass.
//!
//! The token is the first segment of every path. It is not a cookie, because browsers send a cookie
//! to every port of 127.0.0.1, and so to any other server there. Handlers see and write paths
//! without the token.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use subtle::ConstantTimeEq;
use toolpen_mcp::{TokenError, generate_token, mark_authenticated};
use url::form_urlencoded;

const MAX_FORM_BYTES: usize = 2 << 20;
const SECURITY_HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; \
         img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
    // Under `no-referrer`, our own forms would send `Origin: null`.
    ("referrer-policy", "same-origin"),
];

/// The reason for which a request gets 403.
#[derive(Debug, thiserror::Error)]
enum Forbidden {
    #[error("This page answers only at the address that `toolpen ui` printed.")]
    ForeignHost,
    #[error("The request did not come from this page.")]
    ForeignOrigin,
    #[error("The token is missing or out of date. Open the address that `toolpen ui` printed.")]
    BadToken,
    #[error("The address is not valid.")]
    BadPath,
    #[error("The form is over 2 MiB. Send less.")]
    FormTooLarge,
    #[error("The form did not come from this page. Reload it and try again.")]
    BadCsrfToken,
}

pub struct Guard {
    address: SocketAddr,
    token: String,
    csrf_token: String,
}

/// The middleware that passes on only the requests that `guard` accepts.
pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.serve(request, next).await {
        Ok(response) => response,
        Err(reason) => (StatusCode::FORBIDDEN, reason.to_string()).into_response(),
    };

    let headers = response.headers_mut();
    for (name, value) in SECURITY_HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    response
}

impl Guard {
    pub fn new(address: SocketAddr) -> Result<Self, TokenError> {
        Ok(Self {
            address,
            token: generate_token()?,
            csrf_token: generate_token()?,
        })
    }

    pub fn login_url(&self) -> String {
        format!("http://{}/?token={}", self.address, self.token)
    }

    pub fn csrf_token(&self) -> &str {
        &self.csrf_token
    }

    /// `path`, which starts with a slash, as a browser has to ask for it.
    pub fn path_with_token(&self, path: &str) -> String {
        format!("/{}{path}", self.token)
    }

    async fn serve(&self, request: Request, next: Next) -> Result<Response, Forbidden> {
        let (mut head, mut body) = request.into_parts();
        let changes_state = !head.method.is_safe();
        self.check_host_and_origin(&head.headers, changes_state)?;

        if self.is_login(&head.uri) {
            return Ok(Redirect::to(&self.path_with_token("/")).into_response());
        }
        head.uri = self.strip_token(&head.uri)?;
        mark_authenticated(&head);

        if changes_state {
            body = self.check_form(body).await?;
        }

        let mut response = next.run(Request::from_parts(head, body)).await;
        self.add_token_to_redirect(response.headers_mut());
        Ok(response)
    }

    fn check_host_and_origin(
        &self,
        headers: &HeaderMap,
        needs_origin: bool,
    ) -> Result<(), Forbidden> {
        let port_suffix = match self.address.port() {
            80 => String::new(),
            port => format!(":{port}"),
        };
        let host = headers
            .get(header::HOST)
            .and_then(|host| host.to_str().ok())
            .unwrap_or_default();
        let name = host.strip_suffix(&port_suffix);
        if !matches!(name, Some("127.0.0.1" | "localhost")) {
            return Err(Forbidden::ForeignHost);
        }

        match headers.get(header::ORIGIN) {
            Some(origin) if *origin == format!("http://{host}") => Ok(()),
            None if !needs_origin => Ok(()),
            _ => Err(Forbidden::ForeignOrigin),
        }
    }

    /// Whether `uri` is that of [`Self::login_url`].
    fn is_login(&self, uri: &Uri) -> bool {
        let query = uri.query().unwrap_or_default();
        uri.path() == "/" && has_secret_field(query.as_bytes(), "token", &self.token)
    }

    /// Checks the token at the start of `uri`, and returns the rest.
    fn strip_token(&self, uri: &Uri) -> Result<Uri, Forbidden> {
        let (token, rest) = uri
            .path_and_query()
            .and_then(|target| target.as_str().strip_prefix('/')?.split_once('/'))
            .ok_or(Forbidden::BadToken)?;
        if !constant_time_eq(token, &self.token) {
            return Err(Forbidden::BadToken);
        }

        format!("/{rest}").parse().map_err(|_| Forbidden::BadPath)
    }

    /// Reads a form, checks its CSRF token, and returns the form as a new body.
    async fn check_form(&self, body: Body) -> Result<Body, Forbidden> {
        let form = to_bytes(body, MAX_FORM_BYTES)
            .await
            .map_err(|_| Forbidden::FormTooLarge)?;
        if !has_secret_field(&form, "csrf", &self.csrf_token) {
            return Err(Forbidden::BadCsrfToken);
        }
        Ok(Body::from(form))
    }

    fn add_token_to_redirect(&self, headers: &mut HeaderMap) {
        if let Some(location) = headers.get_mut(header::LOCATION)
            && let Ok(path) = location.to_str()
            && let Ok(with_token) = self.path_with_token(path).parse()
        {
            *location = with_token;
        }
    }
}

/// Whether the first field called `name` in a URL-encoded form holds `secret`.
fn has_secret_field(form: &[u8], name: &str, secret: &str) -> bool {
    form_urlencoded::parse(form)
        .find(|(key, _)| key == name)
        .is_some_and(|(_, value)| constant_time_eq(&value, secret))
}

fn constant_time_eq(shown: &str, secret: &str) -> bool {
    shown.as_bytes().ct_eq(secret.as_bytes()).into()
}
