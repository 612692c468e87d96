//! Schemas from types, without what a model has no use for.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

use crate::IntoReply;

/// Adds to a tool's manifest `entry` the schemas of its arguments and of what `_tool` returns.
///
/// `_tool` is never called. It stands for a return type that may have no name.
pub fn with_schemas<A: JsonSchema, R: IntoReply>(mut entry: Value, _tool: fn() -> R) -> Value {
    let settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(forbid_nulls));
    entry["input_schema"] = generate::<A>(settings).into();
    if let Some(schema) = R::output_schema() {
        entry["output_schema"] = schema.into();
    }
    entry
}

/// An argument for a call that is only type-checked.
pub fn any_value<T>() -> T {
    unreachable!()
}

pub(crate) fn output<T: JsonSchema>() -> Schema {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize())
}

fn generate<T: JsonSchema>(settings: SchemaSettings) -> Schema {
    let generator = settings
        .with_transform(RecursiveTransform(drop_number_format))
        .into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    schema.remove("$schema");
    schema.remove("title");
    schema
}

/// `uint32` and its like are not JSON Schema formats, and strict validators refuse them.
fn drop_number_format(schema: &mut Schema) {
    let format = schema.get("format").and_then(Value::as_str).unwrap_or("");
    if ["int", "uint", "float", "double"]
        .iter()
        .any(|prefix| format.starts_with(prefix))
    {
        schema.remove("format");
    }
}

/// Gives each optional property its plain type: the host treats its null as absence.
fn forbid_nulls(schema: &mut Schema) {
    let required = schema
        .get("required")
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default();
    let Some(Value::Object(properties)) = schema.get_mut("properties") else {
        return;
    };
    for (name, property) in properties {
        if let Value::Object(property) = property
            && !required.iter().any(|required| required == name)
        {
            property.retain(|keyword, value| keyword != "default" || !value.is_null());
            if let Some(Value::Array(values)) = property.get_mut("enum") {
                values.retain(|value| !value.is_null());
            }
            if let Some(Value::Array(types)) = property.get_mut("type") {
                types.retain(|name| name != "null");
                if types.len() == 1 {
                    property["type"] = types.remove(0);
                }
            }
            if let Some(Value::Array(choices)) = property.get_mut("anyOf") {
                choices.retain(|choice| choice["type"] != "null");
                if let [Value::Object(only)] = &mut choices[..] {
                    let only = std::mem::take(only);
                    property.remove("anyOf");
                    property.extend(only);
                }
            }
        }
    }
}
