//! Where a plugin comes from, and which URLs are safe to fetch from.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fmt, io};

use oci_client::Reference;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

const MAX_REDIRECTS: usize = 10;

/// A place to fetch a plugin from. Its text parses back to the same source from any directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum Source {
    /// A file, by its absolute path.
    Path(PathBuf),
    /// A URL with no credentials. It is HTTPS, or HTTP on loopback.
    Url(Url),
    /// An artifact in an OCI registry.
    Oci(Reference),
}

/// A text that names no source.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SourceError {
    /// The text has a scheme, but is not a URL.
    #[error("the URL is not valid: {0}")]
    Url(url::ParseError),
    /// The URL is not safe to fetch from.
    #[error(transparent)]
    UnsafeUrl(#[from] UnsafeUrl),
    /// The reference does not start with a host.
    #[error("a reference must name its registry: HOST/NAME:TAG")]
    NoRegistry,
    /// The reference has a user name or a password.
    #[error("a reference may not hold credentials. Use `docker login`")]
    Credentials,
    /// The reference is malformed.
    #[error("{0}. Write HOST/NAME:TAG or HOST/NAME@sha256:DIGEST")]
    Reference(oci_client::ParseError),
    /// The path cannot be made absolute.
    #[error(transparent)]
    Path(#[from] io::Error),
}

/// Why no request is sent to a URL.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum UnsafeUrl {
    /// The URL would put a credential in the lockfile.
    #[error(
        "a URL may not hold credentials. \
         Download the file yourself, or use a registry and `docker login`"
    )]
    Credentials,
    /// Others could read or change the traffic.
    #[error("a URL must be https, or http on loopback")]
    Unencrypted,
    /// The URL ends too long a chain of redirects.
    #[error("there were more than {MAX_REDIRECTS} redirects")]
    TooManyRedirects,
    /// A remote server named a URL on this machine.
    #[error("a remote server may not redirect to loopback")]
    RedirectToLoopback,
}

impl Source {
    /// The file's stem, or the last part of the repository's name. It may be invalid as a name.
    pub fn default_name(&self) -> String {
        let path = match self {
            Self::Path(path) => path,
            Self::Url(url) => Path::new(url.path()),
            Self::Oci(reference) => Path::new(reference.repository()),
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.strip_suffix(".wasm").unwrap_or(&name).to_owned()
    }
}

impl FromStr for Source {
    type Err = SourceError;

    fn from_str(text: &str) -> Result<Self, SourceError> {
        if text.starts_with("oci://") {
            parse_reference(text).map(Self::Oci)
        } else if text.contains("://") {
            let url = Url::parse(text).map_err(SourceError::Url)?;
            check_url(&url)?;
            Ok(Self::Url(url))
        } else if names_a_registry(text) {
            parse_reference(text).map(Self::Oci)
        } else {
            Ok(Self::Path(std::path::absolute(text)?))
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Url(url) => url.fmt(f),
            Self::Oci(reference) => write!(f, "oci://{reference}"),
        }
    }
}

impl TryFrom<String> for Source {
    type Error = SourceError;

    fn try_from(text: String) -> Result<Self, SourceError> {
        text.parse()
    }
}

impl From<Source> for String {
    fn from(source: Source) -> Self {
        source.to_string()
    }
}

/// Goes by spelling alone, so that a file in the current directory cannot stand in for a registry.
fn names_a_registry(text: &str) -> bool {
    let Some((first, _)) = text.split_once('/') else {
        return false;
    };
    looks_like_a_host(first) && !first.starts_with('.') && !text.ends_with(".wasm")
}

fn looks_like_a_host(text: &str) -> bool {
    text == "localhost" || text.contains(['.', ':'])
}

/// Parses `[oci://]HOST/NAME[:TAG][@DIGEST]`.
pub(crate) fn parse_reference(text: &str) -> Result<Reference, SourceError> {
    let text = text.strip_prefix("oci://").unwrap_or(text);
    let (host, _) = text.split_once('/').ok_or(SourceError::NoRegistry)?;
    if host.contains('@') {
        return Err(SourceError::Credentials);
    }

    let reference = text.parse().map_err(SourceError::Reference)?;
    // The parser takes whatever does not look like a host for an account on Docker Hub.
    if !looks_like_a_host(host) {
        return Err(SourceError::NoRegistry);
    }
    Ok(reference)
}

fn is_loopback(url: &Url) -> bool {
    url.host()
        .is_some_and(|host| toolpen_policy::is_loopback(&host))
}

/// Whether requests to `url` surely stay on this machine, and so need no TLS and no proxy.
///
/// A name under `localhost` does not count, because the system's resolver may ask DNS about it.
pub(crate) fn stays_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        _ => is_loopback(url),
    }
}

