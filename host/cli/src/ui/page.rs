//! What every view shares: the frame, errors, and text that is safe to show.

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use toolpen_runtime::{Error, Status, visible, visible_lines};
use url::form_urlencoded::byte_serialize;

use super::App;

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Inbox,
    Activity,
    Plugins,
}

const SECTIONS: [(Section, &str, &str); 3] = [
    (Section::Inbox, "/", "Inbox"),
    (Section::Activity, "/activity", "Activity"),
    (Section::Plugins, "/plugins", "Plugins"),
];

/// A whole document. Links and forms in `body` name paths from `/`, and get the token here.
pub fn page(app: &App, section: Section, title: &str, body: Markup) -> Response {
    framed(app, Some(section), title, body).into_response()
}

fn framed(app: &App, current: Option<Section>, title: &str, body: Markup) -> Html<String> {
    fragment(
        app,
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (text(title)) " · Toolpen" }
                    link rel="stylesheet" href="/style.css";
                    script type="module" src="/app.js" {}
                }
                body {
                    header.top {
                        a.brand href="/" { "Toolpen" }
                        nav {
                            @for (section, path, name) in SECTIONS {
                                a href=(path) aria-current=[(current == Some(section)).then_some("page")] { (name) }
                            }
                        }
                    }
                    main { h1 { (text(title)) } (body) }
                }
            }
        },
    )
}

/// `markup` with the token in its paths. Quotes in text are escaped, so only real attributes match.
pub fn fragment(app: &App, markup: Markup) -> Html<String> {
    let root = app.guard.url("/");
    Html(
        ["href", "action", "src"]
            .iter()
            .fold(markup.into_string(), |html, attribute| {
                html.replace(
                    &format!("{attribute}=\"/"),
                    &format!("{attribute}=\"{root}"),
                )
            }),
    )
}

/// Why a request was not carried out.
#[derive(Clone)]
pub struct Failure(StatusCode, String);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::NoQuestion(_) => StatusCode::NOT_FOUND,
            Error::NotCommitted(_) => StatusCode::CONFLICT,
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.to_string())
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self(StatusCode::BAD_REQUEST, message)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

/// Turns a handler's [`Failure`] into a page, which takes the [`App`] that it lacks.
pub async fn explain_failure(State(app): State<App>, mut response: Response) -> Response {
    let Some(Failure(status, message)) = response.extensions_mut().remove() else {
        return response;
    };
    let body = html! { div.notice.bad role="alert" { (lines(&message)) } p { a href="/" { "Back to the inbox" } } };
    (status, framed(&app, None, "That did not work", body)).into_response()
}

pub async fn not_found() -> Failure {
    Failure(
        StatusCode::NOT_FOUND,
        "There is no page at this address.".into(),
    )
}

/// One line from a plugin, a model or a file, with invisible and bidirectional characters spelled out.
pub fn text(text: &str) -> Markup {
    html! { (visible(text)) }
}

/// Like [`text`], for several lines.
pub fn lines(text: &str) -> Markup {
    html! { pre { (visible_lines(text)) } }
}

/// What a view shows when it has nothing to list.
pub fn empty(title: &str, hint: &str) -> Markup {
    html! { div.empty { h2 { (text(title)) } p { (text(hint)) } } }
}

/// `words` in the colour of `status`.
pub fn badge(status: Option<Status>, words: &str) -> Markup {
    let tone = match status {
        None => "",
        Some(Status::Done) => "ok",
        Some(Status::Waiting | Status::Cancelled) => "warn",
        Some(_) => "bad",
    };
    html! { span class={ "badge " (tone) } { (words.replace('_', " ")) } }
}

/// The address of the item `name` in a section such as `/plugins`, whatever characters the name has.
pub fn link(section: &str, name: &str) -> String {
    let name = byte_serialize(name.as_bytes())
        .collect::<String>()
        .replace('+', "%20");
    format!("{section}/{name}")
}
