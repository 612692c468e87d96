//! `toolpen serve --http`, and a client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{Pen, TIMEOUT, eventually};

pub struct Listener {
    pub port: u16,
    /// The token that the server made, if it made one.
    pub printed_token: Option<String>,
    pub child: Child,
}

/// A request. It is HTTP/1.0, so that the reply is never chunked and ends with the connection.
#[derive(Clone)]
pub struct Request {
    port: u16,
    target: String,
    headers: Vec<(&'static str, String)>,
    body: String,
}

/// The connection of a request that has been sent.
pub struct PendingReply(BufReader<TcpStream>);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    head: String,
    pub body: String,
}

impl Pen {
    pub fn http_command(&self, flags: &[&str]) -> Command {
        let mut command = self.command(&["serve", "--http", "0"]);
        command.args(flags);
        command
    }

    pub fn listen(&self, flags: &[&str]) -> Listener {
        Listener::start(&mut self.http_command(flags))
    }
}

impl Listener {
    pub fn start(command: &mut Command) -> Self {
        let child = command
            .stdin(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut listener = Self {
            port: 0,
            printed_token: None,
            child,
        };
        let mut lines = BufReader::new(listener.child.stderr.as_mut().unwrap())
            .lines()
            .map(Result::unwrap);
        let mut line = lines.next().unwrap();
        if let Some(token) = line.strip_prefix("Token: ") {
            listener.printed_token = Some(token.into());
            line = lines.next().unwrap();
        }
        let port = line
            .strip_prefix("Listening on http://127.0.0.1:")
            .and_then(|rest| rest.strip_suffix("/mcp"));
        listener.port = port.expect(&line).parse().unwrap();
        listener
    }

    /// `target` is a method and a path.
    pub fn request(&self, target: &str) -> Request {
        Request::new(self.port, target).with("Accept", "application/json, text/event-stream")
    }

    pub fn post(&self, body: impl ToString) -> Request {
        self.request("POST /mcp").body("application/json", body)
    }

    /// A request as clients make it from 2026-07-28 on.
    pub fn modern(&self, method: &str, mut params: Value) -> Request {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let request =
            self.post(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        request
            .with("MCP-Protocol-Version", "2026-07-28")
            .with("Mcp-Method", method)
    }

    pub fn list(&self) -> Request {
        self.modern("tools/list", json!({}))
    }

    pub fn call(&self, tool: &str, arguments: Value) -> Request {
        self.modern("tools/call", json!({"name": tool, "arguments": arguments}))
            .with("Mcp-Name", tool)
    }

    /// Opens a session as clients do before 2026-07-28, and gives its id.
    pub fn initialize(&self, token: &str) -> String {
        let client = json!({"name": "test", "version": "1"});
        let params =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
        let opening =
            self.post(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}));
        let session = opening
            .by(token)
            .reply()
            .header("mcp-session-id")
            .unwrap()
            .to_owned();
        let opened = self.post(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        assert_eq!(
            opened.by(token).with("Mcp-Session-Id", &session).status(),
            202
        );
        session
    }

    pub fn legacy(&self, session: &str, method: &str, params: Value) -> Request {
        let request =
            self.post(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        request
            .with("MCP-Protocol-Version", "2025-11-25")
            .with("Mcp-Session-Id", session)
    }

    /// Waits until `/metrics` has this line.
    #[track_caller]
    pub fn until_metric(&self, line: &str) {
        eventually(|| {
            self.request("GET /metrics")
                .reply()
                .body
                .lines()
                .any(|metric| metric == line)
                .then_some(())
        });
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        eventually(|| self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Request {
    /// A request to a port on loopback. `target` is a method and a path.
    pub fn new(port: u16, target: &str) -> Self {
        let request = Self {
            port,
            target: target.into(),
            headers: Vec::new(),
            body: String::new(),
        };
        request.with("Host", format!("127.0.0.1:{port}"))
    }

    pub fn body(mut self, content_type: &str, body: impl ToString) -> Self {
        self.body = body.to_string();
        self.with("Content-Type", content_type)
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.retain(|(other, _)| *other != name);
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn by(self, token: &str) -> Self {
        self.with("Authorization", format!("Bearer {token}"))
    }

    pub fn send(mut self) -> PendingReply {
        if self
            .headers
            .iter()
            .all(|(name, _)| *name != "Content-Length")
        {
            self.headers
                .push(("Content-Length", self.body.len().to_string()));
        }
        let headers: String = self
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        stream
            .write_all(format!("{} HTTP/1.0\r\n{headers}\r\n{}", self.target, self.body).as_bytes())
            .unwrap();
        PendingReply(BufReader::new(stream))
    }

    pub fn reply(self) -> Reply {
        self.send().reply()
    }

    pub fn status(self) -> u16 {
        self.reply().status
    }

    #[track_caller]
    pub fn result(self) -> Value {
        let reply = self.reply();
        reply
            .message()
            .get("result")
            .unwrap_or_else(|| panic!("{reply:?}"))
            .clone()
    }
}

impl PendingReply {
    /// Reads on until a line contains `expected`.
    pub fn until(&mut self, expected: &str) {
        assert!(
            (&mut self.0)
                .lines()
                .any(|line| line.unwrap().contains(expected)),
            "the reply ended without {expected:?}"
        );
    }

    pub fn reply(mut self) -> Reply {
        let mut text = String::new();
        self.0.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").expect("no reply");
        Reply {
            status: head[9..12].parse().unwrap(),
            head: head.into(),
            body: body.into(),
        }
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// The body as JSON, or the last message in its stream of events.
    #[track_caller]
    pub fn message(&self) -> Value {
        let event = self
            .body
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix("data: "));
        serde_json::from_str(event.unwrap_or(&self.body)).unwrap_or_else(|_| panic!("{self:?}"))
    }
}
