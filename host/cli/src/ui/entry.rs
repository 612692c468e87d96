//! One entry of the audit log, in full.

use axum::extract::{Path, State};
use axum::response::Response;
use maud::{Markup, html};
use toolpen_runtime::{AuditEntry, LogFilter};

use super::App;
use super::changes::committed;
use super::page::{Failure, Section, badge, empty, link, page, text};
use crate::entries::row;
use crate::wording::word;

pub async fn show(State(app): State<App>, Path(id): Path<String>) -> Result<Response, Failure> {
    app.blocking(move |app| {
        let clues = LogFilter {
            texts: vec![id.clone()],
            ..LogFilter::default()
        };
        let entry = app
            .host
            .search_log(&clues, 1, |entry| entry.id == id)?
            .pop();
        let entry = entry
            .ok_or_else(|| format!("the audit log has no entry `{id}`. The oldest are dropped"))?;
        let change = match &entry.change {
            // The log outlives the undo history.
            Some(id) => committed(app, id, 1).unwrap_or_else(|_| {
                empty(
                    "Its change is not in the history",
                    "It was never committed, or is too old to be kept.",
                )
            }),
            None => html! {},
        };
        let title = if entry.tool.is_empty() {
            word(&entry.event).replace('_', " ")
        } else {
            entry.tool.clone()
        };
        Ok(page(
            app,
            Section::Activity,
            &title,
            html! { (facts(&entry)) (change) },
        ))
    })
    .await
}

fn facts(entry: &AuditEntry) -> Markup {
    let [time, id, _, outcome, took, _] = row(entry);
    let decision = entry.decision.as_ref().map(word).unwrap_or_default();
    let read = entry.read_count.map_or("Read".into(), |count| {
        format!("Read ({} of {count})", entry.read.len())
    });
    let workspace = entry.workspace.clone().unwrap_or_default();
    let values = [
        ("Time", &time),
        ("Took", &took),
        (
            "More paths under",
            &entry.more_under.clone().unwrap_or_default(),
        ),
        ("Decision", &decision),
        ("Decided by", &entry.by.join(", ")),
        ("Workspace", &workspace),
        ("Caller", &entry.caller),
        ("SHA-256", &entry.digest),
        ("Id", &id),
    ];
    let lists = [
        ("Refused", &entry.refused),
        ("Capabilities", &entry.capabilities),
        (&read, &entry.read),
        ("Wrote", &entry.written),
        ("Requests", &entry.requests),
        ("Commands", &entry.commands),
        ("Queries", &entry.queries),
        ("Secrets sent", &entry.secrets),
    ];
    html! {
        section.card { dl.facts {
            dt { "Outcome" } dd { (badge(entry.outcome, &outcome)) }
            @if !entry.plugin.is_empty() {
                dt { "Plugin" } dd { a href=(link("/plugins", &entry.plugin)) { (text(&entry.plugin)) } }
            }
            @for (name, items) in lists.into_iter().filter(|(_, items)| !items.is_empty()) {
                dt { (name) } dd { @for item in items { div { code { (text(item)) } } } }
            }
            @if let Some(question) = &entry.question {
                dt { "Question" } dd { a href=(link("/questions", question)) { (text(question)) } }
            }
            @for (name, value) in values.into_iter().filter(|(_, value)| !value.is_empty()) {
                dt { (name) } dd { (text(value)) }
            }
        } }
    }
}
