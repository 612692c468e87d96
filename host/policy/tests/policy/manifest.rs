use serde_json::{Value, json};
use toolpen_policy::{Approval, Manifest, ManifestError, distinct_name, listed_name};

fn tool(name: &str) -> Value {
    json!({"name": name, "description": "d", "input_schema": {"properties": {"path": {}}}})
}

fn with(mut object: Value, key: &str, value: Value) -> Value {
    object[key] = value;
    object
}

fn manifest(tools: &[Value]) -> Value {
    json!({"format": 1, "version": "1.0", "tools": tools})
}

fn parse(json: &Value) -> Result<Manifest, ManifestError> {
    Manifest::parse(json.to_string().as_bytes())
}

#[test]
fn round_trips_and_ignores_what_it_does_not_know() {
    let json = manifest(&[with(
        tool("t"),
        "capabilities",
        json!(["read:{path}", "net:*"]),
    )]);
    let grown = format!("\u{feff}{}", with(json.clone(), "later", json!(1)));
    let parsed = Manifest::parse(grown.as_bytes()).unwrap();
    assert_eq!(serde_json::to_value(parsed).unwrap(), json);
}

#[test]
fn bad_manifests_say_why() {
    let one = |key, value| manifest(&[with(tool("t"), key, value)]);
    for (json, reason) in [
        (json!({"format": 2, "tools": 0}), "upgrade Toolpen"),
        (json!({"format": 1}), "missing field"),
        (manifest(&[tool("t"), tool("t")]), "twice"),
        (manifest(&[tool("")]), "empty name"),
        (manifest(&vec![tool("t"); 1001]), "over 1000 tools"),
        (one("description", json!("x".repeat(4 << 20))), "4 MiB"),
        (one("capabilities", json!(vec!["model"; 257])), "over 256"),
        (one("capabilities", json!(["fs:."])), "read:PATH"),
        (
            one("capabilities", json!(["net:{verb} {path}"])),
            "\"verb\"",
        ),
        (
            one("approval", json!({"reason": "r", "when": {"verb": [1]}})),
            "\"verb\"",
        ),
    ] {
        let message = parse(&json).unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn approval_follows_argument_values() {
    let approval = |json| serde_json::from_value::<Approval>(json).unwrap();
    assert!(approval(json!({"reason": "r"})).applies(&json!({})));
    let some = approval(json!({"reason": "r", "when": {"method": ["POST"], "level": [1]}}));
    for (arguments, applies) in [
        (json!({"method": "post"}), true),
        (json!({"method": ["GET", "POST"]}), true),
        (json!({"method": "GET", "level": 1.0}), true),
        (json!({"method": "GET"}), false),
        (json!({}), false),
    ] {
        assert_eq!(some.applies(&arguments), applies, "{arguments}");
    }
}

#[test]
fn differences_list_each_change() {
    let old = with(tool("a"), "approval", json!({"reason": "r"}));
    let old = parse(&manifest(&[
        with(old, "capabilities", json!(["model"])),
        tool("b"),
    ]))
    .unwrap();
    let a =
        json!({"name": "a", "description": "x\ny", "input_schema": {}, "capabilities": ["net:*"]});
    let c = with(tool("c"), "capabilities", json!(["read:."]));
    let new = parse(&with(manifest(&[a, c]), "version", json!("2.0"))).unwrap();
    assert!(old.differences(&old).is_empty());
    assert_eq!(
        old.differences(&new),
        [
            "version changed from 1.0 to 2.0",
            "tool `b` was removed",
            r#"tool `a` has a new description: "x\ny""#,
            "tool `a` now requests net:*",
            "tool `a` no longer requests model",
            "tool `a` no longer asks for approval",
            "tool `a` changed its input schema",
            r#"tool `c` was added: "d""#,
            "tool `c` requests read:.",
        ]
    );
}

#[test]
fn names_are_short_stable_and_distinct() {
    assert_eq!(listed_name("My Notes.v2", "count"), "my_notes_v2_count");
    assert_eq!(listed_name("word-count", "word_count"), "word_count");
    assert_eq!(distinct_name("a", "b"), "a_b_10f3abd2");
    assert_eq!(listed_name("笔记", "计数"), "tool_df0f7c24");
    assert_ne!(listed_name("notes", "读"), listed_name("notes", "写"));
    assert_ne!(distinct_name("a_b", "c"), distinct_name("a", "b_c"));
    let [first, second] = [70, 71].map(|length| listed_name("p", &"t".repeat(length)));
    assert_eq!(first.len(), 48);
    assert_ne!(first, second);
}
