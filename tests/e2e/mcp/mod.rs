//! The MCP server, over stdio and HTTP.

mod calls;
mod discovery;
mod http;
mod stdio;
mod token_edits;
