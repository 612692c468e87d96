//! Why a server could not start or carry on.

use std::io;
use std::net::{IpAddr, SocketAddr};

use crate::http::TokenError;

/// A server could not start or carry on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The host failed.
    #[error(transparent)]
    Host(#[from] toolpen_runtime::Error),
    /// The address cannot be bound.
    #[error("cannot listen on {address}")]
    Listen {
        /// The address that was asked for.
        address: SocketAddr,
        /// What the system answered.
        source: io::Error,
    },
    /// [`Auth::Open`](crate::Auth::Open) was chosen for an address that other machines can reach.
    #[error("a server without tokens needs a loopback address, which {0} is not")]
    OpenOffLoopback(IpAddr),
    /// An entry under `[tokens]` in the config gives no token.
    #[error("[tokens.{name}]")]
    UnusableToken {
        /// The entry's name.
        name: String,
        /// What is wrong with its token.
        source: TokenError,
    },
    /// An entry under `[tokens]` in the config names a toolset that cannot be used.
    #[error("[tokens.{name}]")]
    UnusableToolset {
        /// The entry's name.
        name: String,
        /// What is wrong with its toolset.
        source: toolpen_runtime::Error,
    },
    /// Two entries under `[tokens]` in the config give one token.
    #[error("[tokens.{name}] has the same token as another entry. Give each its own")]
    DuplicateToken {
        /// The name of one of the entries.
        name: String,
    },
    /// Stdin or stdout cannot be used.
    #[error("cannot serve on stdin and stdout")]
    Stdio(#[source] io::Error),
    /// The client did not open its session as the protocol requires.
    #[error(transparent)]
    Handshake(Box<rmcp::service::ServerInitializeError>),
    /// The task that serves the session panicked.
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
}
