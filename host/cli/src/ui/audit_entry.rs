//! Shows one entry of the audit log in full.

use axum::Router;
use axum::extract::{Path, State};
use axum::routing::get;
use maud::{Markup, html};
use toolpen_runtime::{AuditEntry, Host, LogFilter};

use super::App;
use super::changes::committed_change;
use super::error::PageError;
use super::page::{Page, Section};
use super::widgets::{empty_state, item_path, status_badge, text};
use crate::entries::row;
use crate::wording::spell_value;

pub fn routes() -> Router<App> {
    Router::new().route("/activity/{id}", get(show))
}

async fn show(State(app): State<App>, Path(id): Path<String>) -> Result<Page, PageError> {
    let entry = app.blocking(|app| find_entry(&app.host, id)).await??;

    let change = match &entry.change {
        // The log outlives the undo history, so an entry's change may be gone.
        Some(id) => committed_change(&app, id, 1).await.unwrap_or_else(|_| {
            empty_state(
                "Its change is not in the history",
                "It was never committed, or is too old to be kept.",
            )
        }),
        None => html! {},
    };
    let title = if entry.tool.is_empty() {
        spell_value(&entry.event).replace('_', " ")
    } else {
        entry.tool.clone()
    };

    let body = html! { (facts(&entry)) (change) };
    Ok(Page::new(Section::Activity, title, body))
}

fn find_entry(host: &Host, id: String) -> Result<AuditEntry, PageError> {
    let filter = LogFilter {
        texts: vec![id.clone()],
        ..LogFilter::default()
    };
    let mut found = host.search_log(&filter, 1, |entry| entry.id == id)?;
    found.pop().ok_or(PageError::NoAuditEntry(id))
}

fn facts(entry: &AuditEntry) -> Markup {
    let [time, _, _, outcome, took, _] = row(entry);
    let decision = entry.decision.as_ref().map(spell_value).unwrap_or_default();
    let read_label = match entry.read_count {
        Some(count) => format!("Read ({} of {count})", entry.read.len()),
        None => "Read".into(),
    };

    html! {
        section.card {
            dl.facts {
                dt { "Outcome" }
                dd { (status_badge(entry.outcome, &outcome)) }
                (link_fact("Plugin", "/plugins", &entry.plugin))

                (list_fact("Refused", &entry.refused))
                (list_fact("Capabilities", &entry.capabilities))
                (list_fact(&read_label, &entry.read))
                (list_fact("Wrote", &entry.written))
                @for (key, items) in &entry.activity { (list_fact(&activity_label(key), items)) }

                (link_fact("Question", "/questions", entry.question.as_deref().unwrap_or_default()))
                (fact("Time", &time))
                (fact("Took", &took))
                (fact("More paths under", entry.more_under.as_deref().unwrap_or_default()))
                (fact("Decision", &decision))
                (fact("Decided by", &entry.by.join(", ")))
                (fact("Workspace", entry.workspace.as_deref().unwrap_or_default()))
                (fact("Caller", &entry.caller))
                (fact("SHA-256", &entry.digest))
                (fact("Id", &entry.id))
            }
        }
    }
}

/// Each service names its own key, so the label is made from the key.
fn activity_label(key: &str) -> String {
    if key == "secrets" {
        return "Secrets sent".into();
    }

    let mut label = key.replace('_', " ");
    if let Some(initial) = label.get_mut(..1) {
        initial.make_ascii_uppercase();
    }
    label
}

/// A row of a description list, or nothing if `value` is empty.
fn fact(label: &str, value: &str) -> Markup {
    html! {
        @if !value.is_empty() {
            dt { (label) }
            dd { (text(value)) }
        }
    }
}

/// Like [`fact`], with a link to the item `name` under `prefix`.
fn link_fact(label: &str, prefix: &str, name: &str) -> Markup {
    html! {
        @if !name.is_empty() {
            dt { (label) }
            dd { a href=(item_path(prefix, name)) { (text(name)) } }
        }
    }
}

/// Like [`fact`], with one line for each item.
fn list_fact(label: &str, items: &[String]) -> Markup {
    html! {
        @if !items.is_empty() {
            dt { (text(label)) }
            dd { @for item in items { div { code { (text(item)) } } } }
        }
    }
}
