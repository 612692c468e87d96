//! Rewrites a schema into the subset that APIs can hold a model to.
//!
//! Only structure is kept. Other constraints move into the description, and the host still checks
//! them.

use serde_json::{Map, Value, json};

use crate::types::json::has_type;

type Schema = Map<String, Value>;

/// OpenAI's limit on nesting.
const MAX_DEPTH: usize = 10;
const KEPT_KEYWORDS: [&str; 4] = ["type", "enum", "const", "description"];
const DESCRIBED_KEYWORDS: [&str; 13] = [
    "default",
    "format",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
];
/// These keywords allow values that closed objects and uniform arrays cannot express.
const INEXPRESSIBLE_KEYWORDS: [&str; 6] = [
    "allOf",
    "if",
    "dependentSchemas",
    "patternProperties",
    "unevaluatedProperties",
    "prefixItems",
];

/// How a model leaves out an optional property.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Optional {
    Omitted,
    /// Every property is required, and null stands for an absent one.
    Nullable,
}

/// The strict form of a tool's input schema, unless that would keep the model from sending
/// something valid.
pub(super) fn strict(root: &Schema, optional: Optional) -> Option<Schema> {
    rewrite(root, optional, 0)
}

fn rewrite(schema: &Schema, optional: Optional, depth: usize) -> Option<Schema> {
    if depth > MAX_DEPTH
        || INEXPRESSIBLE_KEYWORDS
            .iter()
            .any(|&keyword| schema.contains_key(keyword))
    {
        return None;
    }

    let child = |child: &Value| rewrite(child.as_object()?, optional, depth + 1);
    let properties = schema
        .get("properties")
        .and_then(Value::as_object)
        .filter(|properties| !properties.is_empty());
    let mut strict = described(schema);

    if let Some(branches) = schema.get("anyOf").or(schema.get("oneOf")) {
        let branches: Vec<_> = branches
            .as_array()?
            .iter()
            .map(child)
            .collect::<Option<_>>()?;
        strict.shift_remove("type");
        strict.insert("anyOf".into(), branches.into());
        return (depth > 0 && properties.is_none()).then_some(strict);
    }

    if has_type(schema, "array") {
        strict.insert("items".into(), child(schema.get("items")?)?.into());
    }

    if has_type(schema, "object") {
        // An argument that names no properties is a map. A tool that names none takes no arguments.
        let is_open = schema
            .get("additionalProperties")
            .map_or(properties.is_none() && depth > 0, |others| others != false);
        if is_open {
            return None;
        }

        let listed = schema.get("required").and_then(Value::as_array);
        let mut closed = Schema::new();
        let mut required = Vec::new();
        for (name, property) in properties.into_iter().flatten() {
            let is_required =
                listed.is_some_and(|listed| listed.iter().any(|listed| listed == name));
            let is_nullable = !is_required && optional == Optional::Nullable;

            let mut property = child(property)?;
            if is_nullable {
                property = nullable(property);
            }
            closed.insert(name.clone(), property.into());
            if is_required || is_nullable {
                required.push(name.as_str());
            }
        }

        strict.insert("properties".into(), closed.into());
        strict.insert("required".into(), required.into());
        strict.insert("additionalProperties".into(), false.into());
    }

    strict.contains_key("type").then_some(strict)
}

/// The keywords that stay as they are, with the constraints that do not added to the description.
fn described(schema: &Schema) -> Schema {
    let pick = |keywords: &[&str]| -> Schema {
        schema
            .iter()
            .filter(|(key, _)| keywords.contains(&key.as_str()))
            .map(|(k, v)| (k.clone(), v.clone()))
            .collect()
    };

    let mut kept = pick(&KEPT_KEYWORDS);
    let constraints = pick(&DESCRIBED_KEYWORDS);
    if !constraints.is_empty() {
        let description = kept
            .get("description")
            .and_then(Value::as_str)
            .unwrap_or_default();
        let description = format!("{description} {}", Value::Object(constraints));
        kept.insert("description".into(), description.trim_start().into());
    }
    kept
}

fn nullable(mut schema: Schema) -> Schema {
    let absent = json!({ "type": "null" });
    if let Some(Value::Array(branches)) = schema.get_mut("anyOf") {
        if !branches.contains(&absent) {
            branches.push(absent);
        }
        return schema;
    }
    if has_type(&schema, "null") && !schema.contains_key("enum") {
        return schema;
    }

    let description = schema.shift_remove_entry("description");
    description
        .into_iter()
        .chain([("anyOf".into(), json!([schema, absent]))])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(argument: Value) -> Option<Value> {
        let root = json!({ "type": "object", "properties": { "a": argument } });
        strict(root.as_object()?, Optional::Nullable)
            .map(|strict| strict["properties"]["a"].clone())
    }

    #[test]
    fn objects_are_closed_at_every_depth() {
        let point =
            json!({ "type": "object", "properties": { "x": { "type": ["number", "null"] } } });
        let strict = of(json!({ "oneOf": [{ "type": "array", "items": point }] })).unwrap();
        let point = &strict["anyOf"][0]["items"];
        assert_eq!(
            (&point["required"], &point["additionalProperties"]),
            (&json!(["x"]), &json!(false))
        );
        assert_eq!(
            point["properties"]["x"],
            json!({ "type": ["number", "null"] })
        );
        assert_eq!(strict["anyOf"][1], json!({ "type": "null" }));
    }

    #[test]
    fn what_strictness_would_forbid_is_left_loose() {
        let text = json!({ "type": "string" });
        let deep = (0..MAX_DEPTH).fold(
            text.clone(),
            |inner, _| json!({ "type": "array", "items": inner }),
        );
        for argument in [
            json!({}),
            json!({ "type": "object", "properties": {} }),
            json!({ "type": "object", "properties": { "b": text }, "additionalProperties": text }),
            json!({ "type": "array", "prefixItems": [text], "items": text }),
            deep,
        ] {
            assert_eq!(of(argument.clone()), None, "{argument}");
        }
    }
}
