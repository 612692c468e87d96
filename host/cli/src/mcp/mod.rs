//! The MCP server. Nothing outside this module knows the protocol.

mod asking;
mod discovery;
mod http;
mod progress;
mod server;
mod shapes;
mod stdio;

use toolpen_runtime::Host;

pub use self::http::{HttpOptions, serve as serve_http};
pub use self::server::Style;
pub use self::shapes::{tool_definition, tool_result};
pub use self::stdio::serve as serve_stdio;

/// The longest message that is read. Escapes can triple the size of arguments that are within their limit.
pub fn message_limit(host: &Host) -> usize {
    usize::try_from(
        host.limits()
            .arguments
            .as_u64()
            .saturating_mul(3)
            .saturating_add(1 << 16),
    )
    .unwrap_or(usize::MAX)
}
