//! The command that a guest asks to run, and the approvals that a person can give it.

use std::fmt;

use serde::Deserialize;
use serde_json::Value;
use toolpen_policy::{Capability, Want};

use super::error::InvalidCommand;
use crate::types::question::{CommandApproval, Permission, SandboxException};
use crate::types::text::{command_line, shortened};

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

    pub fn capability(&self) -> Capability {
        Capability::Exec(self.command.clone())
    }

    pub fn writes(&self) -> bool {
        self.write == Some(true)
    }

    /// The approval that would let this request run with `exception`.
    pub fn approval(&self, exception: SandboxException, why: Option<String>) -> CommandApproval {
        CommandApproval {
            exception,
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

/// Adds the approval that a tool will need if it hands `arguments` on as its request, so that one
/// question can ask for everything.
pub(crate) fn add_foreseen_approval(
    permission: &mut Permission,
    wants: &[Want],
    arguments: &Value,
) {
    let Ok(request) = CommandRequest::deserialize(arguments) else {
        return;
    };
    if !request.writes() || !wants.contains(&Want::Exact(request.capability())) {
        return;
    }

    let approval = request.approval(SandboxException::Write, None);
    if !permission
        .earlier
        .commands
        .iter()
        .any(|given| given.is_same_run(&approval))
    {
        permission.command = Some(approval.into());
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
        f.write_str(&shortened(&command_line(&self.command), 2000))
    }
}
