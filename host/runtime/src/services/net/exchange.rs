//! Sending a guest's request and following its redirects. Each redirect is authorized anew, and
//! gets only the secrets that are for its own URL.

use std::sync::Arc;

use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Method, StatusCode};
use http_body_util::BodyExt;
use url::Url;
use wasmtime_wasi_http::{Error, WasiBody};

use super::NetContext;
use super::addresses::BlockedAddress;
use super::authorize::Authorization;
use super::body::Upload;
use super::clients::CannedResponses;
use crate::services::secrets;
use crate::types::text::causes;

const MAX_REDIRECTS: usize = 10;

/// Browsers forbid these too. A tunnel would escape every rule, and the other two would echo a
/// proxy's password.
const FORBIDDEN_METHODS: [&str; 3] = ["CONNECT", "TRACE", "TRACK"];

/// The header that tells the guest where its response came from, after redirects.
const FINAL_URL: HeaderName = HeaderName::from_static("toolpen-url");

/// The next request to send: the guest's own, or what redirects have made of it.
struct PendingRequest {
    method: Method,
    url: Url,
    headers: HeaderMap,
    upload: Upload,
}

impl NetContext {
    /// Sends `request`, and returns the response that its redirects end in.
    pub(super) async fn exchange(
        self: Arc<Self>,
        request: http::Request<WasiBody>,
    ) -> Result<http::Response<WasiBody>, Error> {
        let permit = self.open.acquire().ok_or(Error::ConnectionLimitReached)?;

        let (head, body) = request.into_parts();
        let url = Url::parse(&head.uri.to_string()).map_err(|error| {
            self.record_problem(format!("A request's URL is not valid: {error}"));
            Error::HttpRequestUriInvalid
        })?;
        let method = self.checked_method(&head.method)?;

        let mut authorization = self
            .authorize_or_record(Some(method.as_str()), &url)
            .ok_or(Error::HttpRequestDenied)?;
        let mut pending = PendingRequest {
            method,
            url,
            headers: head.headers,
            upload: self.upload(body).await?,
        };

        for _ in 0..=MAX_REDIRECTS {
            let (mut head, body) = self.send(&mut pending, &authorization).await?.into_parts();
            if !pending.follow_redirect(head.status, &head.headers) {
                head.headers.remove(FINAL_URL);
                head.headers.extend(
                    HeaderValue::from_str(pending.url.as_str()).map(|url| (FINAL_URL, url)),
                );
                return Ok(http::Response::from_parts(
                    head,
                    self.download(body, permit),
                ));
            }

            authorization = self
                .authorize_or_record(Some(pending.method.as_str()), &pending.url)
                .ok_or(Error::HttpRequestDenied)?;
        }

        self.record_problem(format!(
            "A request was redirected more than {MAX_REDIRECTS} times"
        ));
        Err(Error::LoopDetected)
    }

    /// The method to send. Rules are compared in upper case, so it is sent in upper case too.
    fn checked_method(&self, method: &Method) -> Result<Method, Error> {
        let method = method.as_str().to_ascii_uppercase();
        if FORBIDDEN_METHODS.contains(&method.as_str()) {
            self.record_problem(format!("No plugin can send a {method} request"));
            return Err(Error::HttpRequestMethodInvalid);
        }

        method.parse().map_err(|_| Error::HttpRequestMethodInvalid)
    }

    async fn send(
        &self,
        pending: &mut PendingRequest,
        authorization: &Authorization,
    ) -> Result<http::Response<reqwest::Body>, Error> {
        if let Some(canned) = &self.clients.canned {
            return self.send_canned(pending, canned).await;
        }

        let method = Some(pending.method.as_str());
        let prohibited = |blocked| {
            self.record_blocked(authorization, blocked);
            Error::DestinationIpProhibited
        };

        let client = if self.clients.is_proxied(&pending.url) {
            if let Some(name) = pending.url.domain() {
                authorization
                    .filter
                    .check_for_proxy(name)
                    .await
                    .map_err(prohibited)?;
            }
            self.clients.proxied()
        } else {
            self.clients.direct(&authorization.filter)
        };
        let client = client.map_err(|error| {
            self.record_problem(format!("The HTTP client cannot start: {error}"));
            Error::ConfigurationError
        })?;

        let mut request = reqwest::Request::new(pending.method.clone(), pending.url.clone());
        *request.headers_mut() = self.outgoing_headers(pending);
        *request.body_mut() = pending.upload.take();

        self.record_attempt(method, &pending.url);
        let response = client.execute(request).await.map_err(|error| {
            if error.is_connect() {
                self.retract_effect(method, &pending.url);
            }
            if let Some(blocked) = BlockedAddress::find_in(&error) {
                return prohibited(blocked);
            }

            let reason = self.redacted(&causes(&error.without_url()));
            let target = self.describe(method, &pending.url);
            self.record_problem(format!("{target} failed: {reason}"));
            Error::InternalError(Some(reason))
        })?;

        let mut response = http::Response::from(response);
        self.redact_headers(response.headers_mut(), &pending.method)?;
        Ok(response)
    }

