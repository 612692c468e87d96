//! The command that a guest asks to run, and the approvals that a person can give it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolpen_policy::{Capability, Want};

use super::error::InvalidCommand;
use crate::types::text::{shortened, visible};

/// The longest argv. A person must be able to read all that they approve.
pub(super) const MAX_COMMAND_BYTES: usize = 128 << 10;

/// The JSON that `process.run` takes. Its command is never empty.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CommandRequest {
    pub(super) command: Vec<String>,
    pub(super) workdir: Option<String>,
    pub(super) stdin: Option<String>,
    pub(super) tty: Option<bool>,
    write: Option<bool>,
    pub(super) timeout_ms: Option<u64>,
}

/// What no grant gives a command.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SandboxException {
    /// Changing files directly, where its tool may write.
    Write,
    /// Running outside the OS sandbox.
    Unsandboxed,
}

/// A person's leave for one run of one native command. It is never remembered.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CommandApproval {
    /// What the command may do.
    pub liberty: SandboxException,
    /// Its whole argv.
    pub command: Vec<String>,
    /// Where it starts, if not in the workspace.
    pub workdir: Option<String>,
    /// Its input.
    pub stdin: Option<String>,
    /// Why it seems to need this. It may quote the command's output.
    pub why: Option<String>,
}

impl CommandRequest {
    pub fn parse(json: &str) -> Result<Self, InvalidCommand> {
        let request: Self = serde_json::from_str(json)?;

        if request.program().is_empty() {
            return Err(InvalidCommand::Empty);
        }
        if request.command.iter().any(|word| word.contains('\0')) {
            return Err(InvalidCommand::Nul);
        }
        let bytes: usize = request.command.iter().map(|word| word.len() + 1).sum();
        if bytes > MAX_COMMAND_BYTES {
            return Err(InvalidCommand::TooLong);
        }

        Ok(request)
    }

    /// The approval that a tool will need if it hands `arguments` on as its request.
    pub fn foreseen_approval(arguments: &Value) -> Option<CommandApproval> {
        let request = Self::deserialize(arguments).ok().filter(Self::writes)?;
        Some(request.approval(SandboxException::Write, None))
    }

    pub fn capability(&self) -> Capability {
        Capability::Exec(self.command.clone())
    }

    pub fn writes(&self) -> bool {
        self.write == Some(true)
    }

    /// The approval that would let this request run with `exception`.
    pub fn approval(&self, exception: SandboxException, why: Option<String>) -> CommandApproval {
        CommandApproval {
            liberty: exception,
            command: self.command.clone(),
            workdir: self.workdir.clone(),
            stdin: self.stdin.clone(),
            why,
        }
    }

    /// Whether `approval` is for exactly this command, directory and input.
    pub(super) fn is_covered_by(&self, approval: &CommandApproval) -> bool {
        self.command == approval.command
            && self.workdir == approval.workdir
            && self.stdin == approval.stdin
    }

    pub(super) fn program(&self) -> &str {
        self.command.first().map_or("", String::as_str)
    }
}

/// Narrows each denied `write:` want to `read:` when the tool is to run a command that does not
/// write. A rule against writing then leaves such a command able to run.
pub(crate) fn without_denied_writes(wants: &mut [Want], denies: &[Capability], arguments: &Value) {
    let runs_command = wants
        .iter()
        .any(|want| matches!(want, Want::Exact(Capability::Exec(_))));
    if !runs_command || arguments["write"] == true {
        return;
    }

    for want in wants {
        if let Want::Fixed(wanted @ Capability::Write(path)) = &*want
            && denies.iter().any(|rule| rule.forbids(wanted))
        {
            *want = Want::Fixed(Capability::Read(path.clone()));
        }
    }
}

impl fmt::Display for CommandRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shortened(&spelled(&self.command), 2000))
    }
}

/// The lines that a question shows.
impl fmt::Display for CommandApproval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  command    {}", visible(&spelled(&self.command)))?;
        for (label, text) in [
            ("in", &self.workdir),
            ("input", &self.stdin),
            ("because", &self.why),
        ] {
            if let Some(text) = text {
                writeln!(f, "  {label:10} {}", visible(&shortened(text, 4000)))?;
            }
        }
        let warning = match self.liberty {
            SandboxException::Write => "This command would change files directly",
            SandboxException::Unsandboxed => {
                "Warning: this command would run OUTSIDE THE SANDBOX, with all your files and the network"
            }
        };
        writeln!(
            f,
            "{warning}. Its writes cannot be staged or undone. This is for one run, and is never remembered."
        )
    }
}

/// An argv as an `exec:` capability spells it.
fn spelled(command: &[String]) -> String {
    Capability::Exec(command.to_vec())
        .to_string()
        .split_off("exec:".len())
}
