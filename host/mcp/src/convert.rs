//! Converts the runtime's tools and outcomes to MCP's types.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rmcp::model::{
    self, CallToolResult, ContentBlock, MetaObject, ResourceContents, ToolAnnotations,
};
use toolpen_runtime::policy::Kind;
use toolpen_runtime::{Outcome, Part, PluginKind, Tool};

/// A tool as `tools/list` gives it.
pub fn tool_definition(tool: &Tool) -> model::Tool {
    let mut definition = model::Tool::new(
        tool.name().to_owned(),
        tool.manifest().description.clone(),
        tool.input_schema().clone(),
    );
    definition.output_schema = tool.output_schema().cloned();
    definition.with_annotations(annotations(tool))
}

/// The annotations follow from what the sandbox could let the tool do, and not from what its plugin
/// claims.
fn annotations(tool: &Tool) -> ToolAnnotations {
    // A foreign plugin can be allowed capabilities that it never requested.
    let is_foreign = tool.plugin().kind() != PluginKind::Sdk;
    let reaches_outside = tool
        .manifest()
        .capabilities
        .iter()
        .any(|request| matches!(request.kind(), Kind::Net | Kind::Exec | Kind::Model));
    let read_only = tool.is_read_only();

    ToolAnnotations::new()
        .read_only(read_only)
        .destructive(!read_only)
        .open_world(is_foreign || reaches_outside)
}

/// An outcome as `tools/call` gives it.
pub fn tool_result(outcome: Outcome) -> CallToolResult {
    let is_error = outcome.is_error();
    let parts = outcome.parts.into_iter().map(content_block);
    let notes = outcome.notes.into_iter().map(ContentBlock::text);
    let content = parts.chain(notes).collect();

    let mut result = if is_error {
        CallToolResult::error(content)
    } else {
        CallToolResult::success(content)
    };
    result.structured_content = outcome.structured;

    if let Some(mut meta) = outcome.meta {
        // Keys with a prefix belong to the protocol and to other programs, so no plugin sets them.
        meta.retain(|key, _| !key.contains('/'));
        result.meta = Some(MetaObject(meta));
    }
    result
}

fn content_block(part: Part) -> ContentBlock {
    let (media_type, data) = match part {
        Part::Text(text) => return ContentBlock::text(text),
        Part::Media { media_type, data } => (media_type, STANDARD.encode(data)),
    };

    match media_type.split_once('/') {
        Some(("image", _)) => ContentBlock::image(data, media_type),
        Some(("audio", _)) => ContentBlock::audio(data, media_type),
        _ => ContentBlock::resource(
            ResourceContents::blob(data, "toolpen:part").with_mime_type(media_type),
        ),
    }
}