fn check_url(url: &Url) -> Result<(), UnsafeUrl> {
    if !url.username().is_empty() || url.password().is_some() {
        return Err(UnsafeUrl::Credentials);
    }
    match url.scheme() {
        "https" => Ok(()),
        "http" if stays_local(url) => Ok(()),
        _ => Err(UnsafeUrl::Unencrypted),
    }
}

/// Refuses a redirect that could be overheard, or that leads from elsewhere to this machine.
pub(crate) fn check_redirect(previous: &[Url], next: &Url) -> Result<(), UnsafeUrl> {
    if previous.len() > MAX_REDIRECTS {
        return Err(UnsafeUrl::TooManyRedirects);
    }
    if is_loopback(next) && !previous.iter().all(stays_local) {
        return Err(UnsafeUrl::RedirectToLoopback);
    }
    check_url(next)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_name_a_source_and_a_plugin() {
        let absolute = std::env::current_dir().unwrap().join("v1.2/echo.wasm");
        for (text, shown) in [
            ("example.org/acme/echo:1", "oci://example.org/acme/echo:1"),
            ("localhost:5000/echo", "oci://localhost:5000/echo:latest"),
            (
                "oci://example.org/echo.wasm:1",
                "oci://example.org/echo.wasm:1",
            ),
            (
                "https://example.org/v1/echo.wasm?raw=1",
                "https://example.org/v1/echo.wasm?raw=1",
            ),
            ("http://[::1]:8000/echo.wasm", "http://[::1]:8000/echo.wasm"),
            ("v1.2/echo.wasm", absolute.to_str().unwrap()),
        ] {
            let source: Source = text.parse().unwrap();
            assert_eq!(source.to_string(), shown);
            assert_eq!(source.default_name(), "echo");
            assert_eq!(shown.parse::<Source>().unwrap(), source);
        }
    }

    #[test]
    fn plain_http_and_credentials_are_refused() {
        for (text, expected) in [
            ("http://example.org/a.wasm", "https"),
            ("http://localhost.example.org/a.wasm", "https"),
            ("http://files.localhost/a.wasm", "https"),
            ("ftp://localhost/a.wasm", "https"),
            ("https://me:sesame@example.org/a.wasm", "credentials"),
            ("https://sesame@example.org/a.wasm", "credentials"),
            ("oci://me:sesame@example.org/a", "credentials"),
        ] {
            let error = text.parse::<Source>().unwrap_err().to_string();
            assert!(
                error.contains(expected) && !error.contains("sesame"),
                "{text}: {error}"
            );
        }
    }

    #[test]
    fn redirects_stay_encrypted_and_off_this_machine() {
        let follows = |from: &str, times, to: &str| {
            check_redirect(&vec![from.parse().unwrap(); times], &to.parse().unwrap()).is_ok()
        };
        assert!(follows("https://example.org", 1, "https://example.net"));
        assert!(follows("http://localhost:1", 1, "http://127.0.0.1:2"));
        assert!(!follows("https://example.org", 1, "http://example.org"));
        assert!(!follows("https://example.org", 1, "http://localhost"));
        assert!(!follows("https://example.org", 1, "https://a.localhost"));
        assert!(!follows("https://example.org", 11, "https://example.org"));
    }
}
