//! Ending a command without cutting a write short.

use std::fmt;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use toolpen_runtime::Host;

use crate::terminal::note;

/// The error of a command that Ctrl-C stopped.
#[derive(Debug)]
pub struct Interrupted;

/// Runs `work` until it ends or Ctrl-C cancels it, and then waits for the host's writes.
///
/// `work` must own its sessions, because a session writes when it is dropped.
pub async fn cancellable<T>(host: &Host, work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut ctrl_c = signal(SignalKind::interrupt())?;
    let result = tokio::select! {
        result = work => result,
        _ = ctrl_c.recv() => Err(Interrupted.into()),
    };

    uncancellable(host, async { result }).await
}

/// Runs `write` to its end, so that its result can be reported, and waits for the host's writes.
///
/// A second Ctrl-C still stops it, and the next command then takes back what is half done.
/// Ctrl-C no longer kills the process afterwards, so no prompt may follow.
pub async fn uncancellable<T, E>(
    host: &Host,
    write: impl Future<Output = Result<T, E>>,
) -> Result<T>
where
    E: Into<anyhow::Error>,
{
    let mut ctrl_c = signal(SignalKind::interrupt())?;
    let insisted = async {
        ctrl_c.recv().await;
        note("Finishing a write. Press Ctrl-C again to stop now.");
        ctrl_c.recv().await;
    };
    let finished = async {
        let result = write.await;
        host.flush().await;
        result
    };

    tokio::select! {
        result = finished => result.map_err(Into::into),
        () = insisted => Err(Interrupted.into()),
    }
}

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}
