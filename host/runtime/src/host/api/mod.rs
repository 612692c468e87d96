//! Tools, calls and outcomes in the shapes of model APIs. Nothing here talks to a model.

mod anthropic;
mod openai;
mod strict;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::Session;
use crate::call::{Call, Unparsed};
use crate::catalog::Tool;
use crate::types::outcome::{Outcome, Part};

/// The image formats that both APIs take. Any other would fail the whole request.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// A model API whose shapes Toolpen speaks.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Api {
    /// OpenAI's Responses API.
    OpenAi,
    /// Anthropic's Messages API.
    Anthropic,
}

impl Session {
    /// The `tools` of a request to `api`: the tools that this session can call, in a stable order,
    /// followed by the API's own tool search if any of them defers loading.
    pub async fn definitions(&self, api: Api) -> Vec<Value> {
        let (define, search): (fn(&Tool) -> Value, _) = match api {
            Api::OpenAi => (openai::definition, openai::search()),
            Api::Anthropic => (anthropic::definition, anthropic::search()),
        };

        let tools = self.tools().await;
        let mut definitions = Vec::new();
        for tool in &tools {
            let mut definition = define(tool);
            if tool.manifest().defer_loading {
                definition["defer_loading"] = true.into();
            }
            definitions.push(definition);
        }

        if tools.iter().any(|tool| tool.manifest().defer_loading) {
            definitions.push(search);
        }
        definitions
    }
}

/// What is needed to answer one of a model's tool calls.
#[derive(Clone, Debug)]
pub struct ReplyTo {
    id: String,
    kind: CallKind,
}

#[derive(Clone, Copy, Debug)]
enum CallKind {
    FunctionCall,
    CustomToolCall,
    ToolUse,
}

impl Call {
    /// The call that a model made in `item`: OpenAI's `function_call` or `custom_tool_call`, or
    /// Anthropic's `tool_use`. Any other item, and one with no id to reply to, gives `None`.
    ///
    /// Arguments that are not JSON still make a call, whose outcome tells the model what is wrong
    /// with them.
    pub fn from_model(item: &Value) -> Option<(Self, ReplyTo)> {
        let text = |key: &str| item[key].as_str().unwrap_or_default().to_owned();
        let (kind, id_field, call) = match item["type"].as_str()? {
            "function_call" => (
                CallKind::FunctionCall,
                "call_id",
                Self::unparsed(text("name"), Unparsed::Json(text("arguments"))),
            ),
            "custom_tool_call" => (
                CallKind::CustomToolCall,
                "call_id",
                Self::unparsed(text("name"), Unparsed::Freeform(text("input"))),
            ),
            "tool_use" => (
                CallKind::ToolUse,
                "id",
                Self::new(text("name"), item["input"].clone()),
            ),
            _ => return None,
        };

        let id = item[id_field].as_str()?.to_owned();
        Some((call, ReplyTo { id, kind }))
    }
}

impl ReplyTo {
    /// The item that gives `outcome` to the model: a `function_call_output`,
    /// `custom_tool_call_output` or `tool_result`, whichever answers its call. Media other than
    /// PNG, JPEG, GIF and WebP is described in words.
    pub fn output(&self, outcome: &Outcome) -> Value {
        let notes = outcome.notes.iter().cloned().map(Block::Text);
        let blocks = outcome.parts.iter().map(Block::of).chain(notes);
        // Anthropic refuses a blank text block.
        let blocks = blocks
            .filter(|block| !matches!(block, Block::Text(text) if text.trim().is_empty()))
            .collect();

        match self.kind {
            CallKind::FunctionCall => {
                openai::output("function_call_output", &self.id, blocks, outcome.is_error())
            }
            CallKind::CustomToolCall => openai::output(
                "custom_tool_call_output",
                &self.id,
                blocks,
                outcome.is_error(),
            ),
            CallKind::ToolUse => anthropic::output(&self.id, blocks, outcome.is_error()),
        }
    }
}

/// A part of an outcome, as a model can take it.
enum Block {
    Text(String),
    Image {
        media_type: &'static str,
        base64: String,
    },
}

impl Block {
    fn of(part: &Part) -> Self {
        let (media_type, data) = match part {
            Part::Text(text) => return Self::Text(text.clone()),
            Part::Media { media_type, data } => (
                media_type.split(';').next().unwrap_or_default().trim(),
                data,
            ),
        };

        match IMAGE_TYPES
            .into_iter()
            .find(|image| image.eq_ignore_ascii_case(media_type))
        {
            Some(media_type) => Self::Image {
                media_type,
                base64: STANDARD.encode(data),
            },
            None => Self::Text(format!(
                "[{} bytes of {media_type}, which cannot be shown]",
                data.len()
            )),
        }
    }
}
