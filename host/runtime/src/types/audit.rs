//! The entries of the audit log.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use toolpen_policy::Capability;

use super::outcome::Status;
use super::question::Answer;
use super::text::new_id;

const FORMAT: u32 = 1;

/// One line of the audit log. It never holds arguments, results or a secret's value.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
#[non_exhaustive]
pub struct AuditEntry {
    /// The version of this format.
    pub format: u32,
    /// When the event began.
    pub time: Timestamp,
    /// The id of the call, or of this entry when it is not about a call.
    pub id: String,
    /// What happened.
    pub event: Event,
    /// The tool, as listed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tool: String,
    /// The tool's plugin.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub plugin: String,
    /// The SHA-256 of the plugin.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub digest: String,
    /// The workspace, which the entry's relative paths start from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    /// The session that made the call.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub caller: String,
    /// What was decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Verdict>,
    /// Who decided: a grant's source, or whoever answered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by: Vec<String>,
    /// The capabilities that the decision was about.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<String>,
    /// The question that was asked or answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// The answer that was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<Answer>,
    /// The first files opened and directories listed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<String>,
    /// How many were read in all, when `read` does not hold them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_count: Option<u64>,
    /// The deepest path that covers all the paths that `read` and `refused` leave out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more_under: Option<String>,
    /// Every path that was changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub written: Vec<String>,
    /// The id of the change set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<String>,
    /// The first things that the call did through each service, under the service's own key:
    /// `requests`, `commands`, `queries` or `secrets`.
    #[serde(flatten)]
    pub activity: BTreeMap<String, Vec<String>>,
    /// What the sandbox refused, spelled as capabilities.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<String>,
    /// How many refusals there were in all, when `refused` does not hold them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused_count: Option<u64>,
    /// How the call ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Status>,
    /// How long the call took, in microseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_us: Option<u64>,
}

/// What an [`AuditEntry`] records.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// A call that can have effects is about to run, or one is about to commit its state.
    Start,
    /// A call has ended.
    #[default]
    Call,
    /// A person answered a question.
    Answer,
    /// A change set is about to be committed.
    Commit,
    /// A change set is about to be undone.
    Undo,
    /// A commit or an undo that had begun has been taken back.
    RollBack,
    /// A commit or an undo was refused, or failed.
    NotCommitted,
    /// A person granted a capability.
    Grant,
    /// A person took grants back.
    Revoke,
    /// A rebuilt plugin took over the grants of its last build.
    Carry,
    /// A person installed a plugin, which took over nothing.
    Install,
    /// A person confirmed another version of a plugin, which took over its grants and state.
    Update,
    /// A person removed a plugin, and its grants with it.
    Remove,
    /// A person set a secret.
    SetSecret,
    /// A person removed a secret.
    RemoveSecret,
}

/// What was decided about a call or a change.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The action may go ahead.
    Allow,
    /// A person must decide.
    Ask,
    /// The action is refused.
    Deny,
}

impl AuditEntry {
    pub(crate) fn new(event: Event) -> Self {
        Self {
            format: FORMAT,
            time: Timestamp::now(),
            id: new_id(),
            event,
            ..Self::default()
        }
    }

    /// An entry about what `by` did to a plugin or to its grants.
    pub(crate) fn about_plugin(
        event: Event,
        plugin: &str,
        workspace: Option<&Path>,
        by: &str,
        capabilities: &[Capability],
    ) -> Self {
        Self {
            plugin: plugin.to_owned(),
            workspace: workspace.map(|path| path.display().to_string()),
            by: vec![by.to_owned()],
            capabilities: capabilities.iter().map(ToString::to_string).collect(),
            ..Self::new(event)
        }
    }
}

/// A path as entries spell it: relative to the workspace, when it is inside.
pub(crate) fn logged_path(path: &Path, workspace: Option<&Path>) -> String {
    let path = relative_path(path, workspace);
    if path.as_os_str().is_empty() {
        ".".into()
    } else {
        path.to_string_lossy().into_owned()
    }
}

/// `path` relative to the workspace, when it is inside.
pub(crate) fn relative_path<'a>(path: &'a Path, workspace: Option<&Path>) -> &'a Path {
    workspace
        .and_then(|workspace| path.strip_prefix(workspace).ok())
        .unwrap_or(path)
}
