//! Trying a tool from a form made from its schema.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Form;
use axum::extract::{Path, State};
use axum::response::Response;
use maud::{Markup, html};
use serde_json::Value;
use toolpen_runtime::{Call, Outcome, Part, Tool};

use super::page::{Failure, Section, badge, lines, link, page, text};
use super::{ACTOR, App};
use crate::wording::word;

/// Keeps a tool's arguments apart from the form's own fields, whatever they are called.
const PREFIX: &str = "argument.";

type Fields = BTreeMap<String, String>;

pub async fn show(State(app): State<App>, Path(name): Path<String>) -> Result<Response, Failure> {
    let tool = find(&app, &name).await?;
    Ok(page(
        &app,
        Section::Plugins,
        tool.name(),
        form(&app, &tool, &Fields::new()),
    ))
}

pub async fn run(
    State(app): State<App>,
    Path(name): Path<String>,
    Form(fields): Form<Fields>,
) -> Result<Response, Failure> {
    let tool = find(&app, &name).await?;
    let outcome = app
        .host
        .named_session(ACTOR)
        .call(Call::new(name, arguments(&tool, &fields)))
        .await?;
    Ok(page(
        &app,
        Section::Plugins,
        tool.name(),
        html! { (result(&outcome)) (form(&app, &tool, &fields)) },
    ))
}

async fn find(app: &App, name: &str) -> Result<Arc<Tool>, String> {
    let tool = app.host.listing().await.tool(name).cloned();
    tool.ok_or_else(|| format!("there is no tool `{name}`. The Plugins page lists them"))
}

/// Values stay strings: the schema says which are numbers, lists or objects. An empty optional field is left out.
fn arguments(tool: &Tool, fields: &Fields) -> Value {
    let given = fields
        .iter()
        .filter_map(|(name, value)| Some((name.strip_prefix(PREFIX)?, value)));
    let given = given.filter(|(name, value)| !value.is_empty() || is_required(tool, name));
    // Browsers send each line break as CRLF.
    given
        .map(|(name, value)| (name, value.replace("\r\n", "\n")))
        .collect()
}

fn form(app: &App, tool: &Tool, fields: &Fields) -> Markup {
    let (schema, plugin) = (tool.input_schema(), tool.plugin().name());
    html! {
        form.card.trial method="post" action=(link("/tools", tool.name())) {
            p.muted { "From " a href=(link("/plugins", plugin)) { (text(plugin)) } ". This is a real call." }
            (lines(&tool.manifest().description))
            (app.csrf())
            @for (name, property) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
                @let key = format!("{PREFIX}{name}");
                label.field {
                    span {
                        code { (text(name)) } " "
                        span.muted { (text(&kinds(property).join(" or "))) @if is_required(tool, name) { ", required" } }
                    }
                    (control(&key, property, fields.get(&key).map_or("", String::as_str)))
                    @if let Some(description) = property["description"].as_str() { span.muted { (text(description)) } }
                }
            }
            div { button.primary { "Run" } }
        }
    }
}

fn is_required(tool: &Tool, name: &str) -> bool {
    tool.input_schema()
        .get("required")
        .and_then(Value::as_array)
        .is_some_and(|all| all.iter().any(|it| it == name))
}

fn kinds(property: &Value) -> Vec<&str> {
    let kinds = property["type"]
        .as_array()
        .map_or(std::slice::from_ref(&property["type"]), Vec::as_slice);
    kinds
        .iter()
        .filter_map(Value::as_str)
        .filter(|&kind| kind != "null")
        .collect()
}

fn control(key: &str, property: &Value, value: &str) -> Markup {
    let kinds = kinds(property);
    let choices: Vec<_> = match property["enum"].as_array() {
        Some(choices) => choices
            .iter()
            .filter(|choice| !choice.is_null())
            .map(word)
            .collect(),
        None if kinds == ["boolean"] => vec!["true".into(), "false".into()],
        None => Vec::new(),
    };
    let hint = match (
        property.get("default").filter(|default| !default.is_null()),
        kinds.as_slice(),
    ) {
        (Some(default), _) => toolpen_runtime::visible(&word(default)).to_string(),
        (None, ["array"]) => "JSON: [ … ]".into(),
        (None, ["object"]) => "JSON: { … }".into(),
        _ => String::new(),
    };
    html! {
        @if !choices.is_empty() {
            select name=(key) {
                option value="" {}
                @for choice in &choices { option value=(choice) selected[choice == value] { (text(choice)) } }
            }
        } @else if matches!(kinds.as_slice(), ["integer" | "number"]) {
            input type="number" step="any" name=(key) value=(value) placeholder=(hint);
        } @else {
            // Browsers drop the first line break in a textarea.
            textarea name=(key) rows="1" spellcheck="false" placeholder=(hint) { "\n" (value) }
        }
    }
}

fn result(outcome: &Outcome) -> Markup {
    html! {
        section.card {
            div.row {
                (badge(Some(outcome.status), &word(&outcome.status)))
                a href=(link("/activity", &outcome.id)) { "What it did" }
                @if let Some(change) = &outcome.change { a href=(link("/changes", change)) { "Its diff" } }
            }
            @if let Some(question) = &outcome.question {
                p.notice {
                    "This call needs your approval. "
                    a href=(link("/questions", &question.id)) { "Answer its question" }
                    ", then run it again for its result."
                }
            } @else {
                (lines(&outcome.text()))
                @for part in &outcome.parts {
                    @if let Part::Media { media_type, data } = part { p.muted { (text(media_type)) ", " (data.len()) " bytes" } }
                }
                @if !outcome.console.is_empty() { details { summary { "What it printed" } (lines(&outcome.console)) } }
            }
        }
    }
}
