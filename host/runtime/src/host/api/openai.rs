//! The shapes of OpenAI's Responses API.

use serde_json::{Value, json};

use super::Block;
use super::strict::{Optional, strict};
use crate::call::freeform_argument;
use crate::catalog::Tool;

const SYNTAXES: [&str; 2] = ["lark", "regex"];

pub(super) fn definition(tool: &Tool) -> Value {
    let name = tool.name();
    let manifest = tool.manifest();

    if let Some(grammar) = &manifest.grammar
        && SYNTAXES.contains(&grammar.syntax.as_str())
        && freeform_argument(tool).is_some()
    {
        return json!({
            "type": "custom",
            "name": name,
            "description": manifest.description,
            "format": {
                "type": "grammar",
                "syntax": grammar.syntax,
                "definition": grammar.definition,
            },
        });
    }

    let strict = if manifest.strict {
        strict(tool.input_schema(), Optional::Nullable)
    } else {
        None
    };
    json!({
        "type": "function",
        "name": name,
        "description": manifest.description,
        "parameters": strict.as_ref().unwrap_or(tool.input_schema()),
        // If this field were left out, it would default to true.
        "strict": strict.is_some(),
    })
}

pub(super) fn search() -> Value {
    json!({ "type": "tool_search" })
}

pub(super) fn output(kind: &str, call_id: &str, mut blocks: Vec<Block>, is_error: bool) -> Value {
    // The item has no field that marks a failure.
    if is_error {
        match blocks.first_mut() {
            Some(Block::Text(text)) => text.insert_str(0, "Error: "),
            _ => blocks.insert(0, Block::Text("Error".into())),
        }
    }

    let texts = blocks.iter().map(|block| match block {
        Block::Text(text) => Some(text.as_str()),
        Block::Image { .. } => None,
    });
    let output: Value = match texts.collect::<Option<Vec<_>>>() {
        Some(texts) => texts.join("\n").into(),
        None => blocks.into_iter().map(content).collect(),
    };
    json!({ "type": kind, "call_id": call_id, "output": output })
}

fn content(block: Block) -> Value {
    match block {
        Block::Text(text) => json!({ "type": "input_text", "text": text }),
        Block::Image { media_type, base64 } => {
            let url = format!("data:{media_type};base64,{base64}");
            json!({ "type": "input_image", "image_url": url, "detail": "auto" })
        }
    }
}
