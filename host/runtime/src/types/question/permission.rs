//! What a call can lack before it runs.

use serde::{Deserialize, Serialize};
use toolpen_policy::Capability;

use super::Answer;

/// Everything that a call lacks before it can run.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Permission {
    /// The capabilities that the call does not hold, with absolute paths.
    pub capabilities: Vec<Capability>,
    /// The plugin's own explanation of why this tool wants approval.
    pub reason: Option<String>,
    /// Set when the plugin's bytes are not those that hold its grants.
    pub changed: Option<ChangedPlugin>,
    /// Whether the call has run once already, and failed because it lacked this permission.
    pub escalated: bool,
    /// What that run tried and was refused, where that is narrower than what is asked for.
    pub attempts: Vec<Capability>,
    /// Whether the plugin asks for both files and the network, so that it could send what it reads.
    pub files_meet_network: bool,
    /// What one run of a native command needs beyond capabilities. No answer makes this last.
    #[serde(rename = "leave")]
    pub command: Option<Box<CommandApproval>>,
    #[serde(flatten)]
    pub(crate) earlier: EarlierAnswers,
}

/// What the answers to a call's earlier questions gave to that one call.
///
/// Each further question carries this along, so that nothing is asked twice.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub(crate) struct EarlierAnswers {
    #[serde(rename = "carried")]
    pub capabilities: Vec<Capability>,
    #[serde(rename = "carried_leaves")]
    pub commands: Vec<CommandApproval>,
    /// How many questions were answered.
    #[serde(rename = "earlier_answers")]
    pub count: u32,
}

/// How a plugin differs from the version that was granted.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ChangedPlugin {
    /// The digest of the version that was granted.
    pub previous_digest: String,
    /// One line for each change in tools, descriptions and capabilities.
    pub differences: Vec<String>,
    /// What the new bytes would inherit.
    pub inherits: Vec<Capability>,
    /// The stored grants behind `inherits`. A confirmation hands over these and no others.
    pub(crate) grant_ids: Vec<String>,
}

/// What no grant gives a native command.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SandboxException {
    /// Changing files directly, where its tool may write.
    Write,
    /// Running outside the OS sandbox.
    Unsandboxed,
}

/// A person's approval of one run of one native command. It is never remembered.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CommandApproval {
    /// What the command may do.
    #[serde(rename = "liberty")]
    pub exception: SandboxException,
    /// The command's whole argv.
    pub command: Vec<String>,
    /// Where the command starts, if not in the workspace.
    pub workdir: Option<String>,
    /// The command's input.
    pub stdin: Option<String>,
    /// Why the command seems to need the exception. This may quote its output.
    pub why: Option<String>,
}

impl Permission {
    /// Whether an approval would give the call anything that it does not have.
    pub(crate) fn adds_anything(&self) -> bool {
        !self.capabilities.is_empty() || self.command.is_some()
    }

    /// Whether `other` asks only for what a person has approved on the way to this question.
    pub(crate) fn follows(&self, other: &Self) -> bool {
        let EarlierAnswers {
            capabilities,
            commands,
            count,
        } = &self.earlier;

        // Leaving the sandbox is offered on a guess about why a run failed. Its cause may have been
        // fixed since, and only another run can tell.
        !self.leaves_sandbox()
            && *count > other.earlier.count
            && other.changed.is_none()
            && other
                .capabilities
                .iter()
                .all(|asked| capabilities.iter().any(|given| given.covers(asked)))
            && other
                .command
                .as_deref()
                .is_none_or(|asked| commands.iter().any(|given| given.is_same_run(asked)))
    }

    /// What the call has been given once this question too is approved with `answer`.
    pub(crate) fn approved(self, answer: &Answer) -> EarlierAnswers {
        let mut earlier = self.earlier;
        earlier.count += 1;
        earlier
            .commands
            .extend(self.command.map(|command| *command));

        // A lasting answer is a stored grant instead, so that revoking it holds at once.
        if *answer == Answer::Once {
            earlier.capabilities.extend(self.capabilities);
        }

        earlier
    }

    pub(super) fn leaves_sandbox(&self) -> bool {
        self.command
            .as_ref()
            .is_some_and(|command| command.exception == SandboxException::Unsandboxed)
    }
}

impl CommandApproval {
    /// Whether both approve the same thing, whatever reasons they give.
    pub(crate) fn is_same_run(&self, other: &Self) -> bool {
        self.exception == other.exception
            && self.command == other.command
            && self.workdir == other.workdir
            && self.stdin == other.stdin
    }
}
