//! The layout that surrounds every view.

use axum::Extension;
use axum::extract::State;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use toolpen_runtime::Error;

use super::App;
use super::widgets::{lines, text};

/// An item of the navigation bar.
#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Inbox,
    Activity,
    Plugins,
}

const NAVIGATION: [(Section, &str, &str); 3] = [
    (Section::Inbox, "/", "Inbox"),
    (Section::Activity, "/activity", "Activity"),
    (Section::Plugins, "/plugins", "Plugins"),
];

/// A view, which a handler returns and [`apply_layout`] turns into a document.
#[derive(Clone)]
pub struct Page {
    pub section: Option<Section>,
    pub title: String,
    /// Its links and forms name paths from `/`, without the token.
    pub body: Markup,
}

impl Page {
    pub fn new(section: Section, title: impl Into<String>, body: Markup) -> Self {
        Self {
            section: Some(section),
            title: title.into(),
            body,
        }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

/// Renders the [`Page`] in a response. This is middleware because an error has no [`App`] with
/// which to render its own page.
pub async fn apply_layout(State(app): State<App>, mut response: Response) -> Response {
    let Some(page) = response.extensions_mut().remove::<Page>() else {
        return response;
    };

    let config_error = app.host.config_error().await;
    let document = document(&page, config_error.as_deref());
    (response.status(), with_token(&app, document)).into_response()
}

fn document(page: &Page, config_error: Option<&Error>) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (text(&page.title)) " · Toolpen" }
                link rel="stylesheet" href="/style.css";
                script type="module" src="/app.js" {}
            }
            body {
                header.top {
                    a.brand href="/" { "Toolpen" }
                    nav {
                        @for (section, path, name) in NAVIGATION {
                            @let current = (page.section == Some(section)).then_some("page");
                            a href=(path) aria-current=[current] { (name) }
                        }
                    }
                }
                main {
                    @if let Some(error) = config_error { (config_notice(error)) }
                    h1 { (text(&page.title)) }
                    (page.body)
                }
            }
        }
    }
}

fn config_notice(error: &Error) -> Markup {
    html! {
        div #config-error .notice.bad role="alert" {
            strong { "The config has an error, so its last good version is still in force." }
            (lines(&error.to_string()))
        }
    }
}

/// Puts the token into the paths in `markup`.
///
/// Quotes in text are escaped, so only real attributes match the pattern.
pub fn with_token(app: &App, markup: Markup) -> Html<String> {
    let root = app.guard.path_with_token("/");
    let mut html = markup.into_string();

    for attribute in ["href", "action", "src"] {
        html = html.replace(
            &format!("{attribute}=\"/"),
            &format!("{attribute}=\"{root}"),
        );
    }
    Html(html)
}
