//! Where a secret may be sent, and in which header.

use std::fmt;

use http::HeaderName;
use serde::{Deserialize, Serialize};
use toolpen_policy::is_loopback;
use url::Url;

use super::SecretError;

/// Headers that route or frame a request, or that the host must own to see what it redacts.
const RESERVED_HEADERS: &[&str] = &[
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "expect",
    "host",
    "http2-settings",
    "if-range",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "range",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// The one origin that a secret is sent to, and the header that carries it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Binding {
    pub(super) origin: Origin,
    pub(super) header: Header,
}

/// An HTTPS origin, or an HTTP one on loopback.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Origin(pub url::Origin);

/// A header with one `{}` where the value goes.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Header {
    pub name: HeaderName,
    pub template: String,
}

impl Binding {
    /// The origin, such as `https://api.github.com`.
    pub fn origin(&self) -> String {
        self.origin.clone().into()
    }

    /// The header, such as `authorization: Bearer {}`.
    pub fn header(&self) -> String {
        self.header.clone().into()
    }
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} as `{}`", self.origin(), self.header())
    }
}

impl TryFrom<String> for Origin {
    type Error = SecretError;

    fn try_from(text: String) -> Result<Self, SecretError> {
        // As in a `net:` capability, the scheme is https unless another is written.
        let text = if text.contains("://") {
            text
        } else {
            format!("https://{text}")
        };
        let url = Url::parse(&text).map_err(|_| SecretError::InvalidOrigin)?;

        match url.scheme() {
            "https" => {}
            "http" if url.host().is_some_and(|host| is_loopback(&host)) => {}
            _ => return Err(SecretError::ClearTextOrigin),
        }

        let is_bare = url.as_str().strip_suffix('/') == Some(&url.origin().ascii_serialization());
        if !is_bare || url.as_str().contains('*') {
            return Err(SecretError::InvalidOrigin);
        }
        Ok(Self(url.origin()))
    }
}

impl From<Origin> for String {
    fn from(origin: Origin) -> Self {
        origin.0.ascii_serialization()
    }
}

impl Default for Header {
    fn default() -> Self {
        Self {
            name: http::header::AUTHORIZATION,
            template: "Bearer {}".into(),
        }
    }
}

impl TryFrom<String> for Header {
    type Error = SecretError;

    // No error quotes the text, where someone may have pasted the value.
    fn try_from(text: String) -> Result<Self, SecretError> {
        let (name, template) = text.split_once(':').ok_or(SecretError::InvalidHeader)?;
        let name = HeaderName::try_from(name.trim()).map_err(|_| SecretError::InvalidHeader)?;

        if template.matches("{}").count() != 1 || !is_printable(template) {
            return Err(SecretError::InvalidHeader);
        }
        if RESERVED_HEADERS.contains(&name.as_str()) {
            return Err(SecretError::ReservedHeader(name.to_string()));
        }

        Ok(Self {
            name,
            template: template.trim().to_owned(),
        })
    }
}

impl From<Header> for String {
    fn from(header: Header) -> Self {
        format!("{}: {}", header.name, header.template)
    }
}

pub(super) fn is_printable(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}
