//! Tools and outcomes, in MCP's shapes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rmcp::model::{
    self, CallToolResult, ContentBlock, MetaObject, ResourceContents, ToolAnnotations,
};
use toolpen_runtime::policy::Kind;
use toolpen_runtime::{Outcome, Part, PluginKind, Tool};

pub fn tool_definition(tool: &Tool) -> model::Tool {
    let manifest = tool.manifest();
    let mut definition = model::Tool::new(
        tool.name().to_owned(),
        manifest.description.clone(),
        tool.input_schema().clone(),
    );
    definition.output_schema = tool.output_schema().cloned();
    // These follow from what the sandbox could let the tool do, and not from what the plugin claims.
    // A foreign plugin can be allowed what it never requested.
    let reaches_out = tool.plugin().kind() != PluginKind::Sdk
        || manifest
            .capabilities
            .iter()
            .any(|request| matches!(request.kind(), Kind::Net | Kind::Exec | Kind::Model));
    let read_only = tool.is_read_only();
    definition.with_annotations(
        ToolAnnotations::new()
            .read_only(read_only)
            .destructive(!read_only)
            .open_world(reaches_out),
    )
}

pub fn tool_result(outcome: Outcome) -> CallToolResult {
    let is_error = outcome.is_error();
    let content = outcome
        .parts
        .into_iter()
        .map(block)
        .chain(outcome.notes.into_iter().map(ContentBlock::text))
        .collect();
    let mut result = if is_error {
        CallToolResult::error(content)
    } else {
        CallToolResult::success(content)
    };
    result.structured_content = outcome.structured;
    // Keys with a prefix are the protocol's and other programs', and a plugin may not speak for them.
    result.meta = outcome.meta.map(|meta| {
        MetaObject(
            meta.into_iter()
                .filter(|(key, _)| !key.contains('/'))
                .collect(),
        )
    });
    result
}

fn block(part: Part) -> ContentBlock {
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
