//! One interface to an MCP server over either transport, for tests that must hold for both.

use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::Client;
use super::listener::{Listener, PendingReply};

#[derive(Clone, Copy, Debug)]
pub enum Transport {
    Stdio,
    Http,
}

pub const TRANSPORTS: [Transport; 2] = [Transport::Stdio, Transport::Http];

pub enum Server {
    Stdio(Client),
    Http(Listener),
}

/// A request that has been sent, whose result [`Server::result`] waits for.
pub enum InFlight {
    Stdio(u64),
    Http(PendingReply),
}

impl Server {
    /// Starts `command`, which is `toolpen serve` with any flags but those of the transport.
    pub fn start(transport: Transport, command: &mut Command) -> Self {
        match transport {
            Transport::Stdio => Self::Stdio(Client::start(command.stderr(Stdio::piped()))),
            Transport::Http => {
                Self::Http(Listener::start(command.args(["--http", "0", "--no-auth"])))
            }
        }
    }

    pub fn send_call(&mut self, tool: &str, arguments: Value) -> InFlight {
        match self {
            Self::Stdio(client) => InFlight::Stdio(client.send_call(tool, arguments)),
            Self::Http(listener) => InFlight::Http(listener.call(tool, arguments).send()),
        }
    }

    /// The result of a request, or a tool result with `isError` that quotes the protocol's error.
    #[track_caller]
    pub fn result(&mut self, request: InFlight) -> Value {
        let mut reply = match (self, request) {
            (Self::Stdio(client), InFlight::Stdio(id)) => client.reply(id),
            (_, InFlight::Http(pending)) => pending.reply().message(),
            _ => panic!("the request was sent to another server"),
        };
        match reply.get_mut("result") {
            Some(result) => result.take(),
            None => {
                json!({"isError": true, "content": [{"type": "text", "text": reply.to_string()}]})
            }
        }
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let request = self.send_call(tool, arguments);
        self.result(request)
    }

    /// The names of the listed tools.
    pub fn tools(&mut self) -> Vec<String> {
        let tools = match self {
            Self::Stdio(client) => client.tools(),
            Self::Http(listener) => listener.list().result()["tools"]
                .as_array()
                .unwrap()
                .clone(),
        };
        tools
            .iter()
            .map(|tool| tool["name"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Waits for the answer to a request that calls no tool.
    #[track_caller]
    pub fn ping(&mut self) {
        match self {
            Self::Stdio(client) => {
                assert_eq!(client.request("ping", json!({}))["result"], json!({}))
            }
            Self::Http(listener) => assert_eq!(listener.request("GET /health").status(), 200),
        }
    }

    /// The server's process, whose stderr is a pipe.
    pub fn child(&mut self) -> &mut Child {
        match self {
            Self::Stdio(client) => &mut client.server,
            Self::Http(listener) => &mut listener.child,
        }
    }
}
