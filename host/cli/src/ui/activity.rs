//! Activity: the audit log as a table, with its filters.

use axum::Router;
use axum::extract::{Query, State};
use axum::response::Response;
use axum::routing::get;
use maud::{Markup, html};
use serde::Deserialize;
use toolpen_runtime::{AuditEntry, Event, Host, Status};
use url::form_urlencoded::Serializer;

use super::page::{Failure, Section, badge, empty, link, page, text};
use super::{App, entry};
use crate::entries::{self, Filter, row};
use crate::wording::word;

const PER_PAGE: usize = 50;
const OUTCOMES: [Status; 11] = [
    Status::Done,
    Status::Failed,
    Status::Denied,
    Status::Waiting,
    Status::InvalidArguments,
    Status::UnknownTool,
    Status::Trapped,
    Status::TimedOut,
    Status::OverLimit,
    Status::Cancelled,
    Status::HostFault,
];

pub fn routes() -> Router<App> {
    Router::new()
        .route("/activity", get(list))
        .route("/activity/{id}", get(entry::show))
}

/// The filter form as it was filled in. An empty field filters nothing.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Search {
    plugin: String,
    outcome: String,
    path: String,
    since: String,
    page: usize,
}

impl Search {
    fn fields(&self) -> impl Iterator<Item = (&str, &String)> {
        let all = [
            ("plugin", &self.plugin),
            ("outcome", &self.outcome),
            ("path", &self.path),
            ("since", &self.since),
        ];
        all.into_iter().filter(|(_, value)| !value.is_empty())
    }

    /// This page's entries, and one more if there is another page.
    fn entries(&self, host: &Host) -> anyhow::Result<Vec<AuditEntry>> {
        fn filled(field: &str) -> Option<&str> {
            Some(field.trim()).filter(|field| !field.is_empty())
        }
        let filter = Filter {
            plugin: filled(&self.plugin).map(Into::into),
            path: filled(&self.path).map(Into::into),
            since: filled(&self.since)
                .map(entries::since)
                .transpose()
                .map_err(anyhow::Error::msg)?,
            outcome: filled(&self.outcome).map(entries::outcome).transpose()?,
        };
        let (newer, mut seen) = (self.page.saturating_sub(1).saturating_mul(PER_PAGE), 0);
        filter.newest(host, None, PER_PAGE + 1, |entry| {
            entry.event != Event::Start && {
                seen += 1;
                seen > newer
            }
        })
    }

    fn link(&self, page: usize) -> String {
        let query = Serializer::new(String::new())
            .extend_pairs(self.fields())
            .append_pair("page", &page.to_string())
            .finish();
        format!("/activity?{query}")
    }

    fn form(&self) -> Markup {
        html! {
            form.filters action="/activity" {
                label.field { "Plugin or tool" input name="plugin" value=(self.plugin); }
                label.field {
                    "Outcome"
                    select name="outcome" {
                        option value="" { "any" }
                        @for outcome in OUTCOMES.iter().map(word) {
                            option value=(outcome) selected[outcome == self.outcome] { (outcome.replace('_', " ")) }
                        }
                    }
                }
                label.field { "Path" input name="path" value=(self.path) placeholder="src/main.rs"; }
                label.field { "Since" input name="since" value=(self.since) placeholder="2h, or 2026-05-01"; }
                button { "Filter" }
            }
        }
    }
}

async fn list(State(app): State<App>, Query(search): Query<Search>) -> Result<Response, Failure> {
    app.blocking(move |app| {
        let number = search.page.max(1);
        let body = html! {
            (search.form())
            @match search.entries(&app.host) {
                Err(error) => p.notice role="alert" { (text(&format!("{error:#}"))) },
                Ok(entries) if entries.is_empty() => {
                    @if search.fields().next().is_some() || number > 1 {
                        (empty("Nothing matches", "Clear a filter, or look further back."))
                    } @else {
                        (empty("No calls yet", "Every call appears here, with what it read, wrote and was refused."))
                    }
                }
                Ok(entries) => {
                    (table(&entries[..entries.len().min(PER_PAGE)]))
                    p.row {
                        @if number > 1 { a href=(search.link(number - 1)) rel="prev" { "Newer" } }
                        @if entries.len() > PER_PAGE { a href=(search.link(number + 1)) rel="next" { "Older" } }
                    }
                }
            }
        };
        Ok(page(app, Section::Activity, "Activity", body))
    })
    .await
}

fn table(entries: &[AuditEntry]) -> Markup {
    html! {
        div.scroll { table.calls {
            thead { tr { th { "Tool" } th { "Outcome" } th { "Details" } th { "Time" } th { "Took" } } }
            tbody {
                @for entry in entries {
                    @let [time, id, tool, outcome, took, details] = row(entry);
                    tr {
                        td { a href=(link("/activity", &id)) { (text(if tool.is_empty() { &id } else { &tool })) } }
                        td { (badge(entry.outcome, &outcome)) }
                        td.details { (text(&details)) }
                        td.muted { (time) }
                        td.muted { (took) }
                    }
                }
            }
        } }
    }
}
