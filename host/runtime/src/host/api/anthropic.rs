//! The shapes of Anthropic's Messages API.

use serde_json::{Value, json};

use super::Block;
use super::strict::{Optional, strict};
use crate::catalog::Tool;

pub(super) fn definition(tool: &Tool) -> Value {
    let manifest = tool.manifest();
    let strict = if manifest.strict {
        strict(tool.input_schema(), Optional::Omitted)
    } else {
        None
    };
    let schema = strict.as_ref().unwrap_or(tool.input_schema());

    let mut definition =
        json!({ "name": tool.name(), "description": manifest.description, "input_schema": schema });
    if strict.is_some() {
        definition["strict"] = true.into();
    }
    definition
}

pub(super) fn search() -> Value {
    json!({ "type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25" })
}

pub(super) fn output(tool_use_id: &str, blocks: Vec<Block>, is_error: bool) -> Value {
    let content: Vec<_> = blocks.into_iter().map(content).collect();
    json!({
        "type": "tool_result",
        "tool_use_id": tool_use_id,
        "content": content,
        "is_error": is_error,
    })
}

fn content(block: Block) -> Value {
    match block {
        Block::Text(text) => json!({ "type": "text", "text": text }),
        Block::Image { media_type, base64 } => {
            let source = json!({ "type": "base64", "media_type": media_type, "data": base64 });
            json!({ "type": "image", "source": source })
        }
    }
}
