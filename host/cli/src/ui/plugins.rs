//! Plugins: where each came from, what it requests beside what it holds, and revoking.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::response::{Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use maud::{Markup, html};
use serde::Deserialize;
use toolpen_install::Lockfile;
use toolpen_runtime::policy::{Capability, Source};
use toolpen_runtime::{HeldGrant, Host, Listing, Plugin, Tool};

use super::page::{Failure, Section, lines, link, page, text};
use super::{App, form};
use crate::wording::{extent, requests, spell};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/plugins", get(list))
        .route("/plugins/{name}", get(details))
        .route("/plugins/{name}/revoke", post(revoke))
        .route("/tools/{name}", get(form::show).post(form::run))
}

async fn list(State(app): State<App>) -> Result<Response, Failure> {
    let listing = app.host.listing().await;
    let grants = app.blocking(|app| Ok(app.host.grants()?)).await?;
    let is_listed = |name: &str| {
        listing.tool(name).is_some() || listing.plugins().iter().any(|it| it.name() == name)
    };
    let orphans: BTreeSet<_> = grants
        .iter()
        .map(|held| &held.plugin)
        .filter(|name| !is_listed(name))
        .collect();
    let (built_in, installed): (Vec<_>, Vec<_>) = listing
        .plugins()
        .iter()
        .partition(|plugin| plugin.is_built_in());
    let body = html! {
        @for broken in listing.broken() {
            section.card {
                div.row { strong { (text(&broken.name)) } span.badge.bad { "broken" } }
                p.muted { (text(&broken.path.to_string_lossy())) }
                (lines(&broken.reason))
            }
        }
        @if installed.is_empty() { p.notice { "Only the built-in plugins are here. " code { "toolpen add" } " installs others." } }
        @for plugin in installed.into_iter().chain(built_in) {
            @let tools = tools_of(&listing, plugin);
            section.card {
                div.row {
                    a href=(link("/plugins", plugin.name())) { strong { (text(plugin.name())) } }
                    span.muted { (text(&plugin.manifest().version)) }
                    @if plugin.is_built_in() { span.badge { "built in" } }
                }
                p.row { @for tool in &tools { a href=(link("/tools", tool.name())) { code { (text(tool.name())) } } } }
                (powers(&app, plugin, &tools, &grants))
            }
        }
        @for name in orphans {
            section.card {
                div.row { strong { (text(name)) } span.badge.warn { "not loaded, but holds grants" } }
                @for held in grants.iter().filter(|held| held.plugin == *name) { (grant(&app, held)) }
            }
        }
    };
    Ok(page(&app, Section::Plugins, "Plugins", body))
}

async fn details(State(app): State<App>, Path(name): Path<String>) -> Result<Response, Failure> {
    let (plugin, listing) = (app.host.plugin(&name).await?, app.host.listing().await);
    app.blocking(move |app| {
        let (manifest, tools) = (plugin.manifest(), tools_of(&listing, &plugin));
        let body = html! {
            section.card {
                @if !manifest.description.is_empty() { (lines(&manifest.description)) }
                dl.facts {
                    dt { "Version" } dd { (text(&manifest.version)) }
                    dt { "Source" } dd { (text(&source(&app.host, &plugin))) }
                    @if let Some(path) = plugin.path() { dt { "File" } dd { (text(&path.to_string_lossy())) } }
                    dt { "SHA-256" } dd { code { (plugin.digest()) } }
                    @for skipped in plugin.skipped() { dt { "Left out" } dd { (text(skipped)) } }
                }
            }
            section.card { (powers(app, &plugin, &tools, &app.host.grants()?)) }
            h2 { "Tools" }
            @for tool in tools {
                section.card {
                    div.row.spread {
                        strong { (text(tool.name())) }
                        a href=(link("/tools", tool.name())) { "Try it" }
                    }
                    (lines(&tool.manifest().description))
                    p.muted { "Requests " (text(&requests(tool))) }
                }
            }
        };
        Ok(page(app, Section::Plugins, plugin.name(), body))
    })
    .await
}

fn tools_of<'a>(listing: &'a Listing, plugin: &Plugin) -> Vec<&'a Arc<Tool>> {
    listing
        .tools()
        .iter()
        .filter(|tool| tool.plugin().name() == plugin.name())
        .collect()
}

/// The lockfile's word counts only while the plugin is the very bytes that it names.
fn source(host: &Host, plugin: &Plugin) -> String {
    if plugin.is_built_in() {
        return "built in".into();
    }
    let lockfile = match Lockfile::of(host.home()) {
        Ok(lockfile) => lockfile,
        Err(error) => return format!("unknown: {:#}", anyhow::Error::new(error)),
    };
    let Some((locked, file)) = lockfile.plugins.get(plugin.name()).zip(plugin.path()) else {
        return "a local file".into();
    };
    let sidecar = std::fs::read(file.with_extension("toml")).ok();
    if std::fs::read(file).is_ok_and(|wasm| locked.check(&wasm, sidecar.as_deref()).is_ok()) {
        locked.source.to_string()
    } else {
        format!(
            "a local file, which differs from what was installed from {}",
            locked.source
        )
    }
}

/// What a plugin requests, beside what it holds.
fn powers(app: &App, plugin: &Plugin, tools: &[&Arc<Tool>], grants: &[HeldGrant]) -> Markup {
    let requested: BTreeSet<_> = tools
        .iter()
        .flat_map(|tool| &tool.manifest().capabilities)
        .map(ToString::to_string)
        .collect();
    let is_holder =
        |name: &str| name == plugin.name() || tools.iter().any(|tool| tool.name() == name);
    let held: Vec<_> = grants
        .iter()
        .filter(|held| is_holder(&held.plugin))
        .collect();
    html! {
        div.powers {
            div {
                h3 { "Requests" }
                @for request in &requested { div { code { (text(request)) } } }
                @if let Some(tool) = tools.first().filter(|_| requested.is_empty()) { span.muted { (requests(tool)) } }
            }
            div {
                h3 { "Holds" }
                @for held in &held { (grant(app, held)) }
                @if held.is_empty() { span.muted { "no grants" } }
                @if plugin.is_built_in() { div.muted { "Built-in tools need none to use the workspace." } }
            }
        }
        @if plugin.mixes_files_and_network() { p.notice { "It requests both files and the network, so it could send what it reads." } }
    }
}

fn grant(app: &App, held: &HeldGrant) -> Markup {
    html! {
        div.row.spread {
            span { code { (text(&spell(held))) } " " span.muted { (text(&extent(held))) } }
            @if held.source != Source::Config {
                form method="post" action={ (link("/plugins", &held.plugin)) "/revoke" } {
                    (app.csrf())
                    input type="hidden" name="capability" value=(held.capability);
                    button.danger title="Takes back this, and all that it covers, in every workspace" { "Revoke" }
                }
            }
        }
    }
}

#[derive(Deserialize)]
struct Revocation {
    capability: Capability,
}

async fn revoke(
    State(app): State<App>,
    Path(name): Path<String>,
    Form(form): Form<Revocation>,
) -> Result<Redirect, Failure> {
    let runtime = tokio::runtime::Handle::current();
    app.blocking(move |app| {
        if runtime
            .block_on(app.host.revoke(&name, Some(&form.capability)))?
            .is_empty()
        {
            return Err(format!(
                "`{name}` has no such stored grant. Reload the page to see what it holds"
            )
            .into());
        }
        Ok(Redirect::to("/plugins"))
    })
    .await
}
