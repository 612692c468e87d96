//! What a guest did, for its result and for the audit log.

use std::path::PathBuf;

use toolpen_policy::Capability;

use crate::services::exec::CommandApproval;

/// How many of each kind of thing are listed. A guest can do any of them in a loop.
const LISTED: usize = 32;

#[derive(Default)]
pub(crate) struct Trace {
    pub read: Vec<PathBuf>,
    pub read_count: u64,
    /// What covers the paths that `read` and `refused` had no room for.
    pub more_under: Option<PathBuf>,
    /// Requests and connections.
    pub requests: Vec<String>,
    /// Native commands that were started.
    pub commands: Vec<String>,
    /// What the last command to be held back would need from a person.
    pub leave: Option<CommandApproval>,
    /// The names of the secrets that were sent.
    pub secrets: Vec<String>,
    pub queries: Vec<String>,
    /// What it did that may have changed something outside, and cannot be taken back.
    pub effects: Vec<String>,
    pub refused: Vec<Refusal>,
    pub refused_count: u64,
    /// Limits that it ran into, and was told of by an error that it may have swallowed.
    pub limits_met: Vec<String>,
    /// Failures of what the host did for it, in more words than WASI's error codes have room for.
    pub problems: Vec<String>,
    pub console: String,
}

/// Something that a guest tried and the sandbox refused.
#[derive(PartialEq)]
pub(crate) struct Refusal {
    /// What it tried, as it spelled it.
    pub attempt: Capability,
    pub reason: String,
    /// The grant that would have let it through, if one would.
    pub cure: Option<Capability>,
}

impl Trace {
    pub(super) fn command(&mut self, line: String, can_write: bool) {
        if can_write {
            list(&mut self.effects, format!("ran {line}"));
        }
        list(&mut self.commands, line);
    }

    pub(super) fn refuse(&mut self, refusal: Refusal) {
        if !self.refused.contains(&refusal) {
            self.refused_count += 1;
            self.refused
                .extend(Some(refusal).filter(|_| self.refused_count <= LISTED as u64));
        }
    }
}

/// Adds `line` to one of a trace's lists, unless it is there. A full list says that there were more.
pub(super) fn list(lines: &mut Vec<String>, line: String) {
    if lines.len() <= LISTED && !lines.contains(&line) {
        lines.push(if lines.len() < LISTED {
            line
        } else {
            "and more".into()
        });
    }
}
