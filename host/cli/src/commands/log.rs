//! `toolpen log`.

use std::slice;

use anyhow::{Result, ensure};
use serde_json::Value;
use toolpen_runtime::{AuditEntry, Host, visible};

use crate::entries::{Filter, row};
use crate::terminal::{note, print, print_json, print_table};
use crate::wording::spell_value;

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
        let has_id = |entry: &AuditEntry| match &self.id {
            Some(id) => entry.id == *id || entry.question == self.id || entry.change == self.id,
            None => true,
        };
        let id = self.id.as_deref();
        let mut entries = self.filter.newest(host, id, self.limit, has_id)?;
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

/// Prints every field of an entry, with a line for each item of a list.
fn show_whole(entry: &AuditEntry) -> Result<()> {
    let entry = serde_json::to_value(entry)?;
    for (field, value) in entry.as_object().into_iter().flatten() {
        let items = match value {
            Value::Array(items) => items.as_slice(),
            single => slice::from_ref(single),
        };
        for item in items {
            print(&format!("{field:13}{}", visible(&spell_value(item))))?;
        }
    }
    Ok(print("")?)
}
