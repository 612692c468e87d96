//! What a person is asked. A question is data: each interface renders it in its own way.

mod answer;
mod details;
mod permission;

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use toolpen_files::Summary;
use toolpen_policy::{Capability, Manifest, Places};

pub use self::answer::{Answer, Approver, Scope};
pub use self::details::Detail;
pub(crate) use self::permission::EarlierAnswers;
pub use self::permission::{ChangedPlugin, CommandApproval, Permission, SandboxException};
use super::text::visible;

/// A stored request for a person's decision.
///
/// [`title`](Self::title) and [`details`](Self::details) give what to show. `Display` gives both,
/// and any diff, as plain text that is safe for a terminal.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Question {
    /// What `toolpen approve` takes.
    pub id: String,
    /// When the question was first asked.
    pub asked: Timestamp,
    /// When the question can no longer be answered.
    pub expires: Timestamp,
    /// The tool, as listed.
    pub tool: String,
    /// The tool's plugin.
    pub plugin: String,
    /// The SHA-256 of the plugin.
    pub digest: String,
    /// Whether the plugin is one of Toolpen's own.
    pub built_in: bool,
    /// The call's workspace.
    pub workspace: Option<PathBuf>,
    /// The session that made the call.
    pub caller: String,
    /// The call's arguments as JSON, with long strings cut short.
    pub arguments: String,
    /// What the call has done already that cannot be taken back, such as a POST.
    pub effects: Vec<String>,
    /// What is asked.
    pub topic: Topic,
    /// What a wide answer grants, where that is known. It is fixed when the question is asked, so
    /// that no change on the disk can make it wider than what was shown.
    #[serde(default)]
    pub(crate) widened: Option<Vec<Capability>>,
    /// The config file of the host that asked, where that is known.
    #[serde(default)]
    pub(crate) config: Option<PathBuf>,
    pub(crate) session_lifetime: Duration,
    /// The names that an approval pins to this digest, and the manifest to compare later bytes
    /// with.
    pub(crate) pins: Option<(Vec<String>, Manifest)>,
}

/// What a [`Question`] is about.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Topic {
    /// Whether the call may run.
    Permission(Permission),
    /// Whether the changes that the call staged may land.
    Changes(Proposal),
}

/// The staged changes of a call that has run. An approval is of exactly these bytes.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Proposal {
    /// The SHA-256 of the change set.
    pub digest: String,
    /// Every changed path.
    pub files: Vec<Summary>,
    /// A unified diff, which names every path even where its text is cut short.
    /// [`Host::diff`](crate::Host::diff) has all of it.
    pub diff: String,
    /// The `commit:` capabilities that a lasting answer grants.
    pub waivers: Vec<Capability>,
}

impl Question {
    /// Whether only a person who has read the question may answer, and no blanket `--yes`.
    pub fn needs_reading(&self) -> bool {
        let Topic::Permission(permission) = &self.topic else {
            return false;
        };

        // Running again repeats the effects, and nobody may repeat a POST without being told.
        permission.changed.is_some() || permission.leaves_sandbox() || !self.effects.is_empty()
    }

    /// The capabilities that a lasting answer of this scope would grant, as a person would write
    /// them.
    pub fn remembers(&self, scope: Scope) -> Vec<String> {
        let granted = self.granted_by(&Answer::Always { scope });
        let mut spellings: Vec<_> = granted
            .iter()
            .map(|capability| self.spell(capability))
            .collect();
        spellings.dedup();
        spellings
    }

    pub(crate) fn is_about_changes(&self) -> bool {
        matches!(self.topic, Topic::Changes(_))
    }

    pub(crate) fn permission(&self) -> Option<&Permission> {
        match &self.topic {
            Topic::Permission(permission) => Some(permission),
            Topic::Changes(_) => None,
        }
    }

    /// The capabilities that `answer` gives, for however long it lasts.
    pub(crate) fn granted_by(&self, answer: &Answer) -> Vec<Capability> {
        match (&self.topic, answer) {
            (_, Answer::Deny { .. }) | (Topic::Changes(_), Answer::Once) => Vec::new(),
            (Topic::Changes(proposal), _) => proposal.waivers.clone(),
            (
                Topic::Permission(permission),
                Answer::Session { scope: Scope::Wide } | Answer::Always { scope: Scope::Wide },
            ) => self
                .widened
                .as_ref()
                .unwrap_or(&permission.capabilities)
                .clone(),
            (Topic::Permission(permission), _) => permission.capabilities.clone(),
        }
    }

    fn spell(&self, capability: &Capability) -> String {
        let places = Places {
            workspace: self.workspace.clone(),
            home: None,
        };
        visible(&capability.relative(&places).to_string()).into_owned()
    }
}
