//! Telling a command that the sandbox stopped from one that failed on its own.

use std::path::Path;

use super::child::CommandResult;
use super::{CommandError, CommandRequest, SandboxError, search_path};
use crate::types::text::{shortened, tail};

/// Messages that only the sandbox is likely to cause. Ordinary failing tests print "Permission
/// denied" and "Connection refused", and a masked secret is no reason to offer a way out.
const NO_NETWORK: [&str; 7] = [
    "network is unreachable",
    "enetunreach",
    "temporary failure in name resolution",
    "temporary failure resolving",
    "could not resolve host",
    "couldn't resolve host",
    "eai_again",
];
const READ_ONLY: &str = "read-only file system";
/// How much of the end of each stream goes into the error.
const QUOTED_TAIL: usize = 8000;

/// Fails when the command never started, or the sandbox seems to be why it failed.
pub(super) fn check(
    request: &CommandRequest,
    finished: &CommandResult,
    workdir: &Path,
) -> Result<(), CommandError> {
    let Some(code @ 1..) = finished.exit_code else {
        return Ok(());
    };
    let streams = [&finished.stderr, &finished.stdout];

    let from_bubblewrap = streams.iter().find_map(|text| text.strip_prefix("bwrap: "));
    if code == 1
        && let Some(message) = from_bubblewrap
    {
        return Err(not_started(
            request,
            &shortened(message.trim(), 300),
            workdir,
        ));
    }

    let is_sign = |line: &&str| {
        let line = line.to_ascii_lowercase();
        // Without `write`, the fix for a read-only file system is to ask for `write`.
        NO_NETWORK.iter().any(|sign| line.contains(sign))
            || (request.writes() && line.contains(READ_ONLY))
    };
    let Some(line) = streams.iter().flat_map(|text| text.lines()).find(is_sign) else {
        return Ok(());
    };

    let [stderr, stdout] = streams.map(|text| tail(text, QUOTED_TAIL));
    Err(CommandError::Confined {
        why: SandboxError::Suspected(shortened(line.trim(), 300).into_owned()),
        output: Some(format!(
            "It exited with code {code}. Its output ended:\n{stdout}{stderr}"
        )),
    })
}

/// Explains the `message` with which bubblewrap gave up.
fn not_started(request: &CommandRequest, message: &str, workdir: &Path) -> CommandError {
    if !message.starts_with("execvp ") {
        return SandboxError::NotStarted(message.to_owned()).into();
    }

    let program = request.program();
    if !message.ends_with("No such file or directory") {
        return CommandError::NotExecutable {
            program: program.to_owned(),
            reason: message.rsplit(": ").next().unwrap_or_default().to_owned(),
        };
    }

    let is_installed = if program.contains('/') {
        workdir.join(program).is_file()
    } else {
        search_path()
            .iter()
            .any(|directory| Path::new(directory).join(program).is_file())
    };
    if !is_installed {
        return no_program(request);
    }

    SandboxError::ProgramHidden(program.to_owned()).into()
}

pub(super) fn no_program(request: &CommandRequest) -> CommandError {
    CommandError::NoProgram {
        program: shortened(request.program(), 300).into_owned(),
    }
}

impl CommandResult {
    /// Whether the command failed after trying to write where it could not.
    pub fn met_read_only(&self) -> bool {
        let says_so = |text: &String| text.to_ascii_lowercase().contains(READ_ONLY);
        self.exit_code != Some(0) && (says_so(&self.stderr) || says_so(&self.stdout))
    }
}
