//! The configs that are JSON, perhaps with comments.

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};

use super::{Entry, SERVER, remote_entry};

/// The most that any client accepts. The parser's default is JSON5, and would overlook a missing comma.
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
pub fn add(text: &str, servers: &str, transport: Option<&str>, entry: &Entry) -> Result<String> {
    let root = CstRootNode::parse(text, &DIALECT)?;
    let config = root
        .object_value_or_create()
        .context("it must hold a JSON object")?;
    let server = object(&object(&config, servers)?, SERVER)?;
    if server
        .get("url")
        .or_else(|| server.get("httpUrl"))
        .is_some()
    {
        return Err(remote_entry());
    }
    if let Some(transport) = transport {
        set_string(&server, "type", transport);
    }
    set_string(&server, "command", &entry.command);
    if value(&server, "args")
        .and_then(|args| strings(&args))
        .as_ref()
        != Some(&entry.args)
    {
        set(
            &server,
            "args",
            CstInputValue::Array(
                entry
                    .args
                    .iter()
                    .cloned()
                    .map(CstInputValue::String)
                    .collect(),
            ),
        );
    }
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

fn set_string(parent: &CstObject, name: &str, text: &str) {
    if value(parent, name).and_then(|old| string(&old)).as_deref() != Some(text) {
        set(parent, name, CstInputValue::String(text.to_owned()));
    }
}

fn set(parent: &CstObject, name: &str, value: CstInputValue) {
    match property(parent, name) {
        Some(property) => property.set_value(value),
        None => drop(parent.append(name, value)),
    }
}
