use serde_json::{Value, json};

use crate::catalog::schema::{CheckError, Checker, portable_input, portable_output};

fn checker(schema: &Value) -> Checker {
    Checker::unbounded(&portable_input(schema).unwrap()).unwrap()
}

fn check(schema: &Value, mut arguments: Value) -> Result<Value, String> {
    checker(schema)
        .arguments(&mut arguments)
        .map(|()| arguments)
        .map_err(|error| error.to_string())
}

fn variant(tag: &str, value_type: &str) -> Value {
    let properties = json!({"kind": {"const": tag}, "value": {"type": value_type}});
    json!({"type": "object", "properties": properties, "required": ["kind", "value"]})
}

fn schema() -> Value {
    json!({
        "$defs": {"Opts": {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}},
        "properties": {
            "limit": {"type": "integer", "minimum": 1},
            "flag": {"type": "boolean"},
            "text": {"type": "string", "default": null},
            "either": {"type": ["string", "integer", "null"]},
            "opts": {"anyOf": [{"$ref": "#/$defs/Opts"}, {"type": "null"}]},
            "list": {"type": "array", "items": {"$ref": "#/$defs/Opts"}},
            "counts": {"type": "object", "additionalProperties": {"type": "integer"}},
            "free": {"type": "object"},
            "mode": {"oneOf": [{"type": "string", "const": "a"}, {"enum": ["b", "c"]}]},
            "tagged": {"oneOf": [variant("n", "integer"), variant("s", "string")]},
        },
    })
}

#[test]
fn slips_are_repaired() {
    for (given, repaired) in [
        (json!(null), json!({})),
        (
            json!({"limit": "3", "flag": "true"}),
            json!({"limit": 3, "flag": true}),
        ),
        (json!({"limit": 3.0}), json!({"limit": 3})),
        (json!({"limit": null, "mode": null}), json!({})),
        (json!({"opts": "{\"a\":\"1\"}"}), json!({"opts": {"a": 1}})),
        (
            json!({"list": "[{\"a\":\"1\"}]"}),
            json!({"list": [{"a": 1}]}),
        ),
        (json!({"counts": {"x": "2"}}), json!({"counts": {"x": 2}})),
        (
            json!({"tagged": {"kind": "n", "value": "1"}}),
            json!({"tagged": {"kind": "n", "value": 1}}),
        ),
    ] {
        assert_eq!(check(&schema(), given), Ok(repaired));
    }
}

#[test]
fn what_fits_is_never_reinterpreted() {
    for given in [
        json!({"text": "{\"a\":1}", "either": "3"}),
        json!({"either": null, "free": {"a": "1", "b": null}}),
        json!({"tagged": {"kind": "s", "value": "1"}}),
    ] {
        assert_eq!(check(&schema(), given.clone()), Ok(given));
    }
}

#[test]
fn defaults_fill_absent_and_null_properties() {
    let offset = json!({"properties": {"offset": {"type": ["integer", "null"], "default": 1}}});
    for (given, expected) in [
        (json!({}), 1),
        (json!({"offset": null}), 1),
        (json!({"offset": 2}), 2),
    ] {
        let nested = check(
            &json!({"properties": {"page": offset}}),
            json!({"page": given}),
        );
        assert_eq!(nested, Ok(json!({"page": {"offset": expected}})));
        assert_eq!(check(&offset, given), Ok(json!({"offset": expected})));
    }
}

#[test]
fn defaults_cannot_balloon() {
    let item = json!({"properties": {"a": {"default": "x".repeat(100_000)}}});
    let schema = json!({"properties": {"list": {"items": item}}});
    let result = check(&schema, json!({"list": vec![json!({}); 200]}));
    assert!(result.is_err_and(|message| message.contains("16 MiB")));
}

#[test]
fn messages_name_the_field_and_what_was_expected() {
    for (given, message) in [
        (json!([]), "expected object, got an array"),
        (
            json!({"limit": "many"}),
            r#"`limit`: expected integer, got "many""#,
        ),
        (
            json!({"limit": "1.5"}),
            r#"`limit`: expected integer, got "1.5""#,
        ),
        (
            json!({"limit": 0}),
            "`limit`: 0 is less than the minimum of 1",
        ),
        (
            json!({"limt": 1}),
            "unknown argument `limt`: did you mean `limit`?",
        ),
        (
            json!({"opts": {"A": 1}}),
            "unknown argument `opts.A`: did you mean `a`?; `opts.a` is required",
        ),
        (json!({"opts": 1}), "`opts`: expected object or null, got 1"),
        (
            json!({"list": [{"a": null}]}),
            "`list[0].a`: expected integer, got null",
        ),
        (
            json!({"mode": 1}),
            r#"`mode`: expected "a" or "b" or "c", got 1"#,
        ),
        (
            json!({"tagged": {"kind": "s", "value": 1}}),
            "`tagged.value`: expected string, got 1",
        ),
    ] {
        assert_eq!(check(&schema(), given), Err(message.into()));
    }
}

