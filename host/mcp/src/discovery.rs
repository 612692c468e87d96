//! `tool_search` and `tool_call`, through which a model reaches the tools that are not listed.

use rmcp::model::{CallToolResult, ContentBlock, Tool, ToolAnnotations, object};
use serde::Deserialize;
use serde_json::{Value, json};
use toolpen_runtime::{Call, RESERVED_NAMES, Session};

pub const SEARCH: &str = RESERVED_NAMES[0];
pub const CALL: &str = RESERVED_NAMES[1];

const DEFAULT_RESULTS: usize = 5;
const MAX_RESULTS: usize = 20;
/// Clients truncate a result at about 40 KB.
const MAX_OUTPUT_BYTES: usize = 38_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SearchArguments {
    query: String,
    /// Models send either a number or a string that holds one.
    #[serde(default)]
    limit: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CallArguments {
    name: String,
    #[serde(default)]
    arguments: Value,
}

/// The two tools, as `tools/list` gives them.
pub fn definitions() -> [Tool; 2] {
    [search_definition(), call_definition()]
}

fn search_definition() -> Tool {
    let description = "Finds more tools than are listed here, best match first, with their input \
                       schemas. Run one with tool_call.";
    let schema = json!({
        "type": "object",
        "properties": {
            "query": { "type": "string", "description": "Words for what the tool should do." },
            "limit": {
                "type": "integer",
                "minimum": 1,
                "maximum": MAX_RESULTS,
                "default": DEFAULT_RESULTS,
            },
        },
        "required": ["query"],
    });

    Tool::new(SEARCH, description, object(schema))
        .with_annotations(ToolAnnotations::new().read_only(true).open_world(false))
}

fn call_definition() -> Tool {
    let schema = json!({
        "type": "object",
        "properties": {
            "name": { "type": "string", "description": "The tool's name, from tool_search." },
            "arguments": {
                "type": "object",
                "description": "As its input schema says.",
                "additionalProperties": true,
            },
        },
        "required": ["name"],
    });

    Tool::new(CALL, "Runs a tool that tool_search found.", object(schema))
}

/// Runs `tool_search`, whose result has one line of JSON for each tool.
pub async fn search(session: &Session, arguments: Value) -> CallToolResult {
    let SearchArguments { query, limit } = match serde_json::from_value(arguments) {
        Ok(arguments) => arguments,
        Err(error) => return invalid_arguments(SEARCH, &error),
    };
    let limit = limit.to_string().trim_matches('"').parse();
    let limit = limit.unwrap_or(DEFAULT_RESULTS).clamp(1, MAX_RESULTS);

    let mut text = String::new();
    for tool in session.search(&query, limit).await {
        let line = json!({
            "name": tool.name(),
            "description": tool.manifest().description,
            "input_schema": tool.input_schema(),
        })
        .to_string();
        if !text.is_empty() && text.len() + line.len() > MAX_OUTPUT_BYTES {
            text += "[More tools match. Use narrower words to see them.]";
            break;
        }
        text.extend([&line, "\n"]);
    }

    if text.is_empty() {
        text += "No tool matches. Try other words.";
    }
    CallToolResult::success(vec![ContentBlock::text(text)])
}

/// The call that a `tool_call` with these arguments stands for.
pub fn inner_call(arguments: Value) -> serde_json::Result<Call> {
    let CallArguments { name, arguments } = serde_json::from_value(arguments)?;
    Ok(Call::new(name, arguments))
}

/// The result that tells a model why its arguments for `tool` were refused.
pub fn invalid_arguments(tool: &str, error: &serde_json::Error) -> CallToolResult {
    let message = format!("Invalid arguments for {tool}: {error}");
    CallToolResult::error(vec![ContentBlock::text(message)])
}
