//! Checking that this machine can make a sandbox at all.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use super::SandboxError;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub(in crate::services) enum ProbeError {
    #[error(transparent)]
    Missing(#[from] SandboxError),

    #[error(
        "{} cannot make a sandbox ({report}). Allow it to create user namespaces, and check that \
         it is 0.7 or later",
        program.display()
    )]
    Failed { program: PathBuf, report: String },
}

/// Starts and ends a sandbox with the bubblewrap at `program`.
pub(super) async fn run(program: PathBuf) -> Result<(), ProbeError> {
    let mut command = Command::new(&program);
    command
        .args(["--unshare-all", "--die-with-parent"])
        .args(["--ro-bind", "/", "/", "--proc", "/proc"])
        .args(["--size", "4096", "--tmpfs", "/dev"])
        .args(["/bin/sh", "-c", ":"])
        .env_clear()
        .stdin(Stdio::null())
        .kill_on_drop(true);

    let report = match tokio::time::timeout(TIMEOUT, command.output()).await {
        Ok(Ok(output)) if output.status.success() => return Ok(()),
        Ok(Ok(output)) => format!(
            "{} {}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        ),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it did not finish".into(),
    };

    Err(ProbeError::Failed {
        program,
        report: report.trim_end().to_owned(),
    })
}
