//! Serves the tools of a [`Host`] over the Model Context Protocol.
//!
//! | To | Start at |
//! |---|---|
//! | Serve one client on stdin and stdout | [`serve_stdio`] |
//! | Mount the server in your own axum app | [`HttpServer::router`] |
//! | Serve HTTP on a port of its own | [`HttpServer::serve`], [`Listener`] |
//! | Give tools and results MCP's shapes, with no server | [`tool_definition`], [`tool_result`] |
//!
//! ```no_run
//! use toolpen_mcp::{Auth, BearerToken, HttpOptions, HttpServer};
//! use toolpen_runtime::Host;
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let host = Host::builder().workspace("/srv/project").open()?;
//! let socket = tokio::net::TcpListener::bind("127.0.0.1:8080").await?;
//! let options = HttpOptions {
//!     auth: Auth::Token(BearerToken::from_variable("TOOLPEN_TOKEN")?),
//!     ..HttpOptions::default()
//! };
//! let server = HttpServer::new(host, socket.local_addr()?, options).await?;
//!
//! let app = axum::Router::new().nest("/tools", server.router());
//! axum::serve(socket, app).await?;
//! # Ok(())
//! # }
//! ```
//!
//! The crate prints nothing and handles no signal. A [`CancellationToken`] stops a server.

mod convert;
mod discovery;
mod elicitation;
mod error;
mod handler;
mod http;
mod listener;
mod metrics;
mod progress;
mod stdio;

pub use tokio_util::sync::CancellationToken;
use toolpen_runtime::Host;

pub use self::convert::{tool_definition, tool_result};
pub use self::error::Error;
pub use self::handler::ServerOptions;
pub use self::http::{
    Auth, BearerToken, HttpOptions, HttpServer, InvalidOrigin, Origin, TokenError, generate_token,
};
pub use self::listener::{Listener, mark_authenticated};
pub use self::stdio::serve_stdio;

/// The size in bytes of the longest message that a server reads, by the config as last loaded.
pub fn message_limit(host: &Host) -> usize {
    /// Room for the parts of a message that are not its arguments.
    const ENVELOPE: u64 = 64 << 10;

    // JSON escapes can triple the size of arguments that are within their limit.
    let arguments = host.limits().arguments.as_u64().saturating_mul(3);
    usize::try_from(arguments.saturating_add(ENVELOPE)).unwrap_or(usize::MAX)
}
