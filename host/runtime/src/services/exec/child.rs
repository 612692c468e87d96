//! Running a process in a session of its own, on pipes or a terminal.

use std::io::{self, PipeWriter, Write};
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, OptionalActions, OutputModes, Winsize};
use serde::Serialize;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::process::Command;

use super::output::Output;
use super::reaper::Reaper;
use super::request::CommandRequest;
use super::{CommandError, ExecConfig, diagnose, usage};

/// How long output is awaited after a command ends. Outside the sandbox, a daemon can hold a pipe
/// open for good.
const LINGER: Duration = Duration::from_millis(500);
/// The first Ctrl-D ends an unfinished line, and the second the input.
const END_OF_INPUT: &[u8] = b"\x04\x04";

/// The JSON that `process.run` gives.
#[derive(Serialize)]
pub(crate) struct CommandResult {
    pub(super) exit_code: Option<i32>,
    pub(super) stdout: String,
    pub(super) stderr: String,
    truncated: bool,
    timed_out: bool,
}

/// The host's ends of a child's streams.
struct Streams {
    stdin: Sender,
    stdout: Receiver,
    stderr: Option<Receiver>,
}

/// Runs `command`, which inherits `files` and no others. When this ends, `reaper` has killed
/// whatever was left.
pub(super) async fn run(
    mut command: Command,
    files: Vec<OwnedFd>,
    request: &CommandRequest,
    config: &ExecConfig,
    reaper: Reaper,
) -> Result<CommandResult, CommandError> {
    let on_terminal = request.tty == Some(true);
    let streams = if on_terminal {
        terminal(&mut command)?
    } else {
        pipes(&mut command)?
    };
    isolate(&mut command, files, reaper.register()?, on_terminal)?;

    let mut child = command
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => diagnose::no_program(request),
            _ => error.into(),
        })?;
    // The command holds the child's ends of the streams.
    drop(command);
    let root = child
        .id()
        .ok_or_else(|| io::Error::other("it has no process id"))?;

    let Streams {
        mut stdin,
        stdout: out,
        stderr: err,
    } = streams;
    let mut stdout = Output::default();
    let mut stderr = Output::default();
    let status = {
        let feed = async move {
            let input = request.stdin.as_deref().unwrap_or_default().as_bytes();
            // A command need not read its input.
            if stdin.write_all(input).await.is_ok() && on_terminal {
                let _ = stdin.write_all(END_OF_INPUT).await;
            }
            drop(stdin);
            std::future::pending::<()>().await;
        };

        let collect = futures::future::join(stdout.collect(Some(out)), stderr.collect(err));
        let mut collect = std::pin::pin!(futures::future::maybe_done(collect));
        let exchange = futures::future::join(feed, &mut collect);
        let timeout = request
            .timeout_ms
            .map_or(Duration::MAX, Duration::from_millis);

        let status = tokio::select! {
            status = child.wait() => Ok(Some(status?)),
            limit = usage::exceeded_limit(root, config) => Err(CommandError::OverLimit(limit)),
            () = tokio::time::sleep(timeout) => Ok(None),
            _ = exchange => Ok(None),
        };

        reaper.finish().await?;
        let _ = tokio::time::timeout(LINGER, collect).await;
        status?
    };

    Ok(CommandResult {
        exit_code: status.and_then(|status| status.code()),
        truncated: stdout.is_truncated() || stderr.is_truncated(),
        stdout: stdout.into_text(),
        stderr: stderr.into_text(),
        timed_out: status.is_none(),
    })
}

fn pipes(command: &mut Command) -> io::Result<Streams> {
    let (child_stdin, stdin) = io::pipe()?;
    let (stdout, child_stdout) = io::pipe()?;
    let (stderr, child_stderr) = io::pipe()?;
    command
        .stdin(child_stdin)
        .stdout(child_stdout)
        .stderr(child_stderr);

    Ok(Streams {
        stdin: Sender::from_owned_fd(stdin.into())?,
        stdout: Receiver::from_owned_fd(stdout.into())?,
        stderr: Some(Receiver::from_owned_fd(stderr.into())?),
    })
}

fn terminal(command: &mut Command) -> io::Result<Streams> {
    let host_end = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    fcntl_setfd(&host_end, FdFlags::CLOEXEC)?;
    pty::grantpt(&host_end)?;
    pty::unlockpt(&host_end)?;

    let name = pty::ptsname(&host_end, Vec::new())?;
    let child_end = rustix::fs::open(
        name,
        OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC,
        Mode::empty(),
    )?;

    // The output is for a program to read: no echo of the input, and no carriage returns added.
    let mut modes = termios::tcgetattr(&child_end)?;
    modes.local_modes.remove(LocalModes::ECHO);
    modes.output_modes.remove(OutputModes::ONLCR);
    termios::tcsetattr(&child_end, OptionalActions::Now, &modes)?;
    termios::tcsetwinsize(
        &child_end,
        Winsize {
            ws_row: 40,
            ws_col: 120,
            ws_xpixel: 0,
            ws_ypixel: 0,
        },
    )?;

    command
        .stdin(child_end.try_clone()?)
        .stdout(child_end.try_clone()?)
        .stderr(child_end);
    rustix::io::ioctl_fionbio(&host_end, true)?;
    Ok(Streams {
        stdin: Sender::from_owned_fd_unchecked(host_end.try_clone()?)?,
        stdout: Receiver::from_owned_fd_unchecked(host_end)?,
        stderr: None,
    })
}

/// Cuts the child off from the host's terminal, and from any descriptors that the host itself
/// inherited.
///
/// The child sends the reaper its process group through `register` before it runs, so it is killed
/// whenever the host dies.
fn isolate(
    command: &mut Command,
    files: Vec<OwnedFd>,
    register: PipeWriter,
    on_terminal: bool,
) -> io::Result<()> {
    let open = std::fs::read_dir("/dev/fd")?
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let open: Vec<RawFd> = open.filter(|&number| number > 2).collect();

    let prepare = move || {
        writeln!(&register, "{}", rustix::process::setsid()?.as_raw_nonzero())?;

        // If the machine runs out of memory, the kernel is to kill the command first.
        let score = rustix::fs::open(
            c"/proc/self/oom_score_adj",
            OFlags::WRONLY | OFlags::CLOEXEC,
            Mode::empty(),
        );
        let _ = score.and_then(|score| rustix::io::write(score, b"1000"));

        if on_terminal {
            // SAFETY: the child's standard input is open by now, and is its terminal.
            rustix::process::ioctl_tiocsctty(unsafe { BorrowedFd::borrow_raw(0) })?;
        }

        for &number in &open {
            // SAFETY: the forked child has one thread, so nothing closes the descriptor during the
            // call. One that was closed before the fork only makes the call fail.
            let _ = fcntl_setfd(unsafe { BorrowedFd::borrow_raw(number) }, FdFlags::CLOEXEC);
        }
        files
            .iter()
            .try_for_each(|file| Ok(fcntl_setfd(file, FdFlags::empty())?))
    };

    // SAFETY: `prepare` only makes system calls. It neither allocates nor locks, so it is safe
    // after a fork.
    unsafe { command.pre_exec(prepare) };
    Ok(())
}
