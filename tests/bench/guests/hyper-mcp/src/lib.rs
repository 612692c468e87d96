use extism_pdk::{FnResult, Json, plugin_fn};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[path = "../../work.rs"]
mod work;

#[derive(Deserialize)]
struct Input {
    request: Call,
}

#[derive(Deserialize)]
#[serde(tag = "name", content = "arguments", rename_all = "lowercase")]
enum Call {
    Echo { text: String },
    Spin { steps: u32 },
}

#[derive(Serialize)]
struct Output {
    content: [Part; 1],
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Part {
    Text { text: String },
}

#[plugin_fn]
pub fn call_tool(Json(input): Json<Input>) -> FnResult<Json<Output>> {
    let text = match input.request {
        Call::Echo { text } => text,
        Call::Spin { steps } => work::spin(steps),
    };
    Ok(Json(Output {
        content: [Part::Text { text }],
    }))
}

#[plugin_fn]
pub fn list_tools() -> FnResult<Value> {
    let tool = |name: &str, description: &str, argument: &str, kind: &str| {
        let schema = json!({ "type": "object", "properties": { argument: { "type": kind } }, "required": [argument] });
        json!({ "name": name, "description": description, "inputSchema": schema })
    };
    let echo = tool(
        "echo",
        "Returns the text that it is given.",
        "text",
        "string",
    );
    let spin = tool("spin", "Keeps a core busy.", "steps", "integer");
    Ok(json!({ "tools": [echo, spin] }))
}
