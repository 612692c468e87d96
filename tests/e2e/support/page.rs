//! `toolpen ui`, and a client that fills in its forms.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::listener::Request;

pub struct Page {
    pub child: Child,
    port: u16,
    token: String,
}

impl Page {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut address = String::new();
        BufReader::new(child.stdout.as_mut().unwrap())
            .read_line(&mut address)
            .unwrap();

        let port = between(&address, "127.0.0.1:", "/").parse().unwrap();
        let token = between(&address, "token=", "\n").to_owned();
        Self { child, port, token }
    }

    /// Runs a tool from its form, and gives the HTML of the result.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: &Value) -> String {
        let path = format!("/{}/tools/{tool}", self.token);
        let form = Request::new(self.port, &format!("GET {path}")).reply().body;
        let csrf = between(&form, r#"name="csrf" value=""#, "\"");

        let mut fields = format!("csrf={csrf}");
        for (name, value) in arguments.as_object().unwrap() {
            let value = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            let encoded: String = value.bytes().map(|byte| format!("%{byte:02X}")).collect();
            fields += &format!("&argument.{name}={encoded}");
        }

        let reply = Request::new(self.port, &format!("POST {path}"))
            .with("Origin", format!("http://127.0.0.1:{}", self.port))
            .body("application/x-www-form-urlencoded", fields)
            .reply();
        between(&reply.body, r#"<section class="card">"#, "</section>").to_owned()
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let Some((_, rest)) = text.split_once(start) else {
        panic!("there is no {start:?} in {text}");
    };
    rest.split_once(end).map_or(rest, |(found, _)| found)
}
