//! Components with plain typed exports.

use std::fs;

use serde_json::{Value, json};

use crate::support::Pen;

const TYPED: &str = "tests/fixtures/typed.wasm";

fn tools(pen: &Pen) -> Vec<Value> {
    let all: Vec<Value> =
        serde_json::from_str(&pen.run(&["list", "--format", "json"]).ok()).unwrap();
    all.into_iter()
        .filter(|tool| tool["name"].as_str().unwrap().starts_with("typed_"))
        .collect()
}

fn tool(pen: &Pen, name: &str) -> Value {
    tools(pen)
        .into_iter()
        .find(|tool| tool["name"] == name)
        .unwrap()
}

fn returned(pen: &Pen, tool: &str, arguments: Value) -> Value {
    serde_json::from_str(&pen.call(tool, arguments, &[]).ok()).unwrap()
}

fn sidecar(pen: &Pen, toml: &str) {
    fs::write(pen.home.join("plugins/typed.toml"), toml).unwrap();
}

fn everything() -> Value {
    json!({
        "yes": true,
        "small": [255, -128, 65535, -32768, u32::MAX, i32::MIN],
        "largest": u64::MAX,
        "least": i64::MIN,
        "single": 0.1,
        "letter": "🦀",
        "pair": ["7", 7],
        "colour": "light-blue",
        "style": ["bold", "italic"],
        "shapes": ["point", { "circle": 1.5 }],
        "note": null,
        "gaps": [1, null],
        "outcomes": [{ "ok": 1 }, { "err": "é" }],
    })
}

#[test]
fn each_mappable_export_is_a_tool_and_the_others_are_named() {
    let pen = Pen::with(TYPED);
    let mut names: Vec<_> = tools(&pen)
        .iter()
        .map(|tool| tool["name"].as_str().unwrap()[6..].to_owned())
        .collect();
    names.sort();
    assert_eq!(
        names.join(" "),
        "divide greet lines_count load mirror next radius save steps words_count"
    );
    pen.run(&["list"])
        .fails(0, "its export `open` is no tool, because it has a resource");

    let text = json!({ "text": "a b\nc" });
    assert_eq!(returned(&pen, "typed_words_count", text.clone()), 3);
    assert_eq!(returned(&pen, "typed_lines_count", text), 2);
}

#[test]
fn schemas_follow_the_types() {
    let schema =
        tool(&Pen::with(TYPED), "typed_mirror")["inputSchema"]["properties"]["value"].take();
    assert_eq!(schema["properties"]["largest"]["maximum"], u64::MAX);
    assert_eq!(
        schema["properties"]["colour"]["enum"],
        json!(["red", "light-blue"])
    );
    let required = schema["required"].as_array().unwrap();
    assert!(required.contains(&json!("yes")) && !required.contains(&json!("note")));
}

#[test]
fn every_type_goes_there_and_back() {
    let pen = Pen::with(TYPED);
    assert_eq!(
        returned(&pen, "typed_mirror", json!({ "value": everything() })),
        everything()
    );
    assert_eq!(
        returned(&pen, "typed_next", json!({ "number": u64::MAX - 1 })),
        u64::MAX
    );
    assert_eq!(
        returned(&pen, "typed_next", json!({ "number": "9007199254740992" })),
        9007199254740993_u64
    );
    assert_eq!(returned(&pen, "typed_next", json!({ "number": 3.0 })), 4);
    assert_eq!(
        returned(&pen, "typed_divide", json!({ "a": 1, "b": 0 })),
        "inf"
    );
    assert_eq!(
        pen.call("typed_greet", json!({}), &[]).ok().trim_end(),
        "Hello, \"you\""
    );
    assert_eq!(
        pen.call("typed_greet", json!({ "first-name": "Zoë" }), &[])
            .ok()
            .trim_end(),
        "Hello, \"Zoë\""
    );
}

#[test]
fn a_long_list_comes_back_if_its_json_fits() {
    let mut value = everything();
    value["gaps"] = vec![1; 250_000].into();
    assert!(returned(&Pen::with(TYPED), "typed_mirror", json!({ "value": value })) == value);
}

#[test]
fn values_outside_a_type_are_invalid_arguments() {
    let pen = Pen::with(TYPED);
    let wrong = json!({
        "largest": -1, "least": u64::MAX, "letter": "ab", "pair": ["a"], "small": [256, 0, 0, 0, 0, 0],
        "colour": "green", "style": ["wide"], "shapes": ["circle"],
    });
    for (field, bad) in wrong.as_object().unwrap() {
        let mut value = everything();
        value[field] = bad.clone();
        pen.call("typed_mirror", json!({ "value": value }), &[])
            .fails(2, field);
    }
}

