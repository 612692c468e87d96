//! A committed change, and undoing it.

use axum::Router;
use axum::extract::{Path, Query, State};
use axum::response::{Redirect, Response};
use axum::routing::{get, post};
use maud::{Markup, html};

use super::diff::{Paging, diff};
use super::page::{Failure, Section, link, page, text};
use super::{ACTOR, App};
use crate::wording::local_time;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/changes/{id}", get(change))
        .route("/changes/{id}/undo", post(undo))
}

async fn change(
    State(app): State<App>,
    Path(id): Path<String>,
    Query(paging): Query<Paging>,
) -> Result<Response, Failure> {
    app.blocking(move |app| {
        Ok(page(
            app,
            Section::Activity,
            "Change",
            committed(app, &id, paging.page)?,
        ))
    })
    .await
}

/// A change in the history: whether it is in effect, the way to undo it, and one page of its diff.
pub fn committed(app: &App, id: &str, number: usize) -> Result<Markup, Failure> {
    let record = app.host.change(id)?;
    let (changes, workspace) = app.host.diff(id)?;
    let here = link("/changes", id);
    Ok(html! {
        section.card { div.row.spread {
            span {
                @if let Some(undone) = &record.undoes { "Takes back " a href=(link("/changes", undone)) { "a change" } " by " }
                @else { "Changed by " }
                strong { (text(&record.tool)) } " " span.muted { (local_time(record.time)) }
            }
            @if let Some(undo) = &record.undone_by {
                a.badge.warn href=(link("/changes", undo)) { "undone" }
            } @else {
                form method="post" action={ (here) "/undo" } { (app.csrf()) button.danger { "Undo" } }
            }
        } }
        (diff(&changes, workspace.as_deref(), number, &here))
    })
}

async fn undo(State(app): State<App>, Path(id): Path<String>) -> Result<Redirect, Failure> {
    app.blocking(move |app| {
        app.host.undo(&id, ACTOR)?;
        Ok(Redirect::to(&link("/changes", &id)))
    })
    .await
}
