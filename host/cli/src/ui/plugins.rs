//! Shows where each plugin came from, what it requests and what it holds, and revokes grants.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Form, Router};
use maud::{Markup, html};
use serde::Deserialize;
use toolpen_install::Lockfile;
use toolpen_runtime::policy::{Capability, Source};
use toolpen_runtime::{Broken, HeldGrant, Host, Listing, Plugin, Tool};

use super::App;
use super::error::PageError;
use super::page::{Page, Section};
use super::widgets::{item_path, lines, text};
use crate::wording::{extent, requests, spell};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/plugins", get(list))
        .route("/plugins/{name}", get(show))
        .route("/plugins/{name}/revoke", post(revoke))
}

async fn list(State(app): State<App>) -> Result<Page, PageError> {
    let listing = app.host.listing().await;
    let grants = app.host.grants().await?;
    let (built_in, installed): (Vec<_>, Vec<_>) = listing
        .plugins()
        .iter()
        .partition(|plugin| plugin.is_built_in());

    let body = html! {
        @for broken in listing.broken() { (broken_card(broken)) }
        @if installed.is_empty() {
            p.notice {
                "Only the built-in plugins are here. " code { "toolpen add" } " installs others."
            }
        }
        @for plugin in installed.into_iter().chain(built_in) {
            (plugin_card(&app, plugin, &tools_of(&listing, plugin), &grants))
        }
        @for name in unloaded_holders(&listing, &grants) { (unloaded_card(&app, name, &grants)) }
    };
    Ok(Page::new(Section::Plugins, "Plugins", body))
}

async fn show(State(app): State<App>, Path(name): Path<String>) -> Result<Page, PageError> {
    let plugin = app.host.plugin(&name).await?;
    let listing = app.host.listing().await;
    let grants = app.host.grants().await?;
    let source = {
        let plugin = plugin.clone();
        app.blocking(move |app| describe_source(&app.host, &plugin))
            .await?
    };

    let tools = tools_of(&listing, &plugin);
    let body = html! {
        (facts_card(&plugin, &source))
        section.card { (permissions(&app, &plugin, &tools, &grants)) }
        h2 { "Tools" }
        @for tool in tools { (tool_card(tool)) }
    };
    Ok(Page::new(Section::Plugins, plugin.name(), body))
}

#[derive(Deserialize)]
struct RevokeForm {
    capability: Capability,
}

async fn revoke(
    State(app): State<App>,
    Path(name): Path<String>,
    Form(form): Form<RevokeForm>,
) -> Result<Redirect, PageError> {
    let revoked = app.host.revoke(&name, Some(&form.capability)).await?;
    if revoked.is_empty() {
        return Err(PageError::NoGrant(name));
    }
    Ok(Redirect::to("/plugins"))
}

fn tools_of<'a>(listing: &'a Listing, plugin: &Plugin) -> Vec<&'a Arc<Tool>> {
    listing
        .tools()
        .iter()
        .filter(|tool| tool.plugin().name() == plugin.name())
        .collect()
}

/// The names that hold grants, although no loaded plugin or tool has them.
fn unloaded_holders<'a>(listing: &Listing, grants: &'a [HeldGrant]) -> BTreeSet<&'a str> {
    let is_plugin = |name| listing.plugins().iter().any(|plugin| plugin.name() == name);
    grants
        .iter()
        .map(|grant| grant.plugin.as_str())
        .filter(|&name| listing.tool(name).is_none() && !is_plugin(name))
        .collect()
}

