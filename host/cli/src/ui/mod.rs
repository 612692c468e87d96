//! The review page: the library's calls, rendered on the server for a browser on this machine.

mod activity;
mod changes;
mod diff;
mod entry;
mod form;
mod guard;
mod inbox;
mod page;
mod plugins;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum::{Router, middleware};
use maud::{Markup, html};
use toolpen_runtime::Host;

use self::guard::Guard;
use self::page::Failure;

/// Who calls, answers and undoes here, in the audit log.
const ACTOR: &str = "review page";
const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("app.js");

/// What every handler is given.
#[derive(Clone)]
pub struct App {
    pub host: Host,
    guard: Arc<Guard>,
}

impl App {
    /// The page for a listener at `address`, with a new token.
    pub fn new(host: Host, address: SocketAddr) -> Result<Self> {
        host.watch()?;
        Ok(Self {
            host,
            guard: Arc::new(Guard::new(address)?),
        })
    }

    /// The address to give a person. It holds the token.
    pub fn entrance(&self) -> String {
        self.guard.entrance()
    }

    /// The hidden input without which a form is refused.
    pub fn csrf(&self) -> Markup {
        html! { input type="hidden" name="csrf" value=(self.guard.csrf()); }
    }

    /// Does work that waits on the disk where it stalls no other request.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let app = self.clone();
        tokio::task::spawn_blocking(move || work(&app))
            .await
            .map_err(|error| error.to_string())?
    }

    pub fn router(self) -> Router {
        let pages = Router::new()
            .merge(inbox::routes())
            .merge(activity::routes())
            .merge(changes::routes())
            .merge(plugins::routes())
            .route(
                "/style.css",
                get(([(CONTENT_TYPE, "text/css; charset=utf-8")], STYLE)),
            )
            .route(
                "/app.js",
                get(([(CONTENT_TYPE, "text/javascript; charset=utf-8")], SCRIPT)),
            )
            .fallback(page::not_found)
            .layer(middleware::map_response_with_state(
                self.clone(),
                page::explain_failure,
            ))
            .with_state(self.clone());
        // The guard takes the token out of the path, so it runs before the pages are routed.
        Router::new()
            .fallback_service(pages)
            .layer(middleware::from_fn_with_state(self.guard, guard::check))
    }
}
