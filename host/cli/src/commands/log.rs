//! `toolpen log`.

use anyhow::{Result, ensure};
use toolpen_runtime::{AuditEntry, Host, visible};

use crate::entries::{Filter, row};
use crate::terminal::{note, print, print_json, print_table};
use crate::wording::word;

#[derive(clap::Args)]
pub struct Log {
    /// Show everything about this call, question or change
    id: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: Filter,
    /// Show the newest N entries
    #[arg(long, short = 'n', value_name = "N", default_value_t = 100)]
    limit: usize,
}

impl Log {
    pub fn run(self, host: &Host) -> Result<()> {
        let mut entries = self
            .filter
            .newest(host, self.id.as_deref(), self.limit, |entry| {
                self.id.as_ref().is_none_or(|id| {
                    entry.id == *id || [&entry.question, &entry.change].contains(&&self.id)
                })
            })?;
        entries.reverse();
        ensure!(
            self.id.is_none() || !entries.is_empty(),
            "the audit log has no entry with this id"
        );

        if self.json {
            print_json(&entries)?;
        } else if self.id.is_some() {
            entries.iter().try_for_each(show_whole)?;
        } else if entries.is_empty() {
            note("The audit log has no such entries.");
        } else {
            print_table(
                ["TIME", "ID", "TOOL", "OUTCOME", "TOOK", "DETAILS"],
                entries.iter().map(row),
            )?;
        }
        Ok(())
    }
}

fn show_whole(entry: &AuditEntry) -> Result<()> {
    for (field, value) in serde_json::to_value(entry)?
        .as_object()
        .into_iter()
        .flatten()
    {
        for item in value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
        {
            print(&format!("{field:13}{}", visible(&word(item))))?;
        }
    }
    Ok(print("")?)
}
