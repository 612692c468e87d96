//! The inbox, which shows the questions that wait and takes their answers.

use axum::extract::{Path, Query, State};
use axum::response::{Html, Redirect};
use axum::routing::get;
use axum::{Form, Router};
use maud::{Markup, html};
use serde::Deserialize;
use toolpen_runtime::Scope::{Exact, Wide};
use toolpen_runtime::{Answer, Detail, Error, Question, Topic};

use super::diff::{self, PageQuery};
use super::error::PageError;
use super::page::{Page, Section, with_token};
use super::widgets::{empty_state, item_path, text};
use super::{ACTOR, App};
use crate::wording::{approvals, local_time};

/// The values of a form's `decision` that approve, with the answer that each stands for.
const APPROVALS: [(&str, Answer); 5] = [
    ("once", Answer::Once),
    ("session", Answer::Session { scope: Exact }),
    ("always", Answer::Always { scope: Exact }),
    ("session-wide", Answer::Session { scope: Wide }),
    ("always-wide", Answer::Always { scope: Wide }),
];

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(show_inbox))
        .route("/questions", get(list_ids))
        .route("/questions/{id}", get(show_question).post(answer))
        .route("/questions/{id}/card", get(show_card))
}

async fn show_inbox(State(app): State<App>) -> Result<Page, PageError> {
    let mut cards = Vec::new();
    for question in app.host.pending().await? {
        cards.push(card(&app, &question, 1).await);
    }

    let hint = "When a tool needs a permission or wants to change a file, its question appears \
                here by itself.";
    let body = html! {
        div #questions aria-live="polite" { @for card in cards { (card) } }
        (empty_state("Nothing is waiting", hint))
        p #offline .notice.bad hidden {
            "Toolpen does not answer. Run " code { "toolpen ui" } " and open its address."
        }
    };
    Ok(Page::new(Section::Inbox, "Inbox", body))
}

/// The ids of the questions that wait, one a line. The page's script polls this.
async fn list_ids(State(app): State<App>) -> Result<String, PageError> {
    let questions = app.host.pending().await?.into_iter();
    Ok(questions.map(|question| question.id + "\n").collect())
}

/// A question's card with no layout. The page's script appends this to the inbox.
async fn show_card(
    State(app): State<App>,
    Path(id): Path<String>,
) -> Result<Html<String>, PageError> {
    let question = find_question(&app, id).await?;
    Ok(with_token(&app, card(&app, &question, 1).await))
}

async fn show_question(
    State(app): State<App>,
    Path(id): Path<String>,
    Query(query): Query<PageQuery>,
) -> Result<Page, PageError> {
    let question = find_question(&app, id).await?;
    let body = card(&app, &question, query.page).await;
    Ok(Page::new(Section::Inbox, "Question", body))
}

async fn find_question(app: &App, id: String) -> Result<Question, Error> {
    let mut questions = app.host.pending().await?.into_iter();
    let question = questions.find(|question| question.id == id);
    question.ok_or(Error::NoQuestion(id))
}

#[derive(Deserialize)]
struct AnswerForm {
    decision: String,
    #[serde(default)]
    reason: String,
}

impl AnswerForm {
    fn into_answer(self) -> Result<Answer, PageError> {
        if self.decision == "deny" {
            let reason = Some(self.reason).filter(|reason| !reason.trim().is_empty());
            return Ok(Answer::Deny { reason });
        }

        APPROVALS
            .into_iter()
            .find(|(decision, _)| *decision == self.decision)
            .map(|(_, answer)| answer)
            .ok_or(PageError::UnknownDecision(self.decision))
    }
}

async fn answer(
    State(app): State<App>,
    Path(id): Path<String>,
    Form(form): Form<AnswerForm>,
) -> Result<Redirect, PageError> {
    let answer = form.into_answer()?;
    app.host.answer(&id, &answer, ACTOR).await?;
    Ok(Redirect::to("/"))
}

/// A question, with one page of its diff if it has a diff, and the forms that answer it.
async fn card(app: &App, question: &Question, diff_page: usize) -> Markup {
    let path = item_path("/questions", &question.id);
    let diff = match question.topic {
        Topic::Changes(_) => diff::load(app, &question.id, diff_page, &path).await,
        _ => Ok(html! {}),
    };

    html! {
        article.card.question data-id=(question.id) {
            (card_header(question, &path))
            @for detail in question.details() { (render_detail(&detail)) }
            @match diff {
                Ok(diff) => (diff),
                Err(error) => p.notice.bad { (text(&error.to_string())) },
            }
            (answer_forms(app, question, &path))
        }
    }
}

fn card_header(question: &Question, path: &str) -> Markup {
    html! {
        header.row {
            h2 { code { (text(&question.tool)) } " " (question.request()) }
            span.badge {
                @if question.built_in {
                    "built in"
                } @else {
                    "plugin " (text(&question.plugin)) ", " (format!("{:.12}", question.digest))
                }
            }
            a.muted href=(path) { (local_time(question.asked)) }
        }
    }
}

/// The runtime has already spelled out the invisible characters in a detail.
fn render_detail(detail: &Detail) -> Markup {
    html! {
        @match detail {
            Detail::Field { label, value } => dl.facts { dt { (label) } dd { code { (value) } } },
            Detail::Notice(notice) => p.notice.warn { (notice) },
            Detail::Warning(warning) => p.notice.bad { "Warning: " (warning) },
            Detail::PluginQuote(quote) => blockquote {
                p.muted { "The plugin says, in its own words:" }
                "\"" (quote) "\""
            },
        }
    }
}

fn answer_forms(app: &App, question: &Question, path: &str) -> Markup {
    html! {
        footer.answers {
            form.row method="post" action=(path) {
                (app.csrf_input())
                select name="decision" aria-label="What to approve" {
                    @for (label, answer) in approvals(question) {
                        @if let Some(decision) = decision_for(&answer) {
                            option value=(decision) { (text(&label)) }
                        }
                    }
                }
                button.primary { "Approve" }
            }
            form.row method="post" action=(path) {
                (app.csrf_input())
                input type="hidden" name="decision" value="deny";
                input name="reason" aria-label="Reason" placeholder="Reason, for the model"
                    autocomplete="off";
                button.danger { "Deny" }
            }
        }
    }
}

/// The value of a form's `decision` that stands for `answer`.
fn decision_for(answer: &Answer) -> Option<&'static str> {
    let (decision, _) = APPROVALS.into_iter().find(|(_, known)| known == answer)?;
    Some(decision)
}
