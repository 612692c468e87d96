//! The flags of `serve --http`.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::http::Uri;
use axum::http::uri::Authority;
use rmcp::transport::StreamableHttpServerConfig;

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

#[derive(clap::Args)]
#[command(next_help_heading = "HTTP options")]
pub struct HttpOptions {
    /// Serve over HTTP, at an address or a loopback port [default: 127.0.0.1:7878]
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = "7878", value_parser = address)]
    pub http: Option<SocketAddr>,
    /// Take requests with no token. Only on loopback
    #[arg(long, requires = "http")]
    no_auth: bool,
    /// Also answer to this name in the Host header
    #[arg(long, requires = "http", value_name = "HOST[:PORT]")]
    allow_host: Vec<Authority>,
    /// Also take requests with this Origin header, such as https://app.example.org
    #[arg(long, requires = "http", value_name = "ORIGIN", value_parser = origin)]
    allow_origin: Vec<String>,
    /// How many requests a second each token may make
    #[arg(long, requires = "http", value_name = "N", default_value = "50000")]
    pub(super) rate_limit: NonZeroU32,
    /// How long calls may take to finish after SIGTERM or SIGINT
    #[arg(long, requires = "http", value_name = "TIME", default_value = "10s", value_parser = crate::options::duration)]
    pub(super) grace: Duration,
}

impl HttpOptions {
    pub(super) fn needs_token(&self, address: SocketAddr) -> Result<bool> {
        ensure!(
            !self.no_auth || address.ip().is_loopback(),
            "--no-auth works only on a loopback address, which {} is not. Leave it out, and give clients a token",
            address.ip()
        );
        Ok(!self.no_auth)
    }

    /// rmcp's settings for a server that listens at `address`.
    pub(super) fn transport(
        &self,
        address: SocketAddr,
        message_limit: usize,
    ) -> StreamableHttpServerConfig {
        let bound = (!address.ip().is_unspecified()).then(|| address.to_string());
        let hosts = LOOPBACK.map(String::from).into_iter().chain(bound);
        let own_origins = LOOPBACK.map(|host| format!("http://{host}:{}", address.port()));
        StreamableHttpServerConfig::default()
            .with_allowed_hosts(hosts.chain(self.allow_host.iter().map(Authority::to_string)))
            .with_allowed_origins(own_origins.iter().chain(&self.allow_origin))
            .enforce_origin_validation()
            .with_json_response(true)
            .with_max_request_body_bytes(message_limit)
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse();
    port.map(|port| (Ipv4Addr::LOCALHOST, port).into())
        .or_else(|_| text.parse())
        .map_err(|_| "expected a port, or an address such as 127.0.0.1:7878 or [::1]:7878")
}

/// The origin with its port spelled, because rmcp takes a missing port to mean any.
fn origin(text: &str) -> Result<String, &'static str> {
    let spelled = text
        .parse::<Uri>()
        .ok()
        .filter(|uri| uri.path() == "/")
        .and_then(|uri| {
            let (scheme, host) = (uri.scheme_str()?, uri.host()?);
            Some(format!(
                "{scheme}://{host}:{}",
                uri.port_u16()
                    .unwrap_or(if scheme == "https" { 443 } else { 80 })
            ))
        });
    spelled.ok_or("expected an origin such as https://app.example.org or http://localhost:3000")
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    fn parse(flags: &[&str]) -> HttpOptions {
        let command = HttpOptions::augment_args(Command::new("serve").no_binary_name(true));
        HttpOptions::from_arg_matches(&command.get_matches_from(flags)).unwrap()
    }

    #[test]
    fn the_default_is_loopback_with_a_token() {
        let options = parse(&["--http"]);
        assert_eq!(options.http.unwrap().to_string(), "127.0.0.1:7878");
        assert!(options.needs_token(options.http.unwrap()).unwrap());
    }

    #[test]
    fn only_loopback_can_go_without_a_token() {
        let needs_token = |at| {
            parse(&["--http", "--no-auth"])
                .needs_token(address(at).unwrap())
                .ok()
        };
        assert_eq!(
            ["127.0.0.1:1", "[::1]:1"].map(needs_token),
            [Some(false); 2]
        );
        assert_eq!(
            ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"].map(needs_token),
            [None; 3]
        );
    }

    #[test]
    fn a_bare_port_is_on_loopback() {
        for text in ["80", "localhost:80", "127.0.0.1:80"] {
            assert_eq!(address(text).unwrap().to_string(), "127.0.0.1:80");
        }
        assert_eq!(address("[::]:0").unwrap().to_string(), "[::]:0");
        assert!(
            ["", ":80", "65536", "example.org:80"]
                .iter()
                .all(|text| address(text).is_err())
        );
    }
}
