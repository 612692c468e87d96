//! What a person is asked, and what they can answer.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use toolpen_files::Summary;
use toolpen_policy::{Capability, Manifest, Places};

use crate::services::exec::{CommandApproval, SandboxException};
use crate::types::text::{shortened, visible, visible_lines};

/// A stored request for a person's decision. Its `Display` is the text to show them, safe for a terminal.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Question {
    /// What `toolpen approve` takes.
    pub id: String,
    /// When it was first asked.
    pub asked: Timestamp,
    /// When it lapses.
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
    pub(crate) session_lifetime: Duration,
    /// The names that an approval pins to this digest, and the manifest to compare later bytes with.
    pub(crate) pins: Option<(Vec<String>, Manifest)>,
}

/// What a [`Question`] is about.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Topic {
    /// Whether the call may run.
    Permission(Permission),
    /// Whether the changes that it staged may land.
    Changes(Proposal),
}

/// The staged changes of a call that has run. Approval is of these very bytes.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Proposal {
    /// The SHA-256 of the change set.
    pub digest: String,
    /// Every changed path.
    pub files: Vec<Summary>,
    /// A unified diff. It names every path even where its text is cut: [`Host::diff`](crate::Host::diff) has it all.
    pub diff: String,
    /// The `commit:` capabilities that a lasting answer grants.
    pub waivers: Vec<Capability>,
}

/// Everything that a call lacks before it can run.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Permission {
    /// The capabilities that it does not hold, with absolute paths.
    pub capabilities: Vec<Capability>,
    /// The plugin's own words on why this tool wants approval.
    pub reason: Option<String>,
    /// Set when the plugin's bytes are not those that hold its grants.
    pub changed: Option<ChangedPlugin>,
    /// The call already ran once, and failed for want of these capabilities.
    pub escalated: bool,
    /// What it tried in that run and was refused, where that is narrower than what is asked for.
    pub attempts: Vec<Capability>,
    /// The plugin asks to read files and to use the network, so it could send what it reads.
    pub files_meet_network: bool,
    /// What one run of a native command needs beyond capabilities. No answer makes it last.
    pub leave: Option<Box<CommandApproval>>,
    /// The leaves that earlier answers gave this same call.
    #[serde(default)]
    pub(crate) carried_leaves: Vec<CommandApproval>,
    /// What earlier `once` answers gave this same call.
    pub(crate) carried: Vec<Capability>,
}

/// How a plugin differs from the version that was granted.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ChangedPlugin {
    /// The digest of that version.
    pub previous_digest: String,
    /// One line for each change in tools, descriptions and capabilities.
    pub differences: Vec<String>,
    /// What the new bytes would inherit.
    pub inherits: Vec<Capability>,
}

/// A person's decision.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(tag = "decision", rename_all = "lowercase")]
pub enum Answer {
    /// This call only.
    Once,
    /// Until the caller's session ends.
    Session {
        /// How much is remembered.
        scope: Scope,
    },
    /// From now on, in this workspace.
    Always {
        /// How much is remembered.
        scope: Scope,
    },
    /// No.
    Deny {
        /// Words for the model to read.
        reason: Option<String>,
    },
}

/// How much a lasting [`Answer`] covers.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Exactly what was asked.
    #[default]
    Exact,
    /// Its directory, origin or argv prefix.
    Wide,
}

/// Puts questions to a person.
pub trait Approver: Sync {
    /// Who answers, for the audit log.
    fn name(&self) -> &str;

    /// Whether the future of [`ask`](Self::ask) may be dropped when the question is answered somewhere else.
    fn can_be_interrupted(&self) -> bool {
        true
    }

    /// The person's answer, or `None` to leave the question stored and waiting.
    fn ask(&self, question: &Question) -> impl Future<Output = Option<Answer>> + Send;
}

impl Question {
    /// Whether only a person who has read it may answer, and no blanket `--yes`.
    pub fn needs_reading(&self) -> bool {
        let Topic::Permission(permission) = &self.topic else {
            return false;
        };
        let leaves_sandbox = permission
            .leave
            .as_ref()
            .is_some_and(|leave| leave.liberty == SandboxException::Unsandboxed);
        // Nobody may repeat a POST without being told.
        permission.changed.is_some() || leaves_sandbox || !self.effects.is_empty()
    }

