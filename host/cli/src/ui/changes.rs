//! Shows a committed change, and undoes it.

use axum::Router;
use axum::extract::{Path, Query, State};
use axum::response::Redirect;
use axum::routing::{get, post};
use maud::{Markup, html};

use super::diff::{self, PageQuery};
use super::error::PageError;
use super::page::{Page, Section};
use super::widgets::{item_path, text};
use super::{ACTOR, App};
use crate::wording::local_time;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/changes/{id}", get(show))
        .route("/changes/{id}/undo", post(undo))
}

async fn show(
    State(app): State<App>,
    Path(id): Path<String>,
    Query(query): Query<PageQuery>,
) -> Result<Page, PageError> {
    let body = committed_change(&app, &id, query.page).await?;
    Ok(Page::new(Section::Activity, "Change", body))
}

async fn undo(State(app): State<App>, Path(id): Path<String>) -> Result<Redirect, PageError> {
    app.host.undo(&id, ACTOR).await?;
    Ok(Redirect::to(&item_path("/changes", &id)))
}

/// A change in the history: whether it is in effect, its undo button, and one page of its diff.
pub async fn committed_change(app: &App, id: &str, diff_page: usize) -> Result<Markup, PageError> {
    let record = app.host.change(id).await?;
    let path = item_path("/changes", id);
    let diff = diff::load(app, id, diff_page, &path).await?;

    Ok(html! {
        section.card {
            div.row.spread {
                span {
                    @if let Some(undone) = &record.undoes {
                        "Takes back " a href=(item_path("/changes", undone)) { "a change" } " by "
                    } @else {
                        "Changed by "
                    }
                    strong { (text(&record.tool)) } " " span.muted { (local_time(record.time)) }
                }
                @if let Some(undo) = &record.undone_by {
                    a.badge.warn href=(item_path("/changes", undo)) { "undone" }
                } @else {
                    form method="post" action={ (path) "/undo" } {
                        (app.csrf_input())
                        button.danger { "Undo" }
                    }
                }
            }
        }
        (diff)
    })
}
