//! Why a command gave no result. The messages are written for the model that asked for it.

use std::io;
use std::path::PathBuf;

use bytesize::ByteSize;

use super::request::MAX_COMMAND_BYTES;
use crate::types::limits::exceeded_under;

/// Why a command gave no result.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CommandError {
    #[error("the command could not be run: {0}")]
    Io(#[from] io::Error),
    #[error("`workdir` {0:?} is not a directory that the command may see")]
    NoWorkdir(String),
    #[error("the program {program:?} was not found{}", argv_hint(program))]
    NoProgram { program: String },
    #[error("{program:?} cannot be run: {reason}")]
    NotExecutable { program: String, reason: String },
    /// The command was killed for passing a limit.
    #[error(transparent)]
    OverLimit(#[from] ExceededLimit),
    /// The command might work outside the sandbox.
    #[error("{why}")]
    Confined {
        why: SandboxError,
        /// The command's exit code and the end of its output, if it ran.
        output: Option<String>,
    },
}

/// Why the JSON that a guest passed is not a request.
#[derive(Debug, thiserror::Error)]
pub(crate) enum InvalidCommand {
    #[error("the request is not valid: {0}")]
    Json(#[from] serde_json::Error),
    #[error("`command` must start with the program to run")]
    Empty,
    #[error("`command` holds a NUL character; remove it")]
    Nul,
    #[error("`command` is over {MAX_COMMAND_BYTES} bytes long; pass long text as `stdin`")]
    TooLong,
}

/// How the sandbox kept a command from working. Each message is one line, for a person.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SandboxError {
    #[error("the sandbox is missing: it needs Linux, with the package `bubblewrap` installed")]
    NotInstalled,
    #[error("the sandbox is missing: there is no {} (`bubblewrap` under [exec])", .0.display())]
    NotAtConfiguredPath(PathBuf),
    #[error("the sandbox could not start: \"{0}\"")]
    NotStarted(String),
    #[error(
        "{0:?}, or its interpreter, is not in a directory that the sandbox shows. \
         The user can add one to `read` under [exec] in the config"
    )]
    ProgramHidden(String),
    /// The command printed this line, which only the sandbox is likely to cause.
    #[error("the sandbox seems to be why it failed. It printed: \"{0}\"")]
    Suspected(String),
}

/// A limit under `[exec]` that a command's processes passed together.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ExceededLimit {
    #[error("{}", exceeded_under("exec", "the command's memory", .0, "memory"))]
    Memory(ByteSize),
    #[error("{}", exceeded_under("exec", "the command's processes and threads", .0, "threads"))]
    Threads(u64),
}

impl From<SandboxError> for CommandError {
    fn from(why: SandboxError) -> Self {
        Self::Confined { why, output: None }
    }
}

fn argv_hint(program: &str) -> &'static str {
    if program.contains(' ') {
        ". `command` is an argv, not a shell line: give each word apart"
    } else {
        ""
    }
}
