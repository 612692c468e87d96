//! Choosing entries of the audit log and summing them up, for the terminal and the review page alike.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime, civil};
use toolpen_runtime::policy::{Capability, Places};
use toolpen_runtime::{AuditEntry, Event, Host, LogFilter, Status};

use crate::wording::{local_time, word};

/// Which entries of the audit log to show.
#[derive(clap::Args)]
pub struct Filter {
    /// Only this plugin, or this tool
    #[arg(long)]
    pub plugin: Option<String>,
    /// Only calls that may have touched, or were refused, this file or something under this directory
    #[arg(long)]
    pub path: Option<PathBuf>,
    /// Only since this long ago (2h, 3 days) or this date or time (2026-05-01)
    #[arg(long, value_parser = since)]
    pub since: Option<Timestamp>,
    /// Only calls that ended like this, such as done, failed, denied or timed_out
    #[arg(long, value_parser = outcome)]
    pub outcome: Option<Status>,
}

impl Filter {
    /// The newest `limit` entries that pass and that `keep` accepts, each of which must have `id` in it.
    ///
    /// This fails if the path is relative and the host has no workspace.
    pub fn newest(
        &self,
        host: &Host,
        id: Option<&str>,
        limit: usize,
        mut keep: impl FnMut(&AuditEntry) -> bool,
    ) -> Result<Vec<AuditEntry>> {
        let places = Places {
            workspace: host.workspace().map(Into::into),
            home: None,
        };
        let named = self
            .path
            .as_ref()
            .and_then(|path| Capability::Write(path.into()).anchored(&places));
        ensure!(
            named.is_some() == self.path.is_some(),
            "there is no workspace here, so --path must be absolute"
        );
        // The log has what a link led to.
        let real = self.path.as_ref().and_then(|it| {
            host.workspace()
                .unwrap_or(Path::new("/"))
                .join(it)
                .canonicalize()
                .ok()
        });

        // An entry has a path in two parts, its workspace and the rest, so only a single name is sure to be whole.
        let file_name = self.path.as_deref().and_then(Path::file_name);
        let file_name =
            file_name.filter(|&name| real.as_ref().is_none_or(|real| real.ends_with(name)));
        let file_name = file_name.and_then(|name| name.to_str()).map(Into::into);
        let wanted: Vec<_> = named
            .into_iter()
            .chain(real.map(Capability::Write))
            .collect();
        let outcome = self.outcome.as_ref().map(word);
        let texts = [id, self.plugin.as_deref(), outcome.as_deref()]
            .into_iter()
            .flatten()
            .map(Into::into);
        Ok(host.search_log(
            &LogFilter {
                texts: texts.collect(),
                file_name,
                since: self.since,
            },
            limit,
            |entry| {
                self.plugin
                    .as_ref()
                    .is_none_or(|name| entry.plugin == *name || entry.tool == *name)
                    && self
                        .outcome
                        .is_none_or(|outcome| entry.outcome == Some(outcome))
                    && (wanted.is_empty()
                        || wanted.iter().any(|wanted| may_have_touched(entry, wanted)))
                    && keep(entry)
            },
        )?)
    }
}

/// Whether an entry names a path that `wanted` covers, or leaves out some that it may.
fn may_have_touched(entry: &AuditEntry, wanted: &Capability) -> bool {
    let places = Places {
        workspace: entry.workspace.as_ref().map(Into::into),
        home: None,
    };
    let spelled = |path: &String| Capability::Write(Path::new(".").join(path));
    let named = entry
        .read
        .iter()
        .chain(&entry.written)
        .chain(&entry.more_under)
        .map(spelled);
    let refused = entry
        .refused
        .iter()
        .filter_map(|spelling| spelling.parse().ok());
    let more = entry
        .more_under
        .as_ref()
        .and_then(|path| spelled(path).anchored(&places));
    more.is_some_and(|more| more.covers(wanted))
        || named
            .chain(refused)
            .filter_map(|path| path.anchored(&places))
            .any(|path| wanted.covers(&path))
}

/// An entry in brief: its time, id, tool, outcome, duration and details.
pub fn row(entry: &AuditEntry) -> [String; 6] {
    let outcome = match (entry.event, &entry.answer) {
        (Event::Call, _) => word(&entry.outcome),
        (_, Some(_)) => format!("answer: {}", word(&entry.decision)),
        (event, None) => word(&event),
    };
    let (label, items) = [
        ("refused ", &entry.refused),
        ("wrote ", &entry.written),
        ("ran ", &entry.commands),
        ("", &entry.requests),
        ("", &entry.queries),
        ("read ", &entry.read),
    ]
    .into_iter()
    .find(|(_, items)| !items.is_empty())
    .unwrap_or(("", &entry.capabilities));
    let more = if items.len() > 3 { ", …" } else { "" };
    [
        local_time(entry.time),
        entry.id.clone(),
        if entry.tool.is_empty() {
            &entry.plugin
        } else {
            &entry.tool
        }
        .clone(),
        outcome,
        entry
            .duration_us
            .map(|micros| format!("{:.1?}", Duration::from_micros(micros)))
            .unwrap_or_default(),
        format!("{label}{}{more}", items[..items.len().min(3)].join(", ")),
    ]
}

/// Reads an outcome as the log spells it.
pub fn outcome(text: &str) -> Result<Status, serde_json::Error> {
    serde_json::from_value(text.into())
}

/// Reads a time ago, a date or a time.
pub fn since(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || ZonedDateTime::now().checked_sub(text.parse::<Span>()?.abs());
    let local = || {
        text.parse::<civil::DateTime>()?
            .to_zoned_datetime(TimeZone::system())
    };
    let time = text
        .parse()
        .or_else(|_| ago().or_else(|_| local()).map(|zoned| zoned.timestamp()));
    time.map_err(|_| "expected a time ago, such as 2h or 3 days, or a date, such as 2026-05-01")
}