/// Says where a plugin came from. The lockfile counts only while the files match its digests.
fn describe_source(host: &Host, plugin: &Plugin) -> String {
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

fn broken_card(broken: &Broken) -> Markup {
    html! {
        section.card {
            div.row {
                strong { (text(&broken.name)) }
                span.badge.bad { "broken" }
            }
            p.muted { (text(&broken.path.to_string_lossy())) }
            (lines(&broken.reason))
        }
    }
}

fn plugin_card(app: &App, plugin: &Plugin, tools: &[&Arc<Tool>], grants: &[HeldGrant]) -> Markup {
    html! {
        section.card {
            div.row {
                a href=(item_path("/plugins", plugin.name())) { strong { (text(plugin.name())) } }
                span.muted { (text(&plugin.manifest().version)) }
                @if plugin.is_built_in() { span.badge { "built in" } }
            }
            p.row {
                @for tool in tools {
                    a href=(item_path("/tools", tool.name())) { code { (text(tool.name())) } }
                }
            }
            (permissions(app, plugin, tools, grants))
        }
    }
}

fn unloaded_card(app: &App, name: &str, grants: &[HeldGrant]) -> Markup {
    html! {
        section.card {
            div.row {
                strong { (text(name)) }
                span.badge.warn { "not loaded, but holds grants" }
            }
            @for grant in grants.iter().filter(|grant| grant.plugin == name) {
                (grant_row(app, grant))
            }
        }
    }
}

fn facts_card(plugin: &Plugin, source: &str) -> Markup {
    let manifest = plugin.manifest();
    html! {
        section.card {
            @if !manifest.description.is_empty() { (lines(&manifest.description)) }
            dl.facts {
                dt { "Version" } dd { (text(&manifest.version)) }
                dt { "Source" } dd { (text(source)) }
                @if let Some(path) = plugin.path() {
                    dt { "File" } dd { (text(&path.to_string_lossy())) }
                }
                dt { "SHA-256" } dd { code { (plugin.digest()) } }
                @for skipped in plugin.skipped() { dt { "Left out" } dd { (text(skipped)) } }
            }
        }
    }
}

fn tool_card(tool: &Tool) -> Markup {
    html! {
        section.card {
            div.row.spread {
                strong { (text(tool.name())) }
                a href=(item_path("/tools", tool.name())) { "Try it" }
            }
            (lines(&tool.manifest().description))
            p.muted { "Requests " (text(&requests(tool))) }
        }
    }
}

/// What a plugin requests, beside what it holds.
fn permissions(app: &App, plugin: &Plugin, tools: &[&Arc<Tool>], grants: &[HeldGrant]) -> Markup {
    let requested: BTreeSet<_> = tools
        .iter()
        .flat_map(|tool| &tool.manifest().capabilities)
        .map(ToString::to_string)
        .collect();

    // A grant names either a plugin or one of its tools.
    let is_own_name = |name| name == plugin.name() || tools.iter().any(|tool| tool.name() == name);
    let held: Vec<_> = grants
        .iter()
        .filter(|grant| is_own_name(grant.plugin.as_str()))
        .collect();

    html! {
        div.permissions {
            div {
                h3 { "Requests" }
                @for request in &requested { div { code { (text(request)) } } }
                @if let Some(tool) = tools.first().filter(|_| requested.is_empty()) {
                    span.muted { (requests(tool)) }
                }
            }
            div {
                h3 { "Holds" }
                @for grant in &held { (grant_row(app, grant)) }
                @if held.is_empty() { span.muted { "no grants" } }
                @if plugin.is_built_in() {
                    div.muted { "Built-in tools need none to use the workspace." }
                }
            }
        }
        @if plugin.mixes_files_and_network() {
            p.notice { "It requests both files and the network, so it could send what it reads." }
        }
    }
}

fn grant_row(app: &App, grant: &HeldGrant) -> Markup {
    let tooltip = "Takes back this, and all that it covers, in every workspace";
    html! {
        div.row.spread {
            span { code { (text(&spell(grant))) } " " span.muted { (text(&extent(grant))) } }
            @if grant.source != Source::Config {
                form method="post" action={ (item_path("/plugins", &grant.plugin)) "/revoke" } {
                    (app.csrf_input())
                    input type="hidden" name="capability" value=(grant.capability);
                    button.danger title=(tooltip) { "Revoke" }
                }
            }
        }
    }
}
