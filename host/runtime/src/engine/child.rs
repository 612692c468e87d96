//! Work that cannot be interrupted and whose cost a plugin chooses. It is done in a child process,
//! which can be limited and killed.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};

use bytesize::ByteSize;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::AsyncWriteExt;

use crate::types::error::Cause;
use crate::types::stop::Stop;

/// The first argument of a program that is run to compile a plugin. See
/// [`compile_child`](crate::compile_child).
pub const COMPILE_COMMAND: &str = "__compile";

/// A function from bytes to bytes, and the name that the child process finds it by.
#[derive(Clone, Copy)]
pub(crate) struct Job {
    pub name: &'static str,
    pub perform: fn(&[u8]) -> Result<Vec<u8>, Cause>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum JobError {
    /// The job found fault with its input, and gave this message.
    #[error("{0}")]
    Rejected(String),

    #[error("the process died, as it does when it runs out of memory")]
    Died,

    #[error("{} cannot be run: {cause}", program.display())]
    NotStarted { program: PathBuf, cause: io::Error },

    #[error(transparent)]
    Stopped(#[from] Stop),
}

impl Job {
    /// Runs the job in `program`, which dropping the future kills. With no `program` a thread does
    /// the work, and nothing limits it.
    pub(super) async fn run(
        self,
        program: Option<&Path>,
        input: Vec<u8>,
        memory: ByteSize,
    ) -> Result<Vec<u8>, JobError> {
        let Some(program) = program else {
            let performed = tokio::task::spawn_blocking(move || (self.perform)(&input)).await;
            return performed
                .map_err(|_| JobError::Died)?
                .map_err(|error| JobError::Rejected(error.to_string()));
        };

        let not_started = |cause| JobError::NotStarted {
            program: program.to_owned(),
            cause,
        };
        let mut child = tokio::process::Command::new(program)
            .args([COMPILE_COMMAND, self.name, &memory.as_u64().to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(not_started)?;

        if let Some(mut stdin) = child.stdin.take() {
            // A child that stops reading has died, and its status says why.
            let _ = stdin.write_all(&input).await;
        }

        let output = child.wait_with_output().await.map_err(not_started)?;
        match output.status.code() {
            Some(0) => Ok(output.stdout),
            Some(1) => Err(JobError::Rejected(
                String::from_utf8_lossy(&output.stderr).trim().to_owned(),
            )),
            _ => Err(JobError::Died),
        }
    }
}

/// The child's side of [`Job::run`]: performs the one of `jobs` that the arguments name.
pub(crate) fn serve_job(jobs: &[Job]) -> ExitCode {
    match try_serve_job(jobs) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn try_serve_job(jobs: &[Job]) -> Result<(), Cause> {
    let mut arguments = std::env::args().skip(2);
    let (name, memory) = arguments
        .next()
        .zip(arguments.next())
        .ok_or("it needs a job and a memory limit")?;
    let job = jobs
        .iter()
        .find(|job| job.name == name)
        .ok_or("there is no such job")?;

    limit_self(memory.parse()?)?;

    // The stack is small, because stacks count against the limit.
    let _ = std::thread::Builder::new()
        .stack_size(64 << 10)
        .spawn(exit_with_parent);

    let mut input = Vec::new();
    if io::stdin().read_to_end(&mut input).is_err() {
        // Reading reports a lack of memory as an error, where everything else aborts.
        std::process::abort();
    }

    let mut output = io::stdout().lock();
    output.write_all(&(job.perform)(&input)?)?;
    Ok(output.flush()?)
}

fn limit_self(memory: u64) -> io::Result<()> {
    let inherited = getrlimit(Resource::Data).current.unwrap_or(u64::MAX);

    for (resource, limit) in [(Resource::Data, memory.min(inherited)), (Resource::Core, 0)] {
        setrlimit(
            resource,
            Rlimit {
                current: Some(limit),
                maximum: Some(limit),
            },
        )?;
    }

    Ok(())
}

/// The parent keeps the time, so a child that outlived it would have no limit. The parent's death
/// closes the other end of the child's stdout.
fn exit_with_parent() {
    let stdout = io::stdout();
    let mut closed = [PollFd::new(&stdout, PollFlags::HUP)];

    if retry_on_intr(|| poll(&mut closed, None)).is_ok() {
        std::process::exit(1);
    }
}