    /// Removes secrets from a response's headers, and refuses a body that cannot be redacted.
    fn redact_headers(&self, headers: &mut HeaderMap, method: &Method) -> Result<(), Error> {
        let Some(redactor) = &self.redactor else {
            return Ok(());
        };

        *headers = redactor.headers(headers);
        // Removing a secret from the body changes its length.
        headers.remove(header::CONTENT_LENGTH);

        let is_encoded = headers
            .get_all(header::CONTENT_ENCODING)
            .iter()
            .any(|coding| coding != "identity");
        if is_encoded && method != Method::HEAD {
            let problem = "A response was withheld: \
                           it is in an encoding that hides whether it holds a secret";
            self.record_problem(problem.into());
            return Err(Error::HttpResponseContentCoding(None));
        }

        Ok(())
    }

    /// Answers from `canned`, so that nothing leaves the process.
    async fn send_canned(
        &self,
        pending: &mut PendingRequest,
        canned: &CannedResponses,
    ) -> Result<http::Response<reqwest::Body>, Error> {
        self.record_attempt(Some(pending.method.as_str()), &pending.url);

        // A guest may not look for the response until its whole body has been taken.
        if let Some(mut body) = pending.upload.take() {
            while let Some(frame) = body.frame().await {
                frame.map_err(|error| Error::InternalError(Some(causes(&error))))?;
            }
        }

        let response = canned(pending.method.as_str(), pending.url.as_str())
            .ok_or(Error::ConnectionRefused)?;
        Ok(response.map(Into::into))
    }

    fn outgoing_headers(&self, pending: &PendingRequest) -> HeaderMap {
        let mut headers = pending.headers.clone();

        // The client asks for what it can decode, so that limits and redaction see the real bytes.
        headers.remove(header::ACCEPT_ENCODING);

        // The client gives an empty body no length, and many servers answer that with 411.
        if matches!(pending.upload, Upload::Empty)
            && matches!(pending.method, Method::POST | Method::PUT | Method::PATCH)
        {
            headers.insert(header::CONTENT_LENGTH, HeaderValue::from(0));
        }

        if self.redactor.is_some() {
            // Pieces of a response, or another charset, could carry a secret past the redactor.
            for name in [header::RANGE, header::IF_RANGE, header::ACCEPT_CHARSET] {
                headers.remove(name);
            }
        }

        for secret in self
            .secrets
            .iter()
            .filter(|secret| secret.is_for(&pending.url))
        {
            let (name, value) = secret.header();
            headers.insert(name, value);
            self.activity
                .lock()
                .log(secrets::AUDIT_KEY, secret.name().to_owned());
        }

        headers
    }
}

impl PendingRequest {
    /// Turns this into the request that a redirect asks for, as browsers do. Returns false if the
    /// response is not a redirect that can be followed.
    fn follow_redirect(&mut self, status: StatusCode, response: &HeaderMap) -> bool {
        let location = response
            .get(header::LOCATION)
            .and_then(|location| str::from_utf8(location.as_bytes()).ok());
        let target = location.and_then(|location| self.url.join(location).ok());
        let Some(target) = target.filter(|target| matches!(target.scheme(), "http" | "https"))
        else {
            return false;
        };

        let becomes_get = match status.as_u16() {
            301 | 302 => self.method == Method::POST,
            303 => self.method != Method::HEAD,
            307 | 308 => false,
            _ => return false,
        };
        if becomes_get {
            self.method = Method::GET;
            self.upload = Upload::Empty;
            self.remove_headers([
                header::CONTENT_LENGTH,
                header::CONTENT_TYPE,
                header::CONTENT_ENCODING,
            ]);
        } else if !self.upload.can_repeat() {
            return false;
        }

        if target.origin() != self.url.origin() {
            self.remove_headers([header::AUTHORIZATION, header::COOKIE]);
        }

        self.url = target;
        true
    }

    fn remove_headers(&mut self, names: impl IntoIterator<Item = HeaderName>) {
        for name in names {
            self.headers.remove(name);
        }
    }
}
