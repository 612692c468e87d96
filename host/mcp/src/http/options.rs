//! The settings of an HTTP server.

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use axum::http::Uri;
use axum::http::uri::Authority;
use rmcp::transport::StreamableHttpServerConfig;

use super::tokens::BearerToken;
use crate::Error;
use crate::handler::ServerOptions;

const LOOPBACK_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// The settings of an [`HttpServer`](super::HttpServer).
#[derive(Clone, Debug)]
pub struct HttpOptions {
    /// What the server offers its clients.
    pub server: ServerOptions,
    /// Who may call.
    pub auth: Auth,
    /// The `Host` headers to accept besides loopback names and the server's own address.
    pub allowed_hosts: Vec<Authority>,
    /// The `Origin` headers to accept besides the server's own on loopback.
    pub allowed_origins: Vec<Origin>,
    /// How many requests a second each caller may make.
    pub rate_limit: NonZeroU32,
    /// How long the calls in flight may take to finish in a shutdown.
    pub grace: Duration,
    /// Is called for each entry under `[tokens]` that cannot be used after an edit to the config.
    /// Such an entry admits nobody. This must not block.
    pub on_token_error: fn(Error),
}

impl HttpOptions {
    /// The default of [`rate_limit`](Self::rate_limit).
    pub const DEFAULT_RATE_LIMIT: NonZeroU32 = NonZeroU32::new(50_000).unwrap();

    /// rmcp's settings for a server that listens at `address`.
    pub(super) fn transport_config(&self, address: SocketAddr) -> StreamableHttpServerConfig {
        let mut hosts = Vec::from(LOOPBACK_HOSTS.map(String::from));
        if !address.ip().is_unspecified() {
            hosts.push(address.to_string());
        }
        hosts.extend(self.allowed_hosts.iter().map(Authority::to_string));

        let port = address.port();
        let mut origins = Vec::from(LOOPBACK_HOSTS.map(|host| format!("http://{host}:{port}")));
        origins.extend(self.allowed_origins.iter().map(|origin| origin.0.clone()));

        StreamableHttpServerConfig::default()
            .with_allowed_hosts(hosts)
            .with_allowed_origins(origins)
            .enforce_origin_validation()
            .with_json_response(true)
            // A caller's backlog has read and limited each body before rmcp sees it.
            .with_max_request_body_bytes(usize::MAX)
    }
}

impl Default for HttpOptions {
    fn default() -> Self {
        Self {
            server: ServerOptions::default(),
            auth: Auth::default(),
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            rate_limit: Self::DEFAULT_RATE_LIMIT,
            grace: Duration::from_secs(10),
            on_token_error: drop,
        }
    }
}

/// Who may call a server.
#[derive(Clone, Debug, Default)]
pub enum Auth {
    /// Whoever shows a token from `[tokens]` in the config. If there is none, nobody may call.
    ///
    /// An edit to the config holds from the next request.
    #[default]
    Config,
    /// Whoever shows this token, or one from the config.
    ConfigAndToken(BearerToken),
    /// Whoever shows this token. The config's tokens are ignored.
    Token(BearerToken),
    /// Every user and program on the machine, as one caller. This needs a loopback address.
    Open,
}

impl Auth {
    /// Whether a server with this setting may listen at `address`.
    pub fn allows_address(&self, address: SocketAddr) -> bool {
        !matches!(self, Self::Open) || address.ip().is_loopback()
    }
}

/// A web origin, which is parsed from text such as `https://app.example.org`.
#[derive(Clone, Debug)]
pub struct Origin(String);

/// The text is not an [`Origin`].
#[derive(Debug, thiserror::Error)]
#[error("expected an origin such as https://app.example.org or http://localhost:3000")]
#[non_exhaustive]
pub struct InvalidOrigin;

impl FromStr for Origin {
    type Err = InvalidOrigin;

    fn from_str(text: &str) -> Result<Self, InvalidOrigin> {
        let uri: Uri = text.parse().map_err(|_| InvalidOrigin)?;
        let (Some(scheme), Some(host), "/") = (uri.scheme_str(), uri.host(), uri.path()) else {
            return Err(InvalidOrigin);
        };

        // The port is always spelled, because rmcp takes a missing port to mean any port.
        let default_port = if scheme == "https" { 443 } else { 80 };
        let port = uri.port_u16().unwrap_or(default_port);
        Ok(Self(format!("{scheme}://{host}:{port}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_can_go_without_a_token() {
        let can_be_open = |address: &str| Auth::Open.allows_address(address.parse().unwrap());
        assert_eq!(["127.0.0.1:1", "[::1]:1"].map(can_be_open), [true; 2]);
        assert_eq!(
            ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"].map(can_be_open),
            [false; 3]
        );
    }
}
