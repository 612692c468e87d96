//! `toolpen serve`.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::http::uri::Authority;
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};
use toolpen_mcp::{
    Auth, BearerToken, CancellationToken, HttpOptions, HttpServer, Listener, Origin, ServerOptions,
    generate_token, serve_stdio,
};
use toolpen_runtime::{Host, TOKEN_VARIABLE};

use crate::options::{HostOptions, duration};
use crate::terminal::note;

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    server: ServerFlags,
    #[command(flatten)]
    http: HttpFlags,
}

// `toolpen setup` takes these flags too, and passes them on.
#[derive(Clone, Copy, clap::Args)]
pub struct ServerFlags {
    /// List only the built-in tools, with tool_search and tool_call for the rest, so that the list
    /// never changes
    #[arg(long)]
    search: bool,
    /// Never ask through the client: questions wait for `toolpen approve`
    #[arg(long)]
    no_elicitation: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "HTTP options")]
struct HttpFlags {
    /// Serve over HTTP, at an address or a loopback port [default: 127.0.0.1:7878]
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    #[arg(num_args = 0..=1, default_missing_value = "7878")]
    http: Option<SocketAddr>,
    /// Take requests with no token. Only on loopback
    #[arg(long, requires = "http")]
    no_auth: bool,
    /// Also answer to this name in the Host header
    #[arg(long, requires = "http", value_name = "HOST[:PORT]")]
    allow_host: Vec<Authority>,
    /// Also take requests with this Origin header, such as https://app.example.org
    #[arg(long, requires = "http", value_name = "ORIGIN")]
    allow_origin: Vec<Origin>,
    /// How many requests a second each token may make
    #[arg(long, requires = "http", value_name = "N")]
    #[arg(default_value_t = HttpOptions::DEFAULT_RATE_LIMIT)]
    rate_limit: NonZeroU32,
    /// How long calls may take to finish after SIGTERM or SIGINT
    #[arg(long, requires = "http", value_name = "TIME")]
    #[arg(default_value = "10s", value_parser = duration)]
    grace: Duration,
}

impl Serve {
    pub async fn run(self, host_options: HostOptions) -> Result<()> {
        // The limit is raised first, because the host sizes its queue of calls by it.
        raise_open_file_limit();
        let host = host_options.open_for_server()?;

        let options = ServerOptions {
            search: self.server.search,
            elicitation: !self.server.no_elicitation,
        };
        match self.http.http {
            Some(address) => serve_http(host, address, options, self.http).await,
            None => Ok(serve_stdio(host, options, CancellationToken::new()).await?),
        }
    }
}

/// Every running call may hold its limit of files, which together is far more than the usual 1,024.
fn raise_open_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    let _ = setrlimit(Resource::Nofile, limit);
}

async fn serve_http(
    host: Host,
    address: SocketAddr,
    server_options: ServerOptions,
    flags: HttpFlags,
) -> Result<()> {
    let (auth, new_token) = choose_auth(&host, flags.no_auth).await?;
    ensure!(
        auth.allows_address(address),
        "--no-auth works only on a loopback address, which {} is not. Leave it out, and give \
         clients a token",
        address.ip()
    );
    let options = HttpOptions {
        server: server_options,
        auth,
        allowed_hosts: flags.allow_host,
        allowed_origins: flags.allow_origin,
        rate_limit: flags.rate_limit,
        grace: flags.grace,
        on_token_error: report_token_error,
    };

    let listener = Listener::bind(&host, address)?;
    let address = listener.address();
    let server = HttpServer::new(host, address, options).await?;

    // Whoever reads the address may send a signal at once, so the handlers are installed first.
    let mut signals = StopSignals::install()?;
    if let Some(token) = new_token {
        writeln!(io::stderr(), "Token: {token}")?;
    }
    // One write keeps the line whole for a program that waits for it.
    io::stderr().write_all(format!("Listening on http://{address}/mcp\n").as_bytes())?;

    let shutdown = CancellationToken::new();
    let handle_signals = async {
        signals.next().await;
        shutdown.cancel();
        signals.next().await;
        server.cancel_calls();
        std::future::pending().await
    };
    tokio::select! {
        () = server.serve(listener, shutdown.clone()) => Ok(()),
        never = handle_signals => never,
    }
}

/// Decides who may call. If a token had to be made for that, its text is returned too.
async fn choose_auth(host: &Host, no_auth: bool) -> Result<(Auth, Option<String>)> {
    if no_auth {
        return Ok((Auth::Open, None));
    }
    if std::env::var_os(TOKEN_VARIABLE).is_some() {
        let token = BearerToken::from_variable(TOKEN_VARIABLE)?;
        return Ok((Auth::Token(token), None));
    }
    if !host.tokens().await.is_empty() {
        return Ok((Auth::Config, None));
    }

    let text = generate_token()?;
    Ok((Auth::ConfigAndToken(BearerToken::new(&text)?), Some(text)))
}

fn report_token_error(error: toolpen_mcp::Error) {
    let error = anyhow::Error::new(error);
    note(&format!(
        "toolpen: an entry in the config admits nobody: {error:#}"
    ));
}

/// The signals that stop a server.
struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl StopSignals {
    fn install() -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}

fn parse_address(text: &str) -> Result<SocketAddr> {
    if let Ok(port) = text.strip_prefix("localhost:").unwrap_or(text).parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }

    let address = text.parse().ok();
    address.context("expected a port, or an address such as 127.0.0.1:7878 or [::1]:7878")
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    #[test]
    fn the_default_is_loopback_with_a_token() {
        let command = HttpFlags::augment_args(Command::new("serve").no_binary_name(true));
        let flags = HttpFlags::from_arg_matches(&command.get_matches_from(["--http"])).unwrap();

        assert_eq!(flags.http.unwrap().to_string(), "127.0.0.1:7878");
        assert!(!flags.no_auth);
        assert_eq!(flags.grace, HttpOptions::default().grace);
    }

    #[test]
    fn a_bare_port_is_on_loopback() {
        for text in ["80", "localhost:80", "127.0.0.1:80"] {
            assert_eq!(parse_address(text).unwrap().to_string(), "127.0.0.1:80");
        }
        assert_eq!(parse_address("[::]:0").unwrap().to_string(), "[::]:0");

        for text in ["", ":80", "65536", "example.org:80"] {
            assert!(parse_address(text).is_err(), "{text}");
        }
    }
}
