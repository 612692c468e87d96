//! An MCP client of either era of the protocol.

use serde_json::{Value, json};

use super::{Client, Pen};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Era {
    /// A handshake, and requests in both directions.
    Handshake,
    /// Each request stands alone, and the server sends none.
    Stateless,
}

pub const ERAS: [Era; 2] = [Era::Handshake, Era::Stateless];
pub const LIST_CHANGED: &str = "notifications/tools/list_changed";

/// A client of one era, which says that it shows forms.
pub struct Agent {
    pub client: Client,
    pub era: Era,
}

impl Agent {
    pub fn start(pen: &Pen, era: Era, flags: &[&str]) -> Self {
        let mut client = Client::spawn(pen.command(&["serve"]).args(flags));
        if era == Era::Handshake {
            client.initialize("2025-11-25", json!({"elicitation": {}}));
        }
        Self { client, era }
    }

    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if self.era == Era::Stateless {
            let meta = &mut params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
            meta["io.modelcontextprotocol/clientInfo"] = json!({"name": "test", "version": "1"});
            meta["io.modelcontextprotocol/clientCapabilities"] =
                json!({"elicitation": {"form": {}}});
        }
        self.client.send(method, params)
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.client.reply(id)
    }

    /// Calls a tool, and gives the whole reply.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["result"]["tools"]
            .as_array()
            .unwrap()
            .clone()
    }

    pub fn cancel(&mut self, id: u64) {
        let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}});
        self.client.write(cancel.to_string());
    }
}
