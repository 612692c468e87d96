//! One request of a guest's, with the redirects that follow from it. Each is judged, and given its secrets, anew.

use std::sync::Arc;

use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Method, StatusCode};
use http_body_util::BodyExt;
use url::Url;
use wasmtime_wasi_http::{Error, WasiBody};

use super::NetContext;
use super::body::Upload;
use super::clients::CannedResponses;
use super::judge::Pass;
use super::reach::Barred;
use crate::services::secrets;
use crate::types::text::causes;

const REDIRECTS: usize = 10;
/// As in browsers. A tunnel would escape every rule, and the others echo a proxy's password.
const FORBIDDEN_METHODS: [&str; 3] = ["CONNECT", "TRACE", "TRACK"];
/// Tells the guest where its response came from, after redirects.
const FINAL_URL: HeaderName = HeaderName::from_static("toolpen-url");

struct Hop {
    method: Method,
    url: Url,
    headers: HeaderMap,
    upload: Upload,
}

impl NetContext {
    pub(super) async fn exchange(
        self: Arc<Self>,
        request: http::Request<WasiBody>,
    ) -> Result<http::Response<WasiBody>, Error> {
        let held = self.open.hold().ok_or(Error::ConnectionLimitReached)?;
        let (head, body) = request.into_parts();
        let url = Url::parse(&head.uri.to_string()).map_err(|error| {
            self.problem(format!("A request's URL is not valid: {error}"));
            Error::HttpRequestUriInvalid
        })?;
        // Rules are compared in upper case, so that is what is sent.
        let method = head.method.as_str().to_ascii_uppercase();
        if FORBIDDEN_METHODS.contains(&method.as_str()) {
            self.problem(format!("No plugin can send a {method} request"));
            return Err(Error::HttpRequestMethodInvalid);
        }
        let method: Method = method
            .parse()
            .map_err(|_| Error::HttpRequestMethodInvalid)?;
        let mut pass = self
            .pass(Some(method.as_str()), &url)
            .ok_or(Error::HttpRequestDenied)?;
        let mut hop = Hop {
            method,
            url,
            headers: head.headers,
            upload: self.upload(body).await?,
        };

        for _ in 0..=REDIRECTS {
            let (mut head, body) = self.send(&mut hop, &pass).await?.into_parts();
            if !hop.follow(head.status, &head.headers) {
                head.headers.remove(FINAL_URL);
                head.headers
                    .extend(HeaderValue::from_str(hop.url.as_str()).map(|url| (FINAL_URL, url)));
                return Ok(http::Response::from_parts(head, self.download(body, held)));
            }
            pass = self
                .pass(Some(hop.method.as_str()), &hop.url)
                .ok_or(Error::HttpRequestDenied)?;
        }
        self.problem(format!(
            "A request was redirected more than {REDIRECTS} times"
        ));
        Err(Error::LoopDetected)
    }

    async fn send(
        &self,
        hop: &mut Hop,
        pass: &Pass,
    ) -> Result<http::Response<reqwest::Body>, Error> {
        if let Some(canned) = &self.clients.canned {
            return self.send_nowhere(hop, canned).await;
        }
        let method = Some(hop.method.as_str());
        let prohibited = |barred| {
            self.refuse_address(pass, barred);
            Error::DestinationIpProhibited
        };
        let client = if self.clients.is_proxied(&hop.url) {
            if let Some(name) = hop.url.domain() {
                pass.reach.check_for_proxy(name).await.map_err(prohibited)?;
            }
            self.clients.proxied()
        } else {
            self.clients.direct(&pass.reach)
        };
        let client = client.map_err(|why| {
            self.problem(format!("The HTTP client cannot start: {why}"));
            Error::ConfigurationError
        })?;

        let mut request = reqwest::Request::new(hop.method.clone(), hop.url.clone());
        *request.headers_mut() = self.outgoing_headers(hop);
        *request.body_mut() = hop.upload.take();
        self.sending(method, &hop.url);
        let mut response =
            http::Response::from(client.execute(request).await.map_err(|error| {
                if error.is_connect() {
                    self.not_sent(method, &hop.url);
                }
                if let Some(barred) = Barred::behind(&error) {
                    return prohibited(barred);
                }
                let why = self.redacted(&causes(&error.without_url()));
                self.problem(format!("{} failed: {why}", self.describe(method, &hop.url)));
                Error::InternalError(Some(why))
            })?);

        if let Some(redactor) = &self.redactor {
            *response.headers_mut() = redactor.headers(response.headers());
            // Removing a secret changes the length.
            response.headers_mut().remove(header::CONTENT_LENGTH);
            let is_encoded = response
                .headers()
                .get_all(header::CONTENT_ENCODING)
                .iter()
                .any(|coding| coding != "identity");
            if is_encoded && hop.method != Method::HEAD {
                self.problem(
                    "A response was withheld: it is in an encoding that hides whether it holds a secret".into(),
                );
                return Err(Error::HttpResponseContentCoding(None));
            }
        }
        Ok(response)
    }

    async fn send_nowhere(
        &self,
        hop: &mut Hop,
        canned: &CannedResponses,
    ) -> Result<http::Response<reqwest::Body>, Error> {
        self.sending(Some(hop.method.as_str()), &hop.url);
        // A guest may not look for the response until its whole body has been taken.
        if let Some(mut body) = hop.upload.take() {
            while body
                .frame()
                .await
                .transpose()
                .map_err(|error| Error::InternalError(Some(causes(&error))))?
                .is_some()
            {}
        }
        let response =
            canned(hop.method.as_str(), hop.url.as_str()).ok_or(Error::ConnectionRefused)?;
        Ok(response.map(Into::into))
    }

    fn outgoing_headers(&self, hop: &Hop) -> HeaderMap {
        let mut headers = hop.headers.clone();
        // The client asks for what it can decode, so that limits and redaction see the real bytes.
        headers.remove(header::ACCEPT_ENCODING);
        // The client gives an empty body no length, and many servers answer that with 411.
        if matches!(hop.upload, Upload::Empty)
            && matches!(hop.method, Method::POST | Method::PUT | Method::PATCH)
        {
            headers.insert(header::CONTENT_LENGTH, HeaderValue::from(0));
        }
        if self.redactor.is_some() {
            // Pieces of a response, or another charset, could carry a secret past the redactor.
            for name in [header::RANGE, header::IF_RANGE, header::ACCEPT_CHARSET] {
                headers.remove(name);
            }
        }
        for secret in self.secrets.iter().filter(|secret| secret.is_for(&hop.url)) {
            let (name, value) = secret.header();
            headers.insert(name, value);
            self.activity
                .lock()
                .log(secrets::AUDIT_KEY, secret.name().to_owned());
        }
        headers
    }
}

impl Hop {
    /// Becomes the request that a redirect asks for, as browsers make it. False if there is none to make.
    fn follow(&mut self, status: StatusCode, response: &HeaderMap) -> bool {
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
            (self.method, self.upload) = (Method::GET, Upload::Empty);
            self.remove([
                header::CONTENT_LENGTH,
                header::CONTENT_TYPE,
                header::CONTENT_ENCODING,
            ]);
        } else if !self.upload.can_repeat() {
            return false;
        }
        if target.origin() != self.url.origin() {
            self.remove([header::AUTHORIZATION, header::COOKIE]);
        }
        self.url = target;
        true
    }

    fn remove(&mut self, names: impl IntoIterator<Item = HeaderName>) {
        names
            .into_iter()
            .for_each(|name| drop(self.headers.remove(name)));
    }
}
