//! Ending a command without cutting a write short.

use std::{fmt, io};

use anyhow::Result;
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};
use toolpen_runtime::Host;

use crate::commands::Exit;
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

    // Only work that was cut off can have left a write running for long.
    if result
        .as_ref()
        .is_err_and(|error| error.is::<Interrupted>())
    {
        exit_on_second_ctrl_c()?;
    }

    host.flush().await;
    result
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
    exit_on_second_ctrl_c()?;

    let result = write.await;
    host.flush().await;
    result.map_err(Into::into)
}

/// A command's write can block its thread, so Ctrl-C is awaited on another.
fn exit_on_second_ctrl_c() -> io::Result<()> {
    let runtime = Builder::new_current_thread().enable_io().build()?;
    let mut ctrl_c = {
        let _context = runtime.enter();
        signal(SignalKind::interrupt())?
    };

    let wait = async move {
        ctrl_c.recv().await;
        note("Finishing a write. Press Ctrl-C again to stop now.");

        ctrl_c.recv().await;
        std::process::exit(Exit::Interrupted as i32)
    };
    std::thread::Builder::new().spawn(move || runtime.block_on(wait))?;

    Ok(())
}

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}
