//! What a person is shown before a plugin is installed, and their answer.

use std::io::{self, IsTerminal};

use anyhow::Result;
use console::Term;
use dialoguer::Select;
use dialoguer::theme::ColorfulTheme;
use toolpen_runtime::{Plugin, PluginKind, visible};

use super::lockfile::Locked;
use crate::terminal::{note, print};

/// The facts that the host knows about a version.
pub fn provenance(plugin: &Plugin, locked: &Locked) -> Vec<String> {
    let signed = locked
        .key
        .as_ref()
        .map_or("not checked: no key is pinned".into(), |key| {
            format!("by {key}")
        });
    let mut lines = vec![
        format!("{} {}", plugin.name(), plugin.manifest().version),
        format!("  from      {}", locked.source),
        format!("  sha256    {}", locked.sha256),
        format!("  signed    {signed}"),
    ];
    if plugin.mixes_files_and_network() {
        lines.push(
            "  warning   it requests both files and the network, so it could send what it reads"
                .into(),
        );
    }
    lines
}

/// Its tools and what they request, with its own words set apart.
pub fn tools(plugin: &Plugin) -> Vec<String> {
    let quoted = |words: &str| {
        words
            .lines()
            .map(|line| format!("    | {line}"))
            .collect::<Vec<_>>()
    };
    let mut lines = quoted(&plugin.manifest().description);
    for tool in &plugin.manifest().tools {
        lines.push(format!("  tool      {}", tool.name));
        lines.extend(quoted(&tool.description));
        lines.extend(
            tool.capabilities
                .iter()
                .map(|request| format!("    requests {request}")),
        );
        if tool.capabilities.is_empty() {
            let request = if plugin.kind() == PluginKind::Sdk {
                "nothing"
            } else {
                "what you allow it"
            };
            lines.push(format!("    requests {request}"));
        }
    }
    lines
}

/// Prints lines that may hold a plugin's words. None of them can act on the terminal or start a line of its own.
pub fn show(lines: &[String]) -> Result<()> {
    Ok(lines.iter().try_for_each(|line| print(&visible(line)))?)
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

/// Yes or no, if anybody is there to say.
pub fn ask(question: &str) -> Option<bool> {
    if !io::stderr().is_terminal() {
        return None;
    }
    // Nothing is selected at first, so that an Enter typed ahead agrees to nothing.
    let theme = ColorfulTheme::default();
    let menu = Select::with_theme(&theme)
        .with_prompt(visible(question))
        .items(["Yes", "No"]);
    let chosen = menu
        .interact_opt()
        .inspect_err(|_| drop(Term::stderr().show_cursor()))
        .ok()??;
    Some(chosen == 0)
}
