//! Shows the audit log as a table, with filters.

use axum::Router;
use axum::extract::{Query, State};
use axum::routing::get;
use maud::{Markup, html};
use serde::Deserialize;
use toolpen_runtime::{AuditEntry, Event, Host, Status};
use url::form_urlencoded::Serializer;

use super::App;
use super::error::PageError;
use super::page::{Page, Section};
use super::widgets::{empty_state, item_path, status_badge, text};
use crate::entries::{self, Filter, row};
use crate::wording::spell_value;

const ENTRIES_PER_PAGE: usize = 50;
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
    Router::new().route("/activity", get(list))
}

async fn list(State(app): State<App>, Query(form): Query<FilterForm>) -> Result<Page, PageError> {
    let body = app.blocking(move |app| {
        html! {
            (form.render())
            @match form.search(&app.host) {
                Ok(entries) => (results(&form, &entries)),
                Err(error) => p.notice role="alert" { (text(&format!("{error:#}"))) },
            }
        }
    });
    Ok(Page::new(Section::Activity, "Activity", body.await?))
}

/// The filter form as it was filled in. An empty field filters nothing.
#[derive(Default, Deserialize)]
#[serde(default)]
struct FilterForm {
    plugin: String,
    outcome: String,
    path: String,
    since: String,
    page: usize,
}

impl FilterForm {
    /// The number of the page to show, counted from 1.
    fn page(&self) -> usize {
        self.page.max(1)
    }

    fn filled_fields(&self) -> impl Iterator<Item = (&str, &String)> {
        let fields = [
            ("plugin", &self.plugin),
            ("outcome", &self.outcome),
            ("path", &self.path),
            ("since", &self.since),
        ];
        fields.into_iter().filter(|(_, value)| !value.is_empty())
    }

    /// This page's entries, and one more if there is another page.
    fn search(&self, host: &Host) -> anyhow::Result<Vec<AuditEntry>> {
        let since = non_blank(&self.since).map(entries::since).transpose();
        let outcome = non_blank(&self.outcome).map(entries::outcome).transpose();
        let filter = Filter {
            plugin: non_blank(&self.plugin).map(Into::into),
            path: non_blank(&self.path).map(Into::into),
            since: since.map_err(anyhow::Error::msg)?,
            outcome: outcome?,
        };

        let on_earlier_pages = (self.page() - 1).saturating_mul(ENTRIES_PER_PAGE);
        let mut seen = 0;
        filter.newest(host, None, ENTRIES_PER_PAGE + 1, |entry| {
            if entry.event == Event::Start {
                return false;
            }
            seen += 1;
            seen > on_earlier_pages
        })
    }

    /// The path of another page with the same filters.
    fn path_of_page(&self, page: usize) -> String {
        let query = Serializer::new(String::new())
            .extend_pairs(self.filled_fields())
            .append_pair("page", &page.to_string())
            .finish();
        format!("/activity?{query}")
    }

    fn render(&self) -> Markup {
        html! {
            form.filters action="/activity" {
                label.field {
                    "Plugin or tool"
                    input name="plugin" value=(self.plugin);
                }
                label.field {
                    "Outcome"
                    select name="outcome" {
                        option value="" { "any" }
                        @for outcome in OUTCOMES.iter().map(spell_value) {
                            option value=(outcome) selected[outcome == self.outcome] {
                                (outcome.replace('_', " "))
                            }
                        }
                    }
                }
                label.field {
                    "Path"
                    input name="path" value=(self.path) placeholder="src/main.rs";
                }
                label.field {
                    "Since"
                    input name="since" value=(self.since) placeholder="2h, or 2026-05-01";
                }
                button { "Filter" }
            }
        }
    }
}

fn non_blank(field: &str) -> Option<&str> {
    Some(field.trim()).filter(|field| !field.is_empty())
}

fn results(form: &FilterForm, entries: &[AuditEntry]) -> Markup {
    let page = form.page();
    if entries.is_empty() {
        return if form.filled_fields().next().is_some() || page > 1 {
            empty_state("Nothing matches", "Clear a filter, or look further back.")
        } else {
            let hint = "Every call appears here, with what it read, wrote and was refused.";
            empty_state("No calls yet", hint)
        };
    }

    html! {
        div.scroll {
            table.calls {
                thead {
                    tr {
                        @for heading in ["Tool", "Outcome", "Details", "Time", "Took"] {
                            th { (heading) }
                        }
                    }
                }
                tbody { @for entry in entries.iter().take(ENTRIES_PER_PAGE) { (table_row(entry)) } }
            }
        }
        p.row {
            @if page > 1 { a href=(form.path_of_page(page - 1)) rel="prev" { "Newer" } }
            @if entries.len() > ENTRIES_PER_PAGE {
                a href=(form.path_of_page(page + 1)) rel="next" { "Older" }
            }
        }
    }
}

fn table_row(entry: &AuditEntry) -> Markup {
    let [time, id, tool, outcome, took, details] = row(entry);
    let name = if tool.is_empty() { &id } else { &tool };

    html! {
        tr {
            td { a href=(item_path("/activity", &id)) { (text(name)) } }
            td { (status_badge(entry.outcome, &outcome)) }
            td.details { (text(&details)) }
            td.muted { (time) }
            td.muted { (took) }
        }
    }
}
