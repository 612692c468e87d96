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

use crate::engine::Invocation;
use crate::engine::reply::of_one_part;
use crate::services::{Failure, Guest, Reply};
use crate::types::error::Cause;
use crate::types::text::tail;

/// How much of the end of each stream goes with a failure, and of stderr with a reply.
const QUOTED: usize = 8000;

#[derive(Deserialize)]
struct Input {
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    stdin: String,
}

pub fn manifest() -> Value {
    let input = json!({
        "type": "object",
        "properties": {
            "args": { "type": "array", "items": { "type": "string" }, "description": "Its arguments, without its own name. There is no shell." },
            "stdin": { "type": "string", "description": "What it reads on standard input." },
        },
    });
    let description = "Runs this command-line program in the workspace, and returns what it prints. Most explain themselves on `--help`.";
    json!({ "format": 1, "version": "0", "tools": [{ "name": "run", "description": description, "input_schema": input }] })
}

/// A preview 1 module as a component, so that it meets the same file gate as every other guest.
pub fn adapt_preview1(module: &[u8]) -> Result<Vec<u8>, Cause> {
    let encoder = wit_component::ComponentEncoder::default().module(module);
    let encoder = encoder.and_then(|it| {
        it.adapter(
            WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME,
            WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
        )
    });
    encoder
        .and_then(|mut encoder| encoder.encode())
        .map_err(|error| format!("{error:#}").into())
}

/// Past `limit` its stdout is closed, and comes back one byte too long for the caller to refuse.
pub async fn call(
    command: &Command,
    store: &mut Store<Guest>,
    invocation: &Invocation<'_>,
    limit: usize,
) -> wasmtime::Result<Result<Reply, Failure>> {
    let Input { args, stdin } = Input::deserialize(invocation.arguments)?;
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
        return Ok(Ok(of_one_part("application/octet-stream", output)));
    }
    let status = match ended {
        Ok(ended) => i32::from(ended.is_err()),
        Err(error) => error.downcast::<I32Exit>()?.0,
    };

    let stderr = store.data().take_console();
    if status != 0 {
        let stdout = String::from_utf8_lossy(&output);
        let message = format!(
            "It exited with status {status}.{}{}",
            quoted("stdout", &stdout),
            quoted("stderr", &stderr)
        );
        return Ok(Err(Failure {
            code: "exit_status".into(),
            message,
        }));
    }
    let mut answer = of_one_part(
        if str::from_utf8(&output).is_ok() {
            "text/plain"
        } else {
            "application/octet-stream"
        },
        output,
    );
    if !stderr.is_empty() {
        answer
            .parts
            .extend(of_one_part("text/plain", quoted("stderr", &stderr).trim_start()).parts);
    }
    Ok(Ok(answer))
}

fn quoted(stream: &str, text: &str) -> String {
    let end = tail(text, QUOTED);
    if end.is_empty() {
        String::new()
    } else {
        format!("\n[{stream}]\n{}", end.trim_end())
    }
}
