//! Choosing and summarising entries of the audit log, for the terminal and the review page.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime, civil};
use toolpen_runtime::policy::{Capability, Places};
use toolpen_runtime::{AuditEntry, Event, Host, LogFilter, Status};

use crate::wording::{local_time, spell_value};

/// A row lists this many of an entry's paths, commands or requests.
const ITEMS_IN_ROW: usize = 3;

/// Which entries of the audit log to show.
#[derive(clap::Args)]
pub struct Filter {
    /// Only this plugin, or this tool
    #[arg(long)]
    pub plugin: Option<String>,
    /// Only calls that may have touched, or were refused, this file or something under this
    /// directory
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
    /// The newest `limit` entries that pass this filter, contain `id`, and are accepted by `keep`.
    ///
    /// This fails if the path is relative and the host has no workspace.
    pub fn newest(
        &self,
        host: &Host,
        id: Option<&str>,
        limit: usize,
        mut keep: impl FnMut(&AuditEntry) -> bool,
    ) -> Result<Vec<AuditEntry>> {
        let path = self.path.as_deref();
        let path = path.map(|path| PathFilter::new(host, path)).transpose()?;

        // The log skips the lines that lack these texts without parsing them.
        let outcome = self.outcome.as_ref().map(spell_value);
        let texts = [id, self.plugin.as_deref(), outcome.as_deref()];
        let prefilter = LogFilter {
            texts: texts.into_iter().flatten().map(Into::into).collect(),
            file_name: path.as_ref().and_then(|path| path.file_name.clone()),
            since: self.since,
        };

        let entries = host.search_log(&prefilter, limit, |entry| {
            self.matches_call(entry)
                && path.as_ref().is_none_or(|path| path.matches(entry))
                && keep(entry)
        });
        Ok(entries?)
    }

    fn matches_call(&self, entry: &AuditEntry) -> bool {
        let has_name = |name: &String| entry.plugin == *name || entry.tool == *name;
        let has_outcome = |outcome| entry.outcome == Some(outcome);
        self.plugin.as_ref().is_none_or(has_name) && self.outcome.is_none_or(has_outcome)
    }
}

/// The value of `--path`, in the forms in which the log may hold it.
struct PathFilter {
    /// The path as it was given, and with its links resolved. Each is held as a `write:`
    /// capability, which covers every read and write beneath the path.
    forms: Vec<Capability>,
    /// A name that every matching entry contains. An entry splits a path into its workspace and
    /// the rest, so nothing longer than one name is sure to appear whole.
    file_name: Option<String>,
}

impl PathFilter {
    fn new(host: &Host, path: &Path) -> Result<Self> {
        let places = Places {
            workspace: host.workspace().map(Into::into),
            home: None,
        };
        let given = Capability::Write(path.into())
            .anchored(&places)
            .context("there is no workspace here, so --path must be absolute")?;
        let mut forms = vec![given];
        let mut file_name = path.file_name();

        // The log records the file that a link led to.
        let base = host.workspace().unwrap_or(Path::new("/"));
        if let Ok(resolved) = base.join(path).canonicalize() {
            file_name = file_name.filter(|name| resolved.ends_with(name));
            forms.push(Capability::Write(resolved));
        }

        Ok(Self {
            forms,
            file_name: file_name.and_then(|name| name.to_str()).map(Into::into),
        })
    }

    fn matches(&self, entry: &AuditEntry) -> bool {
        self.forms.iter().any(|form| may_have_touched(entry, form))
    }
}

/// Whether an entry names a path that `wanted` covers, or omits paths among which one may be.
fn may_have_touched(entry: &AuditEntry, wanted: &Capability) -> bool {
    let places = Places {
        workspace: entry.workspace.as_ref().map(Into::into),
        home: None,
    };
    let anchor = |path: &String| Capability::Write(Path::new(".").join(path)).anchored(&places);

    let omitted = entry.more_under.as_ref().and_then(anchor);
    if omitted.as_ref().is_some_and(|under| under.covers(wanted)) {
        return true;
    }

    let touched = entry.read.iter().chain(&entry.written).filter_map(anchor);
    let refused = entry
        .refused
        .iter()
        .filter_map(|spelling| spelling.parse::<Capability>().ok()?.anchored(&places));
    touched
        .chain(omitted)
        .chain(refused)
        .any(|path| wanted.covers(&path))
}

/// An entry in brief: its time, id, tool, outcome, duration and details.
pub fn row(entry: &AuditEntry) -> [String; 6] {
    let tool = if entry.tool.is_empty() {
        &entry.plugin
    } else {
        &entry.tool
    };
    let outcome = match (entry.event, &entry.answer) {
        (Event::Call, _) => spell_value(&entry.outcome),
        (_, Some(_)) => format!("answer: {}", spell_value(&entry.decision)),
        (event, None) => spell_value(&event),
    };
    let duration = match entry.duration_us {
        Some(micros) => format!("{:.1?}", Duration::from_micros(micros)),
        None => String::new(),
    };

    [
        local_time(entry.time),
        entry.id.clone(),
        tool.clone(),
        outcome,
        duration,
        details(entry),
    ]
}

/// The start of whichever of an entry's lists matters most.
fn details(entry: &AuditEntry) -> String {
    let activity = |service: &str| entry.activity.get(service).map_or(&[][..], Vec::as_slice);
    let mut lists = vec![
        ("refused ", entry.refused.as_slice()),
        ("wrote ", entry.written.as_slice()),
        ("ran ", activity("commands")),
        ("", activity("requests")),
        ("", activity("queries")),
    ];

    // A service that is not named above is shown too. A secret only accompanies a request.
    for (service, items) in &entry.activity {
        if service != "secrets" {
            lists.push(("", items.as_slice()));
        }
    }
    lists.push(("read ", entry.read.as_slice()));

    let (label, items) = lists
        .into_iter()
        .find(|(_, items)| !items.is_empty())
        .unwrap_or(("", &entry.capabilities));

    let shown = &items[..items.len().min(ITEMS_IN_ROW)];
    let more = if shown.len() < items.len() {
        ", …"
    } else {
        ""
    };
    format!("{label}{}{more}", shown.join(", "))
}

/// Reads an outcome as the log spells it.
pub fn outcome(text: &str) -> Result<Status, serde_json::Error> {
    serde_json::from_value(text.into())
}

/// Reads a time ago, a date or a time.
pub fn since(text: &str) -> Result<Timestamp> {
    if let Ok(timestamp) = text.parse() {
        return Ok(timestamp);
    }

    let ago = || ZonedDateTime::now().checked_sub(text.parse::<Span>()?.abs());
    let local = || {
        text.parse::<civil::DateTime>()?
            .to_zoned_datetime(TimeZone::system())
    };
    let time = ago()
        .or_else(|_| local())
        .ok()
        .context("expected a time ago, such as 2h or 3 days, or a date, such as 2026-05-01")?;
    Ok(time.timestamp())
}
