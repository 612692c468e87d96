//! A WASI command as a tool: arguments and stdin in, stdout out.

use serde::Deserialize;
use serde_json::{Value, json};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
};
use wasmtime::Store;
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::Command;
use wasmtime_wasi::p2::pipe::{MemoryInputPipe, MemoryOutputPipe};

use super::ForeignError;
use crate::engine::Invocation;
use crate::engine::reply::of_one_part;
use crate::services::{Guest, Reply};
use crate::types::error::Cause;
use crate::types::text::tail;

/// How much of the end of each stream goes with a failure, and of stderr with a reply.
const QUOTED_BYTES: usize = 8000;

#[derive(Deserialize)]
struct CommandInput {
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    stdin: String,
}

/// The manifest that every command has.
pub fn manifest() -> Value {
    let input = json!({
        "type": "object",
        "properties": {
            "args": {
                "type": "array",
                "items": { "type": "string" },
                "description": "Its arguments, without its own name. There is no shell.",
            },
            "stdin": { "type": "string", "description": "What it reads on standard input." },
        },
    });
    let description = "Runs this command-line program in the workspace, and returns what it \
                       prints. Most explain themselves on `--help`.";
    let tool = json!({ "name": "run", "description": description, "input_schema": input });

    json!({ "format": 1, "version": "0", "tools": [tool] })
}

/// Wraps a preview 1 module as a component, so that it meets the same file gate as other guests.
pub fn adapt_preview1(module: &[u8]) -> Result<Vec<u8>, Cause> {
    wit_component::ComponentEncoder::default()
        .module(module)
        .and_then(|encoder| {
            encoder.adapter(
                WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME,
                WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
            )
        })
        .and_then(|mut encoder| encoder.encode())
        .map_err(|error| format!("{error:#}").into())
}

/// Runs the command. Past `limit` its stdout is closed, and the reply is then one byte too long, so
/// that the caller refuses it.
pub(in crate::engine) async fn call(
    command: &Command,
    store: &mut Store<Guest>,
    invocation: &Invocation<'_>,
    limit: usize,
) -> Result<Reply, ForeignError> {
    let CommandInput { args, stdin } =
        CommandInput::deserialize(invocation.arguments).map_err(wasmtime::Error::from)?;
    let stdout = MemoryOutputPipe::new(limit.saturating_add(1));
    store.data_mut().configure_wasi(|wasi| {
        wasi.arg(&invocation.code.name)
            .args(&args)
            .stdin(MemoryInputPipe::new(stdin))
            .stdout(stdout.clone());
    });

    let ended = command.wasi_cli_run().call_run(&mut *store).await;
    let output = stdout.contents();
    if output.len() > limit {
        return Ok(of_one_part("application/octet-stream", output));
    }

    let status = match ended {
        Ok(ended) => i32::from(ended.is_err()),
        Err(error) => error.downcast::<I32Exit>()?.0,
    };
    let stderr = store.data().take_console();
    if status != 0 {
        let message = format!(
            "It exited with status {status}.{}{}",
            quoted("stdout", &String::from_utf8_lossy(&output)),
            quoted("stderr", &stderr)
        );
        return Err(ForeignError::failed("exit_status", message));
    }

    let media_type = match str::from_utf8(&output) {
        Ok(_) => "text/plain",
        Err(_) => "application/octet-stream",
    };
    let mut reply = of_one_part(media_type, output);
    if !stderr.is_empty() {
        let stderr = of_one_part("text/plain", quoted("stderr", &stderr).trim_start());
        reply.parts.extend(stderr.parts);
    }

    Ok(reply)
}

/// The end of `text` under the heading `stream`, or nothing if it is empty.
fn quoted(stream: &str, text: &str) -> String {
    let end = tail(text, QUOTED_BYTES);
    if end.is_empty() {
        String::new()
    } else {
        format!("\n[{stream}]\n{}", end.trim_end())
    }
}
