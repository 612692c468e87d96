//! Work whose cost a plugin chooses and that cannot be interrupted, done in a process that can be limited and killed.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{ExitCode, Stdio};

use bytesize::ByteSize;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::AsyncWriteExt;

/// The first argument of a program that is run to compile a plugin. See [`compile_child`].
pub const COMPILE_COMMAND: &str = "__compile";

/// Each turns bytes into bytes, or into words on what is wrong with them.
#[derive(Clone, Copy)]
pub(super) enum Chore {
    Compile,
    CheckArguments,
    CheckOutput,
}

pub(super) enum Unfinished {
    /// The chore's own words.
    Rejected(String),
    /// The process died, which it does when it runs out of memory.
    Died,
    Unstartable(String),
}

impl Chore {
    const ALL: [Self; 3] = [Self::Compile, Self::CheckArguments, Self::CheckOutput];

    fn name(self) -> &'static str {
        match self {
            Self::Compile => "compile",
            Self::CheckArguments => "check-arguments",
            Self::CheckOutput => "check-output",
        }
    }

    fn perform(self, input: &[u8]) -> Result<Vec<u8>, String> {
        match self {
            Self::Compile => super::compile::compile(input),
            Self::CheckArguments => super::check::arguments(input),
            Self::CheckOutput => super::check::output(input),
        }
    }

    /// Dropping the future kills the process. With no `program` a thread does the work, and nothing limits it.
    pub async fn run(
        self,
        program: Option<&Path>,
        input: Vec<u8>,
        memory: ByteSize,
    ) -> Result<Vec<u8>, Unfinished> {
        let Some(program) = program else {
            let performed = tokio::task::spawn_blocking(move || self.perform(&input)).await;
            return performed
                .map_err(|_| Unfinished::Died)?
                .map_err(Unfinished::Rejected);
        };
        let unstartable = |error| {
            Unfinished::Unstartable(format!("{} cannot be run: {error}", program.display()))
        };
        let mut child = tokio::process::Command::new(program)
            .args([COMPILE_COMMAND, self.name(), &memory.as_u64().to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(unstartable)?;
        if let Some(mut stdin) = child.stdin.take() {
            // A child that stops reading has died, and its status says why.
            let _ = stdin.write_all(&input).await;
        }
        let output = child.wait_with_output().await.map_err(unstartable)?;
        match output.status.code() {
            Some(0) => Ok(output.stdout),
            Some(1) => Err(Unfinished::Rejected(
                String::from_utf8_lossy(&output.stderr).trim().to_owned(),
            )),
            _ => Err(Unfinished::Died),
        }
    }
}

/// Does the work of a program that was named to [`HostBuilder::compiler`](crate::HostBuilder::compiler)
/// and finds [`COMPILE_COMMAND`] as its first argument. Return the result from `main`.
pub fn compile_child() -> ExitCode {
    let work = || -> Result<(), Box<dyn std::error::Error>> {
        let mut arguments = std::env::args().skip(2);
        let (name, memory) = arguments
            .next()
            .zip(arguments.next())
            .ok_or("it needs a chore and a memory limit")?;
        let chore = Chore::ALL
            .into_iter()
            .find(|chore| chore.name() == name)
            .ok_or("there is no such chore")?;
        let memory = Some(
            memory
                .parse::<u64>()?
                .min(getrlimit(Resource::Data).current.unwrap_or(u64::MAX)),
        );
        setrlimit(
            Resource::Data,
            Rlimit {
                current: memory,
                maximum: memory,
            },
        )?;
        setrlimit(
            Resource::Core,
            Rlimit {
                current: Some(0),
                maximum: Some(0),
            },
        )?;
        // Stacks count against the limit.
        let _ = std::thread::Builder::new()
            .stack_size(64 << 10)
            .spawn(exit_with_parent);
        let mut input = Vec::new();
        if std::io::stdin().read_to_end(&mut input).is_err() {
            // Reading reports a lack of memory as an error, where all else aborts.
            std::process::abort();
        }
        let mut output = std::io::stdout().lock();
        output.write_all(&chore.perform(&input)?)?;
        Ok(output.flush()?)
    };
    work().map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// The parent keeps the time, so a child that outlived it would have no limit. Its death closes our stdout's other end.
fn exit_with_parent() {
    let stdout = std::io::stdout();
    let mut closed = [PollFd::new(&stdout, PollFlags::HUP)];
    if retry_on_intr(|| poll(&mut closed, None)).is_ok() {
        std::process::exit(1);
    }
}
