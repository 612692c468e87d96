//! Measures of JSON values and schemas.

use serde_json::{Map, Value};

/// What each value weighs besides its text, so that many tiny ones also add up.
pub(crate) const NODE_WEIGHT: usize = 16;

/// The size of a value, roughly in bytes.
pub(crate) fn weight(value: &Value) -> usize {
    let contents = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(fields) => object_weight(fields),
        _ => 0,
    };

    NODE_WEIGHT + contents
}

/// The size of an object's keys and values, roughly in bytes.
pub(crate) fn object_weight(object: &Map<String, Value>) -> usize {
    object
        .iter()
        .map(|(key, value)| key.len() + weight(value))
        .sum()
}

/// Whether the `type` keyword of `schema` is, or lists, `name`.
pub(crate) fn has_type(schema: &Map<String, Value>, name: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(names)) => names.iter().any(|listed| listed == name),
        single => single.is_some_and(|only| only == name),
    }
}

/// Whether `value` has arrays or objects more than `depth` levels deep.
pub(crate) fn nests_deeper(value: &Value, depth: u8) -> bool {
    match value {
        Value::Array(items) => depth == 0 || items.iter().any(|item| nests_deeper(item, depth - 1)),
        Value::Object(fields) => {
            depth == 0 || fields.values().any(|field| nests_deeper(field, depth - 1))
        }
        _ => false,
    }
}
