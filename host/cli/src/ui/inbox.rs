//! The inbox: the questions that wait, and their answers.

use axum::extract::{Path, Query, State};
use axum::response::{Html, Redirect, Response};
use axum::routing::get;
use axum::{Form, Router};
use maud::{Markup, html};
use serde::Deserialize;
use toolpen_runtime::{Answer, Error, Question, Scope, Topic};

use super::diff::{Paging, diff};
use super::page::{Failure, Section, empty, fragment, page, text};
use super::{ACTOR, App};
use crate::wording::{approvals, local_time};

/// What a form's `decision` can be, besides `deny`.
const APPROVALS: [(&str, Answer); 5] = [
    ("once", Answer::Once),
    (
        "session",
        Answer::Session {
            scope: Scope::Exact,
        },
    ),
    (
        "always",
        Answer::Always {
            scope: Scope::Exact,
        },
    ),
    ("session-wide", Answer::Session { scope: Scope::Wide }),
    ("always-wide", Answer::Always { scope: Scope::Wide }),
];

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(inbox))
        .route("/questions", get(waiting))
        .route("/questions/{id}", get(question).post(answer))
        .route("/questions/{id}/card", get(new_card))
}

#[derive(Deserialize)]
struct Reply {
    decision: String,
    #[serde(default)]
    reason: String,
}

async fn inbox(State(app): State<App>) -> Result<Response, Failure> {
    let hint = "When a tool needs a permission or wants to change a file, its question appears here by itself.";
    let body = html! {
        div #questions aria-live="polite" { @for question in app.host.pending()? { (card(&app, &question, 1)) } }
        (empty("Nothing is waiting", hint))
        p #offline .notice.bad hidden { "Toolpen does not answer. Run " code { "toolpen ui" } " and open its address." }
    };
    Ok(page(&app, Section::Inbox, "Inbox", body))
}

/// The ids that wait, one a line, for the script to poll.
async fn waiting(State(app): State<App>) -> Result<String, Failure> {
    Ok(app
        .host
        .pending()?
        .into_iter()
        .map(|question| question.id + "\n")
        .collect())
}

async fn new_card(State(app): State<App>, Path(id): Path<String>) -> Result<Html<String>, Failure> {
    Ok(fragment(&app, card(&app, &find(&app, id)?, 1)))
}

async fn question(
    State(app): State<App>,
    Path(id): Path<String>,
    Query(at): Query<Paging>,
) -> Result<Response, Failure> {
    Ok(page(
        &app,
        Section::Inbox,
        "Question",
        card(&app, &find(&app, id)?, at.page),
    ))
}

async fn answer(
    State(app): State<App>,
    Path(id): Path<String>,
    Form(reply): Form<Reply>,
) -> Result<Redirect, Failure> {
    let answer = match APPROVALS
        .into_iter()
        .find(|(decision, _)| *decision == reply.decision)
    {
        Some((_, approval)) => approval,
        None if reply.decision == "deny" => Answer::Deny {
            reason: Some(reply.reason).filter(|it| !it.trim().is_empty()),
        },
        None => {
            return Err(format!(
                "`{}` is not a decision. Reload the page and choose again.",
                reply.decision
            )
            .into());
        }
    };
    app.blocking(move |app| Ok(app.host.answer(&id, &answer, ACTOR)?))
        .await?;
    Ok(Redirect::to("/"))
}

fn find(app: &App, id: String) -> Result<Question, Error> {
    app.host
        .pending()?
        .into_iter()
        .find(|question| question.id == id)
        .ok_or(Error::NoQuestion(id))
}

fn card(app: &App, question: &Question, page: usize) -> Markup {
    let link = format!("/questions/{}", question.id);
    html! {
        article.card.question data-id=(question.id) {
            header.row {
                h2 {
                    code { (text(&question.tool)) }
                    @match &question.topic {
                        Topic::Changes(proposal) => {
                            " wants to change " (proposal.files.len()) " path" @if proposal.files.len() != 1 { "s" }
                        }
                        _ => " asks for approval",
                    }
                }
                span.badge {
                    @if question.built_in { "built in" } @else {
                        "plugin " (text(&question.plugin)) ", " (format!("{:.12}", question.digest))
                    }
                }
                a.muted href=(link) { (local_time(question.asked)) }
            }
            (particulars(question))
            @if let Topic::Changes(_) = question.topic {
                @match app.host.diff(&question.id) {
                    Ok((changes, workspace)) => (diff(&changes, workspace.as_deref(), page, &link)),
                    Err(error) => p.notice.bad { (text(&error.to_string())) },
                }
            }
            footer.answers {
                form.row method="post" action=(link) {
                    (app.csrf())
                    select name="decision" aria-label="What to approve" { (choices(question)) }
                    button.primary { "Approve" }
                }
                form.row method="post" action=(link) {
                    (app.csrf())
                    input type="hidden" name="decision" value="deny";
                    input name="reason" aria-label="Reason" placeholder="Reason, for the model" autocomplete="off";
                    button.danger { "Deny" }
                }
            }
        }
    }
}

/// The lines that a terminal shows between the title and the diff, so that both give the same warnings.
///
/// The host writes the start of each line, and no value holds a line break.
fn particulars(question: &Question) -> Markup {
    let whole = question.to_string();
    html! {
        @for line in whole.lines().skip(1).take_while(|line| !line.is_empty()) {
            @if let Some(fact) = line.strip_prefix("  ") {
                @match fact.split_at_checked(11).filter(|(label, _)| label.ends_with("  ")) {
                    Some((label, value)) => dl.facts { dt { (text(label.trim_end())) } dd { code { (text(value)) } } },
                    None => p { code { (text(fact)) } },
                }
            } @else if let Some(words) = line.strip_prefix("The plugin says, in its own words: ") {
                blockquote { p.muted { "The plugin says, in its own words:" } (text(words)) }
            } @else {
                p.notice.bad[line.starts_with("Warning")].warn[!line.starts_with("Warning")] { (text(line)) }
            }
        }
    }
}

fn choices(question: &Question) -> Markup {
    html! {
        @for (words, answer) in approvals(question) {
            @if let Some((decision, _)) = APPROVALS.iter().find(|(_, known)| *known == answer) {
                option value=(decision) { (text(&words)) }
            }
        }
    }
}
