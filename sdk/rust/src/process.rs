//! Native commands in an OS sandbox, under `exec:COMMAND`.

use serde::Deserialize;
use serde_json::json;

use crate::{Result, service};

/// How to run a command.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The directory to start in: the workspace unless set.
    pub workdir: Option<String>,
    /// The text of its standard input.
    pub stdin: Option<String>,
    /// Runs it in a pseudo-terminal.
    pub tty: bool,
    /// Lets it write where the tool may. Such writes are not staged and cannot be undone.
    pub write: bool,
    /// When to kill it, if that is before the call's own time is up.
    pub timeout_ms: Option<u64>,
}

/// How a command ended, and what it printed.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq)]
pub struct Output {
    /// `None` if it was killed.
    pub exit_code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
    /// Whether it printed more than the host keeps.
    pub truncated: bool,
    /// Whether it was killed because its time was up.
    pub timed_out: bool,
}

/// Runs a program with its arguments, which no shell reads. An exit code other than 0 is not a failure.
pub fn run(argv: &[impl AsRef<str>], options: Options) -> Result<Output> {
    let Options {
        workdir,
        stdin,
        tty,
        write,
        timeout_ms,
    } = options;
    let command: Vec<_> = argv.iter().map(AsRef::as_ref).collect();
    let request = json!({
        "command": command, "workdir": workdir, "stdin": stdin, "tty": tty, "write": write, "timeout_ms": timeout_ms,
    });
    service::ask(service::run, request)
}
