//! The facts that every interface shows about a question, and their form in plain text.

use std::fmt;

use toolpen_policy::Capability;

use super::{ChangedPlugin, CommandApproval, Permission, Question, SandboxException, Topic};
use crate::types::text::{command_line, shortened, visible, visible_lines};

/// One fact about a [`Question`]. Its text is on one line, and has nothing that can act on a
/// terminal.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Detail {
    /// A named value, such as a capability that the call needs.
    Field {
        /// What the value is.
        label: &'static str,
        /// The value.
        value: String,
    },
    /// A sentence from the host.
    Notice(String),
    /// A sentence from the host about a risk in approving.
    Warning(String),
    /// The plugin's own text, which must be set apart from what the host knows.
    PluginQuote(String),
}

impl Question {
    /// What the tool wants, as a phrase such as "wants to change 2 paths".
    pub fn request(&self) -> String {
        match &self.topic {
            Topic::Permission(_) => "asks for approval".into(),
            Topic::Changes(proposal) if proposal.files.len() == 1 => {
                "wants to change 1 path".into()
            }
            Topic::Changes(proposal) => format!("wants to change {} paths", proposal.files.len()),
        }
    }

    /// The tool, its plugin and its request, on one line.
    pub fn title(&self) -> String {
        let origin = if self.built_in {
            "built in".into()
        } else {
            format!("plugin {}, {:.12}", visible(&self.plugin), self.digest)
        };

        format!("{} ({origin}) {}", self.tool, self.request())
    }

    /// All that a person must be shown before they answer, apart from the title and any diff.
    pub fn details(&self) -> Vec<Detail> {
        let mut details = Vec::new();
        if let Some(workspace) = &self.workspace {
            details.push(field("workspace", &workspace.to_string_lossy()));
        }

        match &self.topic {
            Topic::Permission(permission) => {
                details.push(field("arguments", &self.arguments));
                self.add_permission(&mut details, permission);
            }
            Topic::Changes(_) => details.extend(self.effects.iter().map(|effect| {
                Detail::Notice(format!(
                    "This was done already, and stands whatever you answer: {}",
                    visible(effect)
                ))
            })),
        }

        details
    }

    fn add_permission(&self, details: &mut Vec<Detail>, permission: &Permission) {
        if let Some(changed) = &permission.changed {
            self.add_changed_plugin(details, changed);
        }

        if permission.escalated {
            let notice = "The call failed because it lacks this permission. It would run again from the start.";
            details.push(Detail::Notice(notice.into()));
        }
        details.extend(self.capability_fields("tried", &permission.attempts));
        details.extend(self.capability_fields("needs", &permission.capabilities));

        if let Some(command) = &permission.command {
            add_command(details, command);
        }

        for effect in &self.effects {
            details.push(Detail::Warning(format!(
                "this was done already, and would be repeated: {}",
                visible(effect)
            )));
        }
        if permission
            .capabilities
            .iter()
            .any(|capability| matches!(capability, Capability::Net(_)))
        {
            details.push(Detail::Notice(
                "Network requests cannot be staged or undone.".into(),
            ));
        }

        if let Some(reason) = &permission.reason {
            details.push(Detail::PluginQuote(
                visible(&shortened(reason, 500)).into_owned(),
            ));
        }
        if permission.files_meet_network {
            let warning =
                "this plugin asks for both files and the network, so it could send what it reads.";
            details.push(Detail::Warning(warning.into()));
        }
    }

    fn add_changed_plugin(&self, details: &mut Vec<Detail>, changed: &ChangedPlugin) {
        details.push(Detail::Notice(format!(
            "The plugin's file has changed since it was granted (it was {:.12}):",
            changed.previous_digest
        )));

        if changed.differences.is_empty() {
            details.push(field(
                "changed",
                "its code or the .toml file beside it is different, and its manifest is the same",
            ));
        }
        for difference in &changed.differences {
            details.push(field("changed", &shortened(difference, 1000)));
        }

        details.extend(self.capability_fields("it would keep", &changed.inherits));
    }

    fn capability_fields(
        &self,
        label: &'static str,
        capabilities: &[Capability],
    ) -> impl Iterator<Item = Detail> {
        capabilities.iter().map(move |capability| Detail::Field {
            label,
            value: self.spell(capability),
        })
    }
}

fn add_command(details: &mut Vec<Detail>, approval: &CommandApproval) {
    const ONE_RUN: &str =
        "Its writes cannot be staged or undone. This is for one run, and is never remembered.";

    details.push(field("command", &command_line(&approval.command)));
    for (label, text) in [
        ("in", &approval.workdir),
        ("input", &approval.stdin),
        ("because", &approval.why),
    ] {
        if let Some(text) = text {
            details.push(field(label, &shortened(text, 4000)));
        }
    }

    details.push(match approval.exception {
        SandboxException::Write => Detail::Notice(format!("This command would change files directly. {ONE_RUN}")),
        SandboxException::Unsandboxed => Detail::Warning(format!(
            "this command would run OUTSIDE THE SANDBOX, with all your files and the network. {ONE_RUN}"
        )),
    });
}

fn field(label: &'static str, value: &str) -> Detail {
    Detail::Field {
        label,
        value: visible(value).into_owned(),
    }
}

impl fmt::Display for Detail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field { label, value } => write!(f, "  {label:10} {value}"),
            Self::Notice(text) => f.write_str(text),
            Self::Warning(text) => write!(f, "Warning: {text}"),
            Self::PluginQuote(text) => write!(f, "The plugin says, in its own words: \"{text}\""),
        }
    }
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.title())?;
        for detail in self.details() {
            writeln!(f, "{detail}")?;
        }

        match &self.topic {
            Topic::Permission(_) => Ok(()),
            Topic::Changes(proposal) => write!(f, "\n{}", visible_lines(&proposal.diff)),
        }
    }
}
