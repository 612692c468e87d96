//! `toolpen changes` and `toolpen undo`.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use toolpen_runtime::{ChangeRecord, Host};

use crate::terminal::{coloured_diff, note, print, print_json, print_table};
use crate::wording::local_time;

#[derive(clap::Args)]
pub struct Changes {
    /// Show the whole diff of this change, or of this question
    id: Option<String>,
    /// Print the list as a JSON array
    #[arg(long, conflicts_with = "id")]
    json: bool,
    /// List the newest N changes
    #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
    limit: usize,
}

#[derive(clap::Args)]
pub struct Undo {
    /// The change, from `toolpen changes` [default: the last one in this workspace]
    id: Option<String>,
    /// Undo every change that its session made, newest first
    #[arg(long)]
    session: bool,
}

impl Changes {
    pub async fn run(self, host: &Host) -> Result<()> {
        if let Some(id) = &self.id {
            return show_diff(host, id).await;
        }

        let changes = host.changes(self.limit).await?;
        if self.json {
            print_json(&changes)?;
        } else if changes.is_empty() {
            note("No tool has changed a file in this workspace.");
        } else {
            print_table(
                ["TIME", "ID", "TOOL", "STATE", "FILES"],
                changes.iter().map(row),
            )?;
        }
        Ok(())
    }
}

async fn show_diff(host: &Host, id: &str) -> Result<()> {
    let (changes, workspace) = host.diff(id).await?;
    let mut diff = changes.diff(workspace.as_deref(), usize::MAX);

    // A pipe gets the exact diff, so that `patch` can apply it.
    let mut output = io::stdout();
    if output.is_terminal() {
        diff = coloured_diff(&diff);
    }
    Ok(output.write_all(diff.as_bytes())?)
}

fn row(change: &ChangeRecord) -> [String; 5] {
    let tool = match &change.undoes {
        Some(undone) => format!("undo of {undone}"),
        None => change.tool.clone(),
    };
    let state = if change.undone_by.is_some() {
        "undone"
    } else {
        "committed"
    };

    [
        local_time(change.time),
        change.id.clone(),
        tool,
        state.into(),
        change.describe(),
    ]
}

impl Undo {
    pub async fn run(self, host: &Host) -> Result<()> {
        let named = match &self.id {
            Some(id) => host.change(id).await?,
            None => host.last_change().await?,
        };
        let changes = if self.session {
            host.session_changes(&named).await?
        } else {
            vec![named]
        };
        ensure!(
            !changes.is_empty(),
            "every change of that session is undone already"
        );

        for change in changes {
            let undo = host.undo(&change.id, "toolpen undo").await?;
            print(&format!(
                "Undid {} ({}): {}.",
                change.id,
                change.tool,
                undo.describe()
            ))?;
        }
        Ok(())
    }
}
