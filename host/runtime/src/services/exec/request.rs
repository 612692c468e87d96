//! What a guest asks to run, and what a person can allow it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolpen_policy::{Capability, Want};

use crate::types::text::{shortened, visible};

/// A person must be able to read the whole of it.
const COMMAND_BYTES: usize = 128 << 10;

/// The JSON that `process.run` takes. Its command is never empty.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Request {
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

impl Request {
    pub fn parse(json: &str) -> Result<Self, String> {
        let request: Self = serde_json::from_str(json)
            .map_err(|error| format!("the request is not valid: {error}"))?;
        if request.program().is_empty() {
            Err("`command` must start with the program to run".into())
        } else if request.command.iter().any(|word| word.contains('\0')) {
            Err("`command` holds a NUL character; remove it".into())
        } else if request
            .command
            .iter()
            .map(|word| word.len() + 1)
            .sum::<usize>()
            > COMMAND_BYTES
        {
            Err(format!(
                "`command` is over {COMMAND_BYTES} bytes long; pass long text as `stdin`"
            ))
        } else {
            Ok(request)
        }
    }

    /// The leave that a tool will need if it hands `arguments` on as its request.
    pub fn foreseen_leave(arguments: &Value) -> Option<CommandApproval> {
        let request = Self::deserialize(arguments).ok().filter(Self::writes)?;
        Some(request.leave(SandboxException::Write, None))
    }

    pub fn capability(&self) -> Capability {
        Capability::Exec(self.command.clone())
    }

    pub fn writes(&self) -> bool {
        self.write == Some(true)
    }

    pub fn leave(&self, liberty: SandboxException, why: Option<String>) -> CommandApproval {
        CommandApproval {
            liberty,
            command: self.command.clone(),
            workdir: self.workdir.clone(),
            stdin: self.stdin.clone(),
            why,
        }
    }

    pub(super) fn program(&self) -> &str {
        self.command.first().map_or("", String::as_str)
    }
}

/// A tool that is to run a command which does not write can do without writing, so a rule against that leaves it reading.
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

impl CommandApproval {
    pub(super) fn is_for(&self, request: &Request) -> bool {
        (&self.command, &self.workdir, &self.stdin)
            == (&request.command, &request.workdir, &request.stdin)
    }
}

impl fmt::Display for Request {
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
