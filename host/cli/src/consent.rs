//! What a person is shown before a plugin is installed, and their answer.

use std::io::{self, IsTerminal};

use toolpen_install::{Handover, Offer, UserSidecar};
use toolpen_runtime::{Plugin, visible};

use crate::terminal::{choose, note, print_lines};
use crate::wording::{implicit_requests, quoted, spell_with_extent};

/// Prints the facts that the host knows about an offer, and then what the plugin would get.
pub fn show(offer: &Offer) -> io::Result<()> {
    let mut lines = provenance(offer);
    match offer.handover() {
        Some(handover) => lines.extend(changes(handover)),
        None => lines.extend(tools(offer.plugin())),
    }
    print_lines(&lines)
}

fn provenance(offer: &Offer) -> Vec<String> {
    let plugin = offer.plugin();
    let locked = offer.locked();
    let signed = match &locked.key {
        Some(key) => format!("by {key}"),
        None => "not checked: no key is pinned".into(),
    };
    let mut lines = vec![
        format!("{} {}", plugin.name(), plugin.manifest().version),
        format!("  from      {}", locked.source),
        format!("  sha256    {}", locked.sha256),
        format!("  signed    {signed}"),
    ];

    if let Some(sidecar) = offer.user_sidecar() {
        lines.push(format!("  keeps     {}", describe_user_sidecar(sidecar)));
    }

    let mut warn = |warning: &str| lines.push(format!("  warning   {warning}"));
    if offer.lacks_sidecar() {
        warn("its .toml file was not kept, since you had changed it. `toolpen sync` fetches it");
    }
    if offer.overwrites_unlocked_wasm() {
        warn("it overwrites a .wasm file that the lockfile does not name, and keeps no copy");
    }
    if plugin.mixes_files_and_network() {
        warn("it requests both files and the network, so it could send what it reads");
    }
    lines
}

/// The plugin's tools and what they request, with the plugin's own text set apart.
fn tools(plugin: &Plugin) -> Vec<String> {
    let mut lines: Vec<_> = quoted("    ", &plugin.manifest().description).collect();
    for tool in &plugin.manifest().tools {
        lines.push(format!("  tool      {}", tool.name));
        lines.extend(quoted("    ", &tool.description));

        for request in &tool.capabilities {
            lines.push(format!("    requests {request}"));
        }
        if tool.capabilities.is_empty() {
            lines.push(format!("    requests {}", implicit_requests(plugin)));
        }
    }
    lines
}

/// What differs from the installed version, and what the new version takes over.
fn changes(handover: &Handover) -> Vec<String> {
    let mut lines = Vec::new();
    for difference in handover.differences() {
        lines.push(format!("  changed   {difference}"));
    }
    if handover.differences().is_empty() {
        lines.push("  changed   its code, but none of its tools, descriptions or requests".into());
    }

    for grant in handover.grants() {
        lines.push(format!("  inherits  {}", spell_with_extent(grant)));
    }
    if handover.has_state() {
        lines.push("  inherits  its stored state".into());
    }
    lines.push("  inherits  whatever a server's --allow flags give it".into());
    lines
}

fn describe_user_sidecar(sidecar: &UserSidecar) -> String {
    let path = sidecar.path.display();
    if sidecar.overrides_source {
        format!("your own {path}, in place of the source's .toml file")
    } else {
        format!("your own {path}")
    }
}

/// Says that a plugin loads with the user's sidecar, in a command that shows no offer.
pub fn note_user_sidecar(name: &str, sidecar: Option<&UserSidecar>) {
    if let Some(sidecar) = sidecar {
        note(&format!("{name} keeps {}.", describe_user_sidecar(sidecar)));
    }
}

/// Whether `--yes` was given, or the person at the terminal agrees.
pub fn agrees(yes: bool, question: &str) -> bool {
    if yes {
        return true;
    }

    let answer = ask(question);
    match answer {
        None => {
            note("Not confirmed, so nothing was changed. Confirm at a terminal, or with --yes.")
        }
        Some(false) => note("Declined, so nothing was changed."),
        Some(true) => {}
    }
    answer == Some(true)
}

/// Who agreed, for the audit log.
pub fn given_by(yes: bool) -> &'static str {
    if yes { "--yes" } else { "terminal" }
}

/// Asks for a yes or a no, if a person is there to give one.
pub fn ask(question: &str) -> Option<bool> {
    if !io::stderr().is_terminal() {
        return None;
    }
    Some(choose(&visible(question), &["Yes", "No"])? == 0)
}
