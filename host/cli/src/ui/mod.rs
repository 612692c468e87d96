//! The review page, which is rendered on the server for a browser on this machine.

mod activity;
mod audit_entry;
mod changes;
mod diff;
mod error;
mod guard;
mod inbox;
mod page;
mod plugins;
mod tools;
mod widgets;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum::{Router, middleware};
use maud::{Markup, html};
use toolpen_runtime::Host;

use self::error::PageError;
use self::guard::Guard;

/// The name under which the audit log records the page's calls, answers and undos.
const ACTOR: &str = "review page";
const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("app.js");

/// The state that every handler is given.
#[derive(Clone)]
pub struct App {
    host: Host,
    guard: Arc<Guard>,
}

impl App {
    /// Makes the page for a listener at `address`, with a new token.
    pub fn new(host: Host, address: SocketAddr) -> anyhow::Result<Self> {
        // From here on, the host's listing follows the plugin directories.
        host.watch()?;

        Ok(Self {
            host,
            guard: Arc::new(Guard::new(address)?),
        })
    }

    /// The address to give a person. It holds the token.
    pub fn login_url(&self) -> String {
        self.guard.login_url()
    }

    pub fn router(self) -> Router {
        let style = get(([(CONTENT_TYPE, "text/css; charset=utf-8")], STYLE));
        let script = get(([(CONTENT_TYPE, "text/javascript; charset=utf-8")], SCRIPT));
        let layout = middleware::map_response_with_state(self.clone(), page::apply_layout);
        let guard = middleware::from_fn_with_state(self.guard.clone(), guard::check);

        let pages = Router::new()
            .merge(inbox::routes())
            .merge(activity::routes())
            .merge(audit_entry::routes())
            .merge(changes::routes())
            .merge(plugins::routes())
            .merge(tools::routes())
            .route("/style.css", style)
            .route("/app.js", script)
            .fallback(async || PageError::NoPage)
            .layer(layout)
            .with_state(self);

        // The guard takes the token out of the path, so it has to run before the pages are routed.
        Router::new().fallback_service(pages).layer(guard)
    }

    /// The hidden input without which a form is refused.
    fn csrf_input(&self) -> Markup {
        html! { input type="hidden" name="csrf" value=(self.guard.csrf_token()); }
    }

    /// Runs work that reads files or computes a diff on a thread where it stalls no other request.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result<T, PageError> {
        let app = self.clone();
        Ok(tokio::task::spawn_blocking(move || work(&app)).await?)
    }
}
