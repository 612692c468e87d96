//! What the macros make of a function: its manifest entry and its calls.

use std::{fmt, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolpen_sdk::{Context, Failure, Image, Json, Reply, Result, tool};

#[derive(Deserialize, Serialize, JsonSchema)]
struct Point {
    x: i32,
    label: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Style {
    Line,
    Dots,
}

/// Draws points.
/// In order.
#[tool]
fn plot(
    /** The title. */
    #[arg(default = "untitled")]
    title: &str,
    points: Vec<Point>,
    r#type: Option<Style>,
    /// Pixels.
    #[arg(default = 2, min = 1, max = 9)]
    width: u32,
) -> Json<Point> {
    let x = points.iter().map(|point| point.x).sum();
    let dots = matches!(r#type, Some(Style::Dots));
    Json(Point {
        x,
        label: Some(format!("{title} {width} {dots}")),
    })
}

#[tool(
    name = "send",
    capabilities("net:{url}", "model"),
    approval(reason = "It posts.", when(method = ["POST", "PUT"])),
    strict,
    defer_loading = false,
    grammar(syntax = "lark", definition = "start: /.+/")
)]
fn request(url: String, method: String) -> impl toolpen_sdk::IntoReply {
    format!("{method} {url}")
}

mod nested {
    /// Shares its name with a variable in the expansion.
    #[toolpen_sdk::tool(approval = "Always.")]
    pub fn context(context: &toolpen_sdk::Context) -> toolpen_sdk::Result<String> {
        Ok(context.settings::<super::Point>()?.x.to_string())
    }
}

toolpen_sdk::plugin!(plot, request, nested::context);

fn manifest() -> Value {
    serde_json::from_str(&PLUGIN.describe()).unwrap()
}

fn call(tool: &str, arguments: &str) -> Result<Reply> {
    PLUGIN.call(tool, arguments, &Context::default())
}

#[test]
fn the_input_schema_comes_from_types_and_comments() {
    let tool = &manifest()["tools"][0];
    assert_eq!(tool["description"], "Draws points.\nIn order.");
    let expected = json!({
        "type": "object",
        "properties": {
            "title": { "type": "string", "description": "The title.", "default": "untitled" },
            "points": { "type": "array", "items": { "$ref": "#/$defs/Point" } },
            "type": { "$ref": "#/$defs/Style" },
            "width": {
                "type": "integer", "description": "Pixels.", "default": 2, "minimum": 1, "maximum": 9
            },
        },
        "required": ["points"],
        "additionalProperties": false,
        "$defs": {
            "Point": {
                "type": "object",
                "properties": { "x": { "type": "integer" }, "label": { "type": "string" } },
                "required": ["x"],
            },
            "Style": { "type": "string", "enum": ["line", "dots"] },
        },
    });
    assert_eq!(tool["input_schema"], expected);
    let order: Vec<_> = tool["input_schema"]["properties"]
        .as_object()
        .unwrap()
        .keys()
        .collect();
    assert_eq!(order, ["title", "points", "type", "width"]);
}

#[test]
fn the_output_schema_admits_the_nulls_that_are_written() {
    let label = &manifest()["tools"][0]["output_schema"]["properties"]["label"];
    assert_eq!(label["type"], json!(["string", "null"]));
}

#[test]
fn options_reach_the_manifest() {
    let mut manifest = manifest();
    assert_eq!(manifest["format"], 1);
    assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(
        manifest["tools"][2]["approval"],
        json!({ "reason": "Always." })
    );
    manifest["tools"][1]
        .as_object_mut()
        .unwrap()
        .remove("input_schema");
    let expected = json!({
        "name": "send",
        "description": "",
        "capabilities": ["net:{url}", "model"],
        "approval": { "reason": "It posts.", "when": { "method": ["POST", "PUT"] } },
        "strict": true,
        "defer_loading": false,
        "grammar": { "syntax": "lark", "definition": "start: /.+/" },
    });
    assert_eq!(manifest["tools"][1], expected);
}

#[test]
fn a_call_applies_defaults() {
    let reply = call("plot", r#"{"points":[{"x":1},{"x":2}],"type":"dots"}"#).unwrap();
    assert_eq!(reply.parts[0].media_type, "application/json");
    assert_eq!(reply.parts[0].data, br#"{"x":3,"label":"untitled 2 true"}"#);
}

#[test]
fn bad_calls_fail_in_band() {
    assert_eq!(call("request", "{}").unwrap_err().code, "unknown_tool");
    let failure = call("send", r#"{"url":"u"}"#).unwrap_err();
    assert_eq!(failure.code, "invalid_arguments");
    assert!(failure.message.contains("`method`"));
}

#[test]
fn settings_are_typed() {
    assert_eq!(call("context", "{}").unwrap_err().code, "invalid_settings");
    let context = Context::default().with_settings(r#"{"x":7}"#).unwrap();
    assert_eq!(
        PLUGIN.call("context", "{}", &context),
        Ok(Reply::new().text("7"))
    );
}

#[test]
fn a_failure_takes_its_code_and_message_from_the_causes() {
    #[derive(Debug)]
    struct Loading(io::Error);
    impl fmt::Display for Loading {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("loading")
        }
    }
    impl std::error::Error for Loading {
        fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
            Some(&self.0)
        }
    }

    let error = Loading(io::Error::new(io::ErrorKind::NotFound, "gone"));
    assert_eq!(
        Failure::from(error),
        Failure::new("not_found", "loading: gone")
    );
    assert_eq!(Failure::from("no"), Failure::new("failed", "no"));
}

#[test]
fn a_reply_keeps_its_parts_in_order_and_its_meta_an_object() {
    let reply = Reply::new()
        .text("a")
        .image(Image::png([1]))
        .meta(&json!({ "k": 1 }))
        .unwrap();
    let types: Vec<_> = reply.parts.iter().map(|part| &part.media_type).collect();
    assert_eq!(types, ["text/plain", "image/png"]);
    assert_eq!(reply.meta, r#"{"k":1}"#);
    assert!(Reply::new().meta(&[1]).is_err());
}
