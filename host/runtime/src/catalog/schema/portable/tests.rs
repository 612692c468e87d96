use serde_json::{Value, json};

use super::{SchemaError, portable_input, portable_output};

fn input(schema: &Value) -> Value {
    portable_input(schema).unwrap().into()
}

fn output(schema: &Value) -> Value {
    portable_output(schema).unwrap().into()
}

/// Definitions `0..length`, each of which refers to the next one `fan_out` times.
fn chain(length: usize, fan_out: usize) -> Value {
    let link =
        |i: usize| json!({"anyOf": vec![json!({"$ref": format!("#/$defs/{}", i + 1)}); fan_out]});
    let definitions: Value = (0..length).map(link).chain([json!({})]).collect();
    json!({"$ref": "#/$defs/0", "$defs": definitions})
}

#[test]
fn sloppy_schemas_are_filled_in() {
    for empty in [
        json!({}),
        json!(null),
        json!(true),
        json!({"type": ["object", "null"]}),
    ] {
        assert_eq!(input(&empty), json!({"type": "object", "properties": {}}));
    }
    for (sloppy, filled) in [
        (
            json!({"type": "array"}),
            json!({"type": "array", "items": {}}),
        ),
        (
            json!({"items": true}),
            json!({"type": "array", "items": {}}),
        ),
        (
            json!({"enum": ["a"]}),
            json!({"type": "string", "enum": ["a"]}),
        ),
        (
            json!({"properties": {"$ref": {}}}),
            json!({"type": "object", "properties": {"$ref": {}}}),
        ),
        (
            json!({"const": {"$ref": "x"}}),
            json!({"const": {"$ref": "x"}}),
        ),
        (
            json!({"items": [{}], "additionalItems": false}),
            json!({"type": "array", "prefixItems": [{}], "items": false}),
        ),
        (
            json!({"type": "string", "nullable": true}),
            json!({"type": ["string", "null"], "nullable": true}),
        ),
    ] {
        assert_eq!(output(&sloppy), filled);
        assert_eq!(
            input(&json!({"properties": {"a": sloppy}}))["properties"]["a"],
            filled
        );
    }
}

#[test]
fn references_are_inlined() {
    let to = "#/$defs/A%20b";
    let schema = json!({
        "$schema": "draft",
        "$defs": {"A b": {"minimum": 1, "description": "type"}},
        "properties": {
            "plain": {"$ref": to, "description": "field"},
            "wrapped": {"allOf": [{"$ref": to}]},
            "colliding": {"$ref": to, "minimum": 0},
        },
    });
    let properties = json!({
        "plain": {"minimum": 1, "description": "field"},
        "wrapped": {"minimum": 1, "description": "type"},
        "colliding": {"minimum": 0, "allOf": [{"minimum": 1, "description": "type"}]},
    });
    assert_eq!(
        input(&schema),
        json!({"type": "object", "properties": properties})
    );
}

#[test]
fn recursion_is_cut_at_the_first_repeat() {
    let tree = json!({"type": "object", "properties": {"child": {"$ref": "#"}}});
    assert_eq!(
        input(&tree)["properties"]["child"],
        json!({"type": "object", "properties": {}})
    );
    assert_eq!(
        output(&json!({"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/a"}}})),
        json!({})
    );
}

#[test]
fn a_union_at_the_root_lists_every_property() {
    let branch = |tag: &str| json!({"properties": {"kind": {"const": tag}, tag: {"default": 1}}});
    let listed = input(&json!({"oneOf": [branch("a"), branch("b")]}));
    assert!(listed.get("oneOf").is_none());
    let kind = json!({"anyOf": [{"const": "a"}, {"const": "b"}]});
    assert_eq!(
        listed["properties"],
        json!({"kind": kind, "a": {}, "b": {}})
    );
}

#[test]
fn unusable_schemas_are_refused() {
    for (schema, error) in [
        (json!({"type": "string"}), SchemaError::NotAnObject),
        (
            json!({"not": {"$ref": "a.json"}}),
            SchemaError::RemoteReference("\"a.json\"".into()),
        ),
        (
            json!({"$ref": "#/a"}),
            SchemaError::DanglingReference("\"#/a\"".into()),
        ),
        (
            json!({"description": "x".repeat(1 << 20)}),
            SchemaError::TooLarge,
        ),
        (chain(16, 2), SchemaError::TooLarge),
        (chain(100, 1), SchemaError::TooDeep),
    ] {
        assert_eq!(portable_input(&schema), Err(error));
    }
}
