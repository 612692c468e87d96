//! What in a manifest would keep a model from using a tool well.

use serde_json::Value;
use toolpen_runtime::policy::ToolManifest;

/// This counts characters rather than words, because some scripts have no spaces.
const MIN_DESCRIPTION_CHARS: usize = 15;
/// Codex drops the descriptions from a larger schema.
const MAX_SCHEMA_BYTES: usize = 5000;
const TYPING_KEYWORDS: &[&str] = &["type", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"];

/// One line for each weakness, with its fix.
pub fn weaknesses(tool: &ToolManifest) -> Vec<String> {
    let name = &tool.name;
    let schema = &tool.input_schema;
    let mut found = Vec::new();

    let length = tool.description.trim().chars().count();
    if length < MIN_DESCRIPTION_CHARS {
        let what = if length == 0 {
            "none"
        } else {
            "a very short one"
        };
        found.push(format!(
            "Weak description: `{name}` has {what}. Say what it does, and when to use it"
        ));
    }

    let is_undescribed = |argument: &Value| {
        argument["description"]
            .as_str()
            .is_none_or(|text| text.trim().is_empty())
    };
    if let Some(arguments) = arguments_where(schema, is_undescribed) {
        found.push(format!(
            "Weak description: `{name}` says nothing of {arguments}. Describe each argument"
        ));
    }

    let is_untyped = |argument: &Value| {
        TYPING_KEYWORDS
            .iter()
            .all(|keyword| argument.get(keyword).is_none())
    };
    if let Some(arguments) = arguments_where(schema, is_untyped) {
        found.push(format!(
            "Weak schema: `{name}` takes any value for {arguments}. Give each argument a type"
        ));
    }

    let size = schema.to_string().len();
    if size > MAX_SCHEMA_BYTES {
        found.push(format!(
            "Weak schema: `{name}` has one of {size} bytes, and some clients drop its descriptions \
             over {MAX_SCHEMA_BYTES}. Shorten it, or split the tool"
        ));
    }
    found
}

/// Lists the arguments that `is_weak` picks, if it picks any.
fn arguments_where(schema: &Value, is_weak: impl Fn(&Value) -> bool) -> Option<String> {
    let names: Vec<_> = schema["properties"]
        .as_object()?
        .iter()
        .filter(|(_, argument)| is_weak(argument))
        .map(|(name, _)| format!("`{name}`"))
        .collect();

    if names.is_empty() {
        return None;
    }
    Some(names.join(", "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_weakness_is_named_alone() {
        let of = |description: &str, argument: Value| {
            let schema = json!({ "properties": { "path": argument } });
            let tool = json!({ "name": "t", "description": description, "input_schema": schema });
            weaknesses(&serde_json::from_value(tool).unwrap())
        };
        let sentence = "Counts the words in a file.";
        let argument = json!({ "type": "string", "description": "A file." });
        assert!(of(sentence, argument.clone()).is_empty());

        for (found, expected) in [
            (of(" ", argument.clone()), "has none"),
            (of("Counts.", argument), "very short"),
            (
                of(sentence, json!({ "type": "string" })),
                "says nothing of `path`",
            ),
            (
                of(sentence, json!({ "description": "A file." })),
                "any value for `path`",
            ),
            (
                of(
                    sentence,
                    json!({ "type": "string", "description": "a".repeat(5000) }),
                ),
                "over 5000",
            ),
        ] {
            assert!(
                matches!(&found[..], [line] if line.contains(expected)),
                "{expected}: {found:?}"
            );
        }
    }
}
