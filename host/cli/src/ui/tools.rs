//! Runs a tool from a form that is made from its schema.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::routing::get;
use axum::{Form, Router};
use maud::{Markup, html};
use serde_json::Value;
use toolpen_runtime::{Call, Outcome, Part, Tool, visible};

use super::error::PageError;
use super::page::{Page, Section};
use super::widgets::{item_path, lines, status_badge, text};
use super::{ACTOR, App};
use crate::wording::spell_value;

/// The prefix keeps a tool's arguments apart from the form's own fields, whatever their names.
const ARGUMENT_PREFIX: &str = "argument.";

type Fields = BTreeMap<String, String>;

pub fn routes() -> Router<App> {
    Router::new().route("/tools/{name}", get(show).post(run))
}

async fn show(State(app): State<App>, Path(name): Path<String>) -> Result<Page, PageError> {
    let tool = find_tool(&app, &name).await?;
    let body = form(&app, &tool, &Fields::new());
    Ok(Page::new(Section::Plugins, tool.name(), body))
}

async fn run(
    State(app): State<App>,
    Path(name): Path<String>,
    Form(fields): Form<Fields>,
) -> Result<Page, PageError> {
    let tool = find_tool(&app, &name).await?;
    let call = Call::new(name, arguments(&tool, &fields));
    let outcome = app.host.named_session(ACTOR).call(call).await?;

    let body = html! { (outcome_card(&outcome)) (form(&app, &tool, &fields)) };
    Ok(Page::new(Section::Plugins, tool.name(), body))
}

async fn find_tool(app: &App, name: &str) -> Result<Arc<Tool>, PageError> {
    let tool = app.host.listing().await.tool(name).cloned();
    tool.ok_or_else(|| PageError::NoTool(name.to_owned()))
}

/// The arguments in a submitted form, without the optional ones that were left empty.
///
/// Values stay strings, because the host converts each to the type that the schema gives.
fn arguments(tool: &Tool, fields: &Fields) -> Value {
    fields
        .iter()
        .filter_map(|(key, value)| Some((key.strip_prefix(ARGUMENT_PREFIX)?, value)))
        .filter(|(name, value)| !value.is_empty() || is_required(tool, name))
        // Browsers send each line break as CRLF.
        .map(|(name, value)| (name, value.replace("\r\n", "\n")))
        .collect()
}

fn is_required(tool: &Tool, name: &str) -> bool {
    tool.input_schema()
        .get("required")
        .and_then(Value::as_array)
        .is_some_and(|names| names.iter().any(|required| required == name))
}

fn form(app: &App, tool: &Tool, fields: &Fields) -> Markup {
    let plugin = tool.plugin().name();
    let properties = tool.input_schema().get("properties");
    let properties = properties.and_then(Value::as_object).into_iter().flatten();

    html! {
        form.card.tool-form method="post" action=(item_path("/tools", tool.name())) {
            p.muted {
                "From " a href=(item_path("/plugins", plugin)) { (text(plugin)) }
                ". This is a real call."
            }
            (lines(&tool.manifest().description))
            (app.csrf_input())
            @for (name, property) in properties { (field(tool, name, property, fields)) }
            div { button.primary { "Run" } }
        }
    }
}

fn field(tool: &Tool, name: &str, property: &Value, fields: &Fields) -> Markup {
    let key = format!("{ARGUMENT_PREFIX}{name}");
    let value = fields.get(&key).map_or("", String::as_str);

    html! {
        label.field {
            span {
                code { (text(name)) } " "
                span.muted {
                    (text(&types(property).join(" or ")))
                    @if is_required(tool, name) { ", required" }
                }
            }
            (input(&key, property, value))
            @if let Some(description) = property["description"].as_str() {
                span.muted { (text(description)) }
            }
        }
    }
}

/// The JSON types that a property's schema allows, other than `null`.
fn types(property: &Value) -> Vec<&str> {
    let types = match &property["type"] {
        Value::Array(types) => types.as_slice(),
        single => std::slice::from_ref(single),
    };
    let names = types.iter().filter_map(Value::as_str);
    names.filter(|&name| name != "null").collect()
}

fn input(key: &str, property: &Value, value: &str) -> Markup {
    let types = types(property);
    let choices: Vec<_> = match property["enum"].as_array() {
        Some(choices) => choices
            .iter()
            .filter(|choice| !choice.is_null())
            .map(spell_value)
            .collect(),
        None if types == ["boolean"] => vec!["true".into(), "false".into()],
        None => Vec::new(),
    };

    let placeholder = match (&property["default"], types.as_slice()) {
        (Value::Null, ["array"]) => "JSON: [ … ]".into(),
        (Value::Null, ["object"]) => "JSON: { … }".into(),
        (Value::Null, _) => String::new(),
        (default, _) => visible(&spell_value(default)).into_owned(),
    };

    html! {
        @if !choices.is_empty() {
            select name=(key) {
                option value="" {}
                @for choice in &choices {
                    option value=(choice) selected[choice == value] { (text(choice)) }
                }
            }
        } @else if matches!(types.as_slice(), ["integer" | "number"]) {
            input type="number" step="any" name=(key) value=(value) placeholder=(placeholder);
        } @else {
            // Browsers drop the first line break in a textarea.
            textarea name=(key) rows="1" spellcheck="false" placeholder=(placeholder) {
                "\n" (value)
            }
        }
    }
}

fn outcome_card(outcome: &Outcome) -> Markup {
    html! {
        section.card {
            div.row {
                (status_badge(Some(outcome.status), &spell_value(&outcome.status)))
                a href=(item_path("/activity", &outcome.id)) { "What it did" }
                @if let Some(change) = &outcome.change {
                    a href=(item_path("/changes", change)) { "Its diff" }
                }
            }
            @if let Some(question) = &outcome.question {
                p.notice {
                    "This call needs your approval. "
                    a href=(item_path("/questions", &question.id)) { "Answer its question" }
                    ", then run it again for its result."
                }
            } @else {
                (lines(&outcome.text()))
                @for part in &outcome.parts {
                    @if let Part::Media { media_type, data } = part {
                        p.muted { (text(media_type)) ", " (data.len()) " bytes" }
                    }
                }
                @if !outcome.console.is_empty() {
                    details { summary { "What it printed" } (lines(&outcome.console)) }
                }
            }
        }
    }
}
