//! Where a secret may be sent, and in which header.

use std::fmt;

use http::HeaderName;
use serde::{Deserialize, Serialize};
use toolpen_policy::is_loopback;
use url::Url;

/// Headers that route or frame a request, or that the host must own to see what it redacts.
const RESERVED: &[&str] = &[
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
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const SHAPE: &str =
            "an origin is a scheme, one host and an optional port, such as https://api.github.com";
        // As in a `net:` capability, it is https unless spelled.
        let url = Url::parse(&if text.contains("://") {
            text
        } else {
            format!("https://{text}")
        })
        .map_err(|_| SHAPE)?;
        match url.scheme() {
            "https" => {}
            "http" if url.host().is_some_and(|host| is_loopback(&host)) => {}
            _ => {
                return Err(
                    "a secret is never sent in clear text: its origin must be https, or http on loopback",
                );
            }
        }
        let is_bare = url.as_str().strip_suffix('/') == Some(&url.origin().ascii_serialization());
        if is_bare && !url.as_str().contains('*') {
            Ok(Self(url.origin()))
        } else {
            Err(SHAPE)
        }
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
    type Error = String;

    // No error quotes the text, where someone may have pasted the value.
    fn try_from(text: String) -> Result<Self, String> {
        const SHAPE: &str =
            "write the header with one {} where the value goes, as in `Authorization: Bearer {}`";
        let (name, template) = text.split_once(':').ok_or(SHAPE)?;
        let name = HeaderName::try_from(name.trim()).map_err(|_| SHAPE)?;
        if template.matches("{}").count() != 1 || !is_printable(template) {
            return Err(SHAPE.into());
        }
        if RESERVED.contains(&name.as_str()) {
            return Err(format!(
                "the `{name}` header cannot carry a secret: use one such as Authorization or X-Api-Key"
            ));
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
