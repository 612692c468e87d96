//! `tool_search` and `tool_call`: a fixed way to the tools that are not listed.

use rmcp::model::{CallToolResult, ContentBlock, Tool, ToolAnnotations, object};
use serde::Deserialize;
use serde_json::{Value, json};
use toolpen_runtime::{Call, RESERVED_NAMES, Session};

pub const SEARCH: &str = RESERVED_NAMES[0];
pub const CALL: &str = RESERVED_NAMES[1];

const DEFAULT_RESULTS: usize = 5;
const MOST_RESULTS: usize = 20;
/// Clients cut a result at about 40 KB.
const OUTPUT: usize = 38_000;

pub fn definitions() -> [Tool; 2] {
    let search = json!({
        "type": "object",
        "properties": {
            "query": { "type": "string", "description": "Words for what the tool should do." },
            "limit": { "type": "integer", "minimum": 1, "maximum": MOST_RESULTS, "default": DEFAULT_RESULTS },
        },
        "required": ["query"],
    });
    let call = json!({
        "type": "object",
        "properties": {
            "name": { "type": "string", "description": "The tool's name, from tool_search." },
            "arguments": { "type": "object", "description": "As its input schema says.", "additionalProperties": true },
        },
        "required": ["name"],
    });
    [
        Tool::new(SEARCH, "Finds more tools than are listed here, best match first, with their input schemas. Run one with tool_call.", object(search))
            .with_annotations(ToolAnnotations::new().read_only(true).open_world(false)),
        Tool::new(CALL, "Runs a tool that tool_search found.", object(call)),
    ]
}

pub async fn search(session: &Session, arguments: Value) -> CallToolResult {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Search {
        query: String,
        /// A number, or one in a string.
        #[serde(default)]
        limit: Value,
    }

    let Search { query, limit } = match serde_json::from_value(arguments) {
        Ok(search) => search,
        Err(error) => return complaint(SEARCH, &error),
    };
    let limit = limit
        .to_string()
        .trim_matches('"')
        .parse()
        .unwrap_or(DEFAULT_RESULTS)
        .clamp(1, MOST_RESULTS);
    let mut text = String::new();
    for tool in session.search(&query, limit).await {
        let line = json!({ "name": tool.name(), "description": tool.manifest().description, "input_schema": tool.input_schema() }).to_string();
        if !text.is_empty() && text.len() + line.len() > OUTPUT {
            text += "[More tools match. Use narrower words to see them.]";
            break;
        }
        text.extend([&line, "\n"]);
    }
    let text = if text.is_empty() {
        "No tool matches. Try other words.".into()
    } else {
        text
    };
    CallToolResult::success(vec![ContentBlock::text(text)])
}

/// The call that `tool_call` stands for.
pub fn inner_call(arguments: Value) -> serde_json::Result<Call> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Inner {
        name: String,
        #[serde(default)]
        arguments: Value,
    }

    serde_json::from_value(arguments).map(|Inner { name, arguments }| Call::new(name, arguments))
}

pub fn complaint(tool: &str, error: &serde_json::Error) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(format!(
        "Invalid arguments for {tool}: {error}"
    ))])
}
