//! What a guest did, for its result and for the audit log.

use std::collections::BTreeMap;
use std::path::PathBuf;

use toolpen_policy::Capability;

use crate::types::question::Permission;

/// How many of each kind of thing are listed. A guest can do any of them in a loop.
const LISTED: usize = 32;

#[derive(Default)]
pub(crate) struct Activity {
    /// The first files that were opened and directories that were listed.
    pub read: Vec<PathBuf>,
    pub read_count: u64,
    /// The path that covers those that `read` and `refused` had no room for.
    pub more_under: Option<PathBuf>,
    /// What the guest did through each service, under the service's key in the audit log.
    pub facts: BTreeMap<String, Vec<String>>,
    /// What may have changed something outside, and cannot be taken back.
    pub effects: Vec<String>,
    pub refused: Vec<Refusal>,
    pub refused_count: u64,
    /// What a service would need from a person, besides capabilities, to go further.
    pub needs: Option<Box<Permission>>,
    /// Limits that the guest reached. It got an error for each, which it may have swallowed.
    pub limits_met: Vec<String>,
    /// Failures of what the host did for the guest, in more detail than WASI's error codes have.
    pub problems: Vec<String>,
    /// The end of what the guest printed.
    pub console: String,
}

/// Something that a guest tried and the sandbox refused.
#[derive(PartialEq)]
pub(crate) struct Refusal {
    /// What the guest tried, as it spelled it.
    pub attempt: Capability,
    pub reason: String,
    /// The grant that would have allowed the attempt, if one would.
    pub missing_grant: Option<Capability>,
}

impl Activity {
    /// Adds `line` to the audit entry's list that is called `key`.
    pub(in crate::services) fn log(&mut self, key: &str, line: String) {
        add_distinct(self.facts.entry(key.to_owned()).or_default(), line);
    }

    pub(in crate::services) fn refuse(&mut self, refusal: Refusal) {
        if self.refused.contains(&refusal) {
            return;
        }

        self.refused_count += 1;
        if self.refused.len() < LISTED {
            self.refused.push(refusal);
        }
    }
}

/// Adds `line` to one of an activity's lists, unless it is there. A full list says that there were
/// more.
pub(in crate::services) fn add_distinct(lines: &mut Vec<String>, line: String) {
    if lines.len() <= LISTED && !lines.contains(&line) {
        lines.push(if lines.len() < LISTED {
            line
        } else {
            "and more".into()
        });
    }
}
