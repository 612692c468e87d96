//! A bare MCP client over stdio, which can also say what no real client would.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};

use super::TIMEOUT;

pub struct Client {
    pub server: Child,
    incoming: Receiver<Value>,
    /// Messages that arrived while another was awaited.
    unread: Vec<Value>,
    last_id: u64,
}

/// The text blocks of a tool result, one after another.
pub fn text(result: &Value) -> String {
    let blocks = result["content"]
        .as_array()
        .unwrap_or_else(|| panic!("not a tool result: {result}"));
    blocks
        .iter()
        .filter_map(|block| block["text"].as_str())
        .collect::<Vec<_>>()
        .join("\n")
}

impl Client {
    pub fn spawn(command: &mut Command) -> Self {
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(server.stdout.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let (sender, incoming) = mpsc::channel();
        std::thread::spawn(move || {
            lines
                .map(|line| serde_json::from_str(&line).expect("stdout holds only JSON"))
                .try_for_each(|message| sender.send(message))
        });
        Self {
            server,
            incoming,
            unread: Vec::new(),
            last_id: 0,
        }
    }

    pub fn start(command: &mut Command) -> Self {
        let mut client = Self::spawn(command);
        client.initialize("2025-11-25", json!({}));
        client
    }

    pub fn initialize(&mut self, version: &str, capabilities: Value) -> Value {
        let client = json!({"name": "test", "version": "1"});
        let reply = self.request(
            "initialize",
            json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": client}),
        );
        self.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string());
        reply
    }

    pub fn write(&mut self, line: impl AsRef<[u8]>) {
        self.server
            .stdin
            .as_ref()
            .unwrap()
            .write_all(&[line.as_ref(), b"\n"].concat())
            .unwrap();
    }

    /// Sends a request without waiting, and gives its id.
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})
                .to_string(),
        );
        self.last_id
    }

    pub fn send_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// The first message, read or not yet read, that `wanted` accepts.
    #[track_caller]
    pub fn receive(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        if let Some(index) = self.unread.iter().position(&wanted) {
            return self.unread.remove(index);
        }
        loop {
            let message = self
                .incoming
                .recv_timeout(TIMEOUT)
                .expect("the server sent no reply");
            if wanted(&message) {
                return message;
            }
            self.unread.push(message);
        }
    }

    #[track_caller]
    pub fn reply(&mut self, id: u64) -> Value {
        self.receive(|message| message["id"] == id && message.get("method").is_none())
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.reply(id)
    }

    /// Calls a tool, and gives its result.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.send_call(tool, arguments);
        let reply = self.reply(id);
        reply
            .get("result")
            .unwrap_or_else(|| panic!("{reply}"))
            .clone()
    }

    /// Sends the server SIGKILL, and gives every message that was not yet received.
    pub fn kill(&mut self) -> Vec<Value> {
        self.server.kill().unwrap();
        self.unread.drain(..).chain(&self.incoming).collect()
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["result"]["tools"]
            .as_array()
            .unwrap()
            .clone()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