#[test]
fn unknown_arguments_pass_only_where_the_schema_is_open() {
    let (a, x) = (json!({"a": {}}), json!({"properties": {"x": {}}}));
    for (schema, passes) in [
        (json!({}), true),
        (json!({"properties": a, "additionalProperties": true}), true),
        (
            json!({"properties": a, "patternProperties": {"^x": {}}}),
            true,
        ),
        (json!({"properties": a, "anyOf": [x, {}]}), true),
        (json!({"properties": a}), false),
        (
            json!({"properties": a, "additionalProperties": false}),
            false,
        ),
        (json!({"additionalProperties": false}), false),
    ] {
        let result = check(&schema, json!({"x": 1}));
        assert_eq!(result.is_ok(), passes, "{schema}");
        assert!(
            !result.is_err_and(|message| message.contains(';')),
            "{schema}"
        );
    }
}

#[test]
fn a_union_at_the_root_still_binds() {
    let schema = json!({"oneOf": [variant("n", "integer"), variant("s", "string")]});
    let repaired = check(&schema, json!({"kind": "n", "value": "1"}));
    assert_eq!(repaired, Ok(json!({"kind": "n", "value": 1})));
    assert_eq!(
        check(&schema, json!({"kind": "n"})),
        Err("`value` is required".into())
    );
}

#[test]
fn messages_stay_short() {
    let huge = "é\n".repeat(100_000);
    for given in [
        json!({"limit": huge}),
        json!({&huge: 1}),
        json!({"list": vec![0; 1000]}),
    ] {
        let message = check(&schema(), given).unwrap_err();
        assert!(message.len() < 400 && !message.contains('\n'), "{message}");
    }
}

#[test]
fn output_is_checked_but_not_repaired() {
    let schema = portable_output(&json!({"items": {"type": "integer"}})).unwrap();
    let checker = Checker::unbounded(&schema).unwrap();
    checker.output(&json!([1])).unwrap();
    assert_eq!(
        checker.output(&json!(["1"])).unwrap_err().to_string(),
        r#"`[0]`: expected integer, got "1""#
    );
}

#[test]
fn invalid_and_backtracking_schemas_do_not_compile() {
    for (schema, reason) in [
        (json!({"pattern": "(a)\\1(?=b)"}), "lookaround"),
        (json!({"type": "int"}), "#/type"),
    ] {
        let error = Checker::unbounded(&portable_output(&schema).unwrap())
            .err()
            .unwrap();
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[test]
fn a_bounded_checker_declines_only_what_could_be_slow() {
    let verdict = |schema: Value, mut arguments: Value| {
        let checker = Checker::bounded(&portable_input(&schema).unwrap()).unwrap();
        match checker.arguments(&mut arguments) {
            Ok(()) => Some(true),
            Err(CheckError::Mismatch(_)) => Some(false),
            Err(CheckError::TooSlow) => None,
        }
    };
    assert_eq!(
        verdict(schema(), json!({"text": "x".repeat(1 << 20)})),
        Some(true)
    );
    assert_eq!(verdict(schema(), json!({"limit": 0})), Some(false));

    let of = |property: Value| json!({"properties": {"a": property}});
    let wide = || of(json!({"items": {"anyOf": vec![json!({"minimum": 1}); 1000]}}));
    assert_eq!(verdict(wide(), json!({"a": vec![1; 100]})), Some(true));
    let filled = json!({"items": {"properties": {"b": {"default": vec![1; 5000], "enum": [vec![1; 5000]]}}}});
    for (schema, value) in [
        (wide(), json!(vec![1; 10_000])),
        (wide(), json!(vec![0; 100])),
        (wide(), json!(json!(vec![1; 10_000]).to_string())),
        (of(filled), json!([{}])),
        (
            of(json!({"pattern": "a[ab]{999}c"})),
            json!("a".repeat(100_000)),
        ),
        (of(json!({"pattern": "(a{999}){999}"})), json!("")),
        (of(json!({"unevaluatedProperties": false})), json!({})),
    ] {
        assert_eq!(
            verdict(schema.clone(), json!({"a": value})),
            None,
            "{:.200}",
            schema.to_string()
        );
    }
}