    pub(crate) fn changed(&self) -> Option<&ChangedPlugin> {
        match &self.topic {
            Topic::Permission(permission) => permission.changed.as_ref(),
            Topic::Changes(_) => None,
        }
    }

    /// The capabilities that a lasting answer of this scope would remember, as a person would write them.
    pub fn remembers(&self, scope: Scope) -> Vec<String> {
        let mut spellings: Vec<_> = self
            .granted_by(&Answer::Always { scope })
            .iter()
            .map(|c| self.spell(c))
            .collect();
        spellings.dedup();
        spellings
    }

    pub(crate) fn granted_by(&self, answer: &Answer) -> Vec<Capability> {
        match (&self.topic, answer) {
            (_, Answer::Deny { .. }) | (Topic::Changes(_), Answer::Once) => Vec::new(),
            (Topic::Changes(proposal), _) => proposal.waivers.clone(),
            (
                Topic::Permission(permission),
                Answer::Session { scope: Scope::Wide } | Answer::Always { scope: Scope::Wide },
            ) => permission.capabilities.iter().map(widened).collect(),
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

    fn write_permission(&self, f: &mut fmt::Formatter<'_>, permission: &Permission) -> fmt::Result {
        if let Some(changed) = &permission.changed {
            writeln!(
                f,
                "The plugin's file has changed since it was granted (it was {:.12}):",
                changed.previous_digest
            )?;
            if changed.differences.is_empty() {
                writeln!(f, "  its code is different, and its manifest is the same")?;
            }
            for difference in &changed.differences {
                writeln!(f, "  {}", visible(&shortened(difference, 1000)))?;
            }
            for capability in &changed.inherits {
                writeln!(f, "  it would keep {}", self.spell(capability))?;
            }
        }
        if permission.escalated {
            writeln!(
                f,
                "It ran, and failed for want of this. It would run again from the start."
            )?;
        }
        for attempt in &permission.attempts {
            writeln!(f, "  tried      {}", self.spell(attempt))?;
        }
        for capability in &permission.capabilities {
            writeln!(f, "  needs      {}", self.spell(capability))?;
        }
        if let Some(leave) = &permission.leave {
            write!(f, "{leave}")?;
        }
        for effect in &self.effects {
            writeln!(
                f,
                "Warning: this was done already, and would be repeated: {}",
                visible(effect)
            )?;
        }
        if permission
            .capabilities
            .iter()
            .any(|capability| matches!(capability, Capability::Net(_)))
        {
            writeln!(f, "Network requests cannot be staged or undone.")?;
        }
        if let Some(reason) = &permission.reason {
            writeln!(
                f,
                "The plugin says, in its own words: \"{}\"",
                visible(&shortened(reason, 500))
            )?;
        }
        if permission.files_meet_network {
            writeln!(
                f,
                "Warning: this plugin asks for both files and the network, so it could send what it reads."
            )?;
        }
        Ok(())
    }
}

/// A directory is wide already: widening it would hand out its parent.
fn widened(capability: &Capability) -> Capability {
    match capability {
        Capability::Read(path) | Capability::Write(path) if path.is_dir() => capability.clone(),
        _ => capability.widened(),
    }
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wish = match &self.topic {
            Topic::Permission(_) => "asks for approval".into(),
            Topic::Changes(Proposal { files, .. }) if files.len() == 1 => {
                "wants to change 1 path".into()
            }
            Topic::Changes(Proposal { files, .. }) => {
                format!("wants to change {} paths", files.len())
            }
        };
        if self.built_in {
            writeln!(f, "{} (built in) {wish}", self.tool)?;
        } else {
            writeln!(
                f,
                "{} (plugin {}, {:.12}) {wish}",
                self.tool,
                visible(&self.plugin),
                self.digest
            )?;
        }
        if let Some(workspace) = &self.workspace {
            writeln!(f, "  workspace  {}", visible(&workspace.to_string_lossy()))?;
        }
        match &self.topic {
            Topic::Permission(permission) => {
                writeln!(f, "  arguments  {}", visible(&self.arguments))?;
                self.write_permission(f, permission)
            }
            Topic::Changes(proposal) => {
                for effect in &self.effects {
                    writeln!(
                        f,
                        "This was done already, and stands whatever you answer: {}",
                        visible(effect)
                    )?;
                }
                write!(f, "\n{}", visible_lines(&proposal.diff))
            }
        }
    }
}