#[test]
fn err_is_a_tool_error() {
    let pen = Pen::with(TYPED);
    assert_eq!(
        returned(&pen, "typed_radius", json!({ "shape": { "circle": 2.5 } })),
        2.5
    );
    pen.call("typed_radius", json!({ "shape": { "circle": -2.5 } }), &[])
        .fails(1, r#"{"circle":-2.5}"#);
    pen.call(
        "typed_load",
        json!({ "path": "missing" }),
        &["--allow", "read:."],
    )
    .fails(1, "not found");
}

#[test]
fn doc_comments_are_descriptions() {
    let pen = Pen::new();
    let path = pen.install(TYPED, "typed.wasm");
    let docs = json!({
        "worlds": { "typed": { "func_exports": { "next": { "docs": "Adds one." } } } },
        "interfaces": { "words": { "funcs": { "count": "Counts words." } } },
    });
    let section = format!("\x0cpackage-docs\x01{docs}");
    let header = [0, section.len() as u8 | 0x80, (section.len() >> 7) as u8];
    fs::write(
        &path,
        [&fs::read(&path).unwrap(), &header[..], section.as_bytes()].concat(),
    )
    .unwrap();
    assert_eq!(tool(&pen, "typed_next")["description"], "Adds one.");
    assert_eq!(
        tool(&pen, "typed_words_count")["description"],
        "Counts words."
    );
    assert_eq!(
        tool(&pen, "typed_lines_count")["description"],
        "Calls the function `count`."
    );
}

#[test]
fn files_are_reached_only_when_allowed() {
    let pen = Pen::with(TYPED);
    pen.write("a.txt", "alpha");
    let (read, write) = (
        json!({ "path": "a.txt" }),
        json!({ "path": "a.txt", "text": "beta" }),
    );
    let refused = pen.call("typed_load", read.clone(), &["--yes"]);
    assert!(
        refused.code != Some(0) && refused.stderr.contains("refused read:a.txt"),
        "{refused:?}"
    );
    pen.call("typed_save", write, &["--allow", "write:.", "--yes"])
        .ok();
    assert_eq!(
        pen.call("typed_load", read, &["--allow", "read:."])
            .ok()
            .trim_end(),
        "beta"
    );
}

#[test]
fn a_toml_file_describes_and_requests() {
    let pen = Pen::with(TYPED);
    sidecar(
        &pen,
        "\u{feff}[tools.load]\r\ndescription = 'Reads a file.'\r\ncapabilities = ['read:{path}']",
    );
    assert_eq!(tool(&pen, "typed_load")["description"], "Reads a file.");

    let outside = pen.root.join("outside.txt");
    fs::write(&outside, "far").unwrap();
    pen.call("typed_load", json!({ "path": outside }), &[])
        .fails(3, "outside.txt");
    assert_eq!(
        pen.call("typed_load", json!({ "path": outside }), &["--yes"])
            .ok()
            .trim_end(),
        "far"
    );
}

#[test]
fn grants_do_not_outlive_a_change_to_the_toml_file() {
    let pen = Pen::with(TYPED);
    pen.write("a.txt", "alpha");
    sidecar(&pen, "description = 'One.'");
    pen.run(&["grant", "typed", "read:."]).ok();
    pen.call("typed_load", json!({ "path": "a.txt" }), &[]).ok();
    sidecar(&pen, "description = 'Another.'");
    pen.call("typed_load", json!({ "path": "a.txt" }), &["--yes"])
        .fails(3, "changed");
}

#[test]
fn a_wrong_toml_file_is_explained() {
    let pen = Pen::with(TYPED);
    for (toml, words) in [
        ("\ndescripton = 'x'", "line 2"),
        ("[tools.laod]", "there is no tool `laod`"),
        ("capabilities = ['fly:high']", "fly"),
        ("[tools.next]\ncapabilities = ['read:{path}']", "path"),
    ] {
        sidecar(&pen, toml);
        assert!(
            pen.run(&["list"])
                .fails(0, "the .toml file beside it is wrong")
                .contains(words),
            "{toml}"
        );
    }
}

#[test]
fn an_unknown_import_is_named() {
    let pen = Pen::new();
    let path = pen.install(TYPED, "typed.wasm");
    let (mut wasm, known) = (fs::read(&path).unwrap(), b"wasi:cli/exit@");
    let at = wasm
        .windows(known.len())
        .position(|bytes| bytes == known)
        .unwrap();
    wasm[at..at + 4].copy_from_slice(b"acme");
    fs::write(path, wasm).unwrap();
    pen.run(&["list"]).fails(0, "it imports `acme:cli/exit@");
}
