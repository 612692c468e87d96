//! The configs that are JSON, perhaps with comments.

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};

use super::{SERVER_NAME, ServerEntry, remote_entry_error};

/// The loosest syntax that any client accepts. The parser's default would overlook a missing comma.
const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Puts `entry` in the object named `servers`, with `transport` as its `type`.
pub fn add(
    text: &str,
    servers: &str,
    transport: Option<&str>,
    entry: &ServerEntry,
) -> Result<String> {
    let root = CstRootNode::parse(text, &DIALECT)?;
    let config = root
        .object_value_or_create()
        .context("it must hold a JSON object")?;
    let server = object(&object(&config, servers)?, SERVER_NAME)?;
    if server.get("url").is_some() || server.get("httpUrl").is_some() {
        return Err(remote_entry_error());
    }

    if let Some(transport) = transport {
        set_string(&server, "type", transport);
    }
    set_string(&server, "command", &entry.command);
    set_strings(&server, "args", &entry.args);
    for (name, value) in &entry.env {
        set_string(&object(&server, "env")?, name, value);
    }
    Ok(root.to_string())
}

/// Of two properties with one name, clients read the last.
fn property(parent: &CstObject, name: &str) -> Option<CstObjectProp> {
    parent
        .properties()
        .into_iter()
        .rfind(|property| property.decoded_name().as_deref() == Some(name))
}

fn value(parent: &CstObject, name: &str) -> Option<CstNode> {
    property(parent, name)?.value()
}

/// The object under `name`, which is added if it is missing.
fn object(parent: &CstObject, name: &str) -> Result<CstObject> {
    let property = property(parent, name)
        .unwrap_or_else(|| parent.append(name, CstInputValue::Object(Vec::new())));
    property
        .object_value()
        .with_context(|| format!("its `{name}` must be an object"))
}

fn string(node: &CstNode) -> Option<String> {
    node.as_string_lit()?.decoded_value().ok()
}

fn strings(node: &CstNode) -> Option<Vec<String>> {
    node.as_array()?.elements().iter().map(string).collect()
}

/// A value that is right already is left alone, so that it keeps its spelling and its comments.
fn set_string(parent: &CstObject, name: &str, text: &str) {
    if value(parent, name).and_then(|old| string(&old)).as_deref() != Some(text) {
        set(parent, name, CstInputValue::String(text.to_owned()));
    }
}

fn set_strings(parent: &CstObject, name: &str, texts: &[String]) {
    if value(parent, name).and_then(|old| strings(&old)).as_deref() != Some(texts) {
        let items = texts.iter().cloned().map(CstInputValue::String).collect();
        set(parent, name, CstInputValue::Array(items));
    }
}

fn set(parent: &CstObject, name: &str, value: CstInputValue) {
    match property(parent, name) {
        Some(property) => property.set_value(value),
        None => drop(parent.append(name, value)),
    }
}
