//! Arguments as models really write them, and replies as tools declare them.

use serde_json::{Value, json};

use crate::support::{ECHO, PROBE, Pen, Run, text};

/// The arguments as the tool received them.
fn received(arguments: Value) -> Value {
    serde_json::from_str(&Pen::with(PROBE).call("probe_shapes", arguments, &[]).ok()).unwrap()
}

#[test]
fn values_sent_as_strings_are_taken_as_the_schema_wants() {
    let got = received(json!({"limit": "3", "opts": "{\"a\":1}", "tags": "[\"x\"]"}));
    assert_eq!(
        got,
        json!({"limit": 3, "opts": {"a": 1}, "tags": ["x"], "mode": "fast", "offset": null})
    );
}

#[test]
fn a_value_that_fits_is_never_reinterpreted() {
    let got = received(json!({"opts": {"a": 1, "label": "{\"a\":2}"}, "tags": ["3", "null"]}));
    assert_eq!(got["opts"]["label"], "{\"a\":2}");
    assert_eq!(got["tags"], json!(["3", "null"]));
}

#[test]
fn null_for_an_optional_argument_gives_its_default() {
    let got = received(json!({"offset": null, "limit": null, "mode": null, "tags": null}));
    assert_eq!(
        got,
        json!({"limit": 10, "opts": null, "tags": [], "mode": "fast", "offset": null})
    );
}

#[test]
fn no_arguments_are_an_empty_object() {
    let pen = Pen::with(PROBE);
    let reply = pen
        .serve(&[])
        .request("tools/call", json!({"name": "probe_shapes"}));
    assert_eq!(reply["result"]["structuredContent"]["limit"], 10, "{reply}");
    assert_eq!(pen.run(&["call", "probe_counter"]).ok(), "1\n");
}

#[test]
fn the_shell_gives_pairs_json_or_stdin() {
    let pen = Pen::with(PROBE);
    let from_pairs = pen
        .run(&["call", "probe_shapes", "limit=3", "tags=[\"é=\"]"])
        .ok();
    assert_eq!(
        serde_json::from_str::<Value>(&from_pairs).unwrap()["tags"],
        json!(["é="])
    );
    assert_eq!(
        pen.run(&["call", "probe_shapes", r#"{"limit":3,"tags":["é="]}"#])
            .ok(),
        from_pairs
    );
    let saved_on_windows = "\u{feff}{\r\n\"limit\": 3,\r\n\"tags\": [\"é=\"]\r\n}\r\n";
    assert_eq!(
        Run::of(
            &mut pen.command(&["call", "probe_shapes", "-"]),
            saved_on_windows.as_bytes()
        )
        .ok(),
        from_pairs
    );
    pen.run(&["call", "probe_shapes", "{limit"])
        .fails(2, "not valid JSON");
}

#[test]
fn wrong_arguments_name_the_field_and_what_was_expected() {
    let pen = Pen::with(PROBE);
    for (arguments, words) in [
        (json!({"limt": 3}), ["`limt`", "did you mean `limit`?"]),
        (json!({"limit": "many"}), ["`limit`", "integer"]),
        (json!({"limit": 101}), ["`limit`", "100"]),
        (json!({"mode": "quick"}), ["`mode`", "slow"]),
        (json!({"opts": {}}), ["`opts.a`", "required"]),
    ] {
        let complaint = pen.call("probe_shapes", arguments, &[]).fails(2, words[0]);
        assert!(complaint.contains(words[1]), "{complaint}");
    }
}

#[test]
fn wrong_arguments_are_a_result_and_an_unknown_tool_is_an_error() {
    let pen = Pen::with(ECHO);
    let mut client = pen.serve(&[]);
    let result = client.call("echo", json!({}));
    assert!(
        result["isError"] == true && text(&result).contains("`text` is required"),
        "{result}"
    );
    assert_eq!(
        client.request("tools/call", json!({"name": "absent"}))["error"]["code"],
        -32602
    );
    pen.run(&["call", "absent"]).fails(2, "absent");
}

#[test]
fn nested_types_are_listed_inline() {
    let tools = Pen::with(PROBE).serve(&[]).tools();
    let shapes = tools
        .iter()
        .find(|tool| tool["name"] == "probe_shapes")
        .unwrap();
    assert_eq!(
        shapes["inputSchema"]["properties"]["opts"]["properties"]["a"]["type"], "integer",
        "{shapes}"
    );
    assert!(!shapes.to_string().contains("$ref"), "{shapes}");
}

#[test]
fn structured_output_is_also_text_and_is_held_to_its_schema() {
    let pen = Pen::with(PROBE);
    let result = pen.serve(&[]).call("probe_count", json!({"text": "été"}));
    assert_eq!(result["structuredContent"], json!({"count": 3}));
    assert_eq!(
        serde_json::from_str::<Value>(&text(&result)).unwrap(),
        json!({"count": 3})
    );
    pen.run(&["call", "probe_bad_output"])
        .fails(1, "does not match its output schema");
}

#[test]
fn images_and_failures_keep_their_shape() {
    let pen = Pen::with(PROBE);
    let image = &pen.serve(&[]).call("probe_image", json!({}))["content"][0];
    assert_eq!(
        (&image["type"], &image["mimeType"]),
        (&json!("image"), &json!("image/png"))
    );
    assert!(image["data"].as_str().unwrap().starts_with("iVBORw0KGgo"));
    pen.run(&["call", "probe_fail", "message=out of cheese"])
        .fails(1, "out of cheese");
}
