//! Clearing up after a command. Another process does this, since the host may be killed first.

use std::fs::{self, DirBuilder, File, Metadata, TryLockError};
use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::{Child, Command};

/// Reads a process group from its input, and kills the group when the input ends. Once the sandbox
/// has let go of the pipe on descriptor 2 it removes the placeholders, and by exiting it releases
/// the lock on descriptor 1.
const SCRIPT: &str = r#"
exec 3<&2 2>/dev/null
read -r group && { read -r _; kill -s KILL -- "-$group"; }
while read -r _ <&3; do :; done
[ $# = 0 ] || rmdir -- "$@"
"#;

/// Sticky and not writable: a mode that marks a placeholder which a power cut left behind.
const PLACEHOLDER_MODE: u32 = 0o1500;

pub(super) fn is_placeholder(metadata: &Metadata) -> bool {
    metadata.is_dir() && metadata.mode() & 0o7777 == PLACEHOLDER_MODE
}

/// The lock that a command holds while it may write. Such commands run one at a time in a
/// workspace, across all processes. Otherwise one could move a directory after another had listed
/// it and before it was mounted, or remove the other's placeholders.
pub(super) struct WriteLock(File);

impl WriteLock {
    pub async fn acquire(workspace: &Path) -> io::Result<Self> {
        let directory = File::open(workspace)?;
        loop {
            match directory.try_lock() {
                Ok(()) => return Ok(Self(directory)),
                Err(TryLockError::WouldBlock) => {
                    tokio::time::sleep(Duration::from_millis(20)).await
                }
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

/// A process that kills a command and removes its placeholders, when this value is dropped or the
/// host dies.
pub(super) struct Reaper {
    /// The reaper acts once every copy of this pipe is closed.
    host_alive: PipeWriter,
    /// This pipe ends when the sandbox has.
    sandbox_end: PipeReader,
    process: Child,
}

impl Reaper {
    /// Starts the reaper and makes the placeholders. Also returns a pipe for the sandbox to hold:
    /// the placeholders stay until the reaper has acted and every copy of that pipe is closed.
    pub fn start(
        lock: Option<&WriteLock>,
        placeholders: &[PathBuf],
    ) -> io::Result<(Self, PipeWriter)> {
        let (input, host_alive) = io::pipe()?;
        let (sandbox_end, sandbox_alive) = io::pipe()?;
        let lock = lock.map(|lock| lock.0.try_clone()).transpose()?;

        let process = Command::new("/bin/sh")
            .args(["-c", SCRIPT, "toolpen-reaper"])
            .args(placeholders)
            .env_clear()
            .env("PATH", "/usr/bin:/bin:/run/current-system/sw/bin")
            .current_dir("/")
            .stdin(input)
            .stdout(lock.map_or_else(Stdio::null, Stdio::from))
            .stderr(sandbox_end.try_clone()?)
            // A group of its own keeps the reaper from a Ctrl-C that is meant for the host.
            .process_group(0)
            .spawn()?;

        for path in placeholders
            .iter()
            .filter(|path| fs::symlink_metadata(path).is_err())
        {
            let made = DirBuilder::new().mode(PLACEHOLDER_MODE).create(path);
            made.map_err(|error| {
                io::Error::other(format!("{} cannot be protected: {error}", path.display()))
            })?;
        }

        let reaper = Self {
            host_alive,
            sandbox_end,
            process,
        };
        Ok((reaper, sandbox_alive))
    }

    /// The pipe to which the command writes its process group, as a line. The reaper does not act
    /// while this pipe is open.
    pub fn register(&self) -> io::Result<PipeWriter> {
        self.host_alive.try_clone()
    }

    /// A pipe that ends when the sandbox has.
    pub fn sandbox_end(&self) -> io::Result<PipeReader> {
        self.sandbox_end.try_clone()
    }

    /// Kills the command now, and waits until the reaper has cleared up.
    pub async fn finish(self) -> io::Result<()> {
        let Self {
            host_alive,
            mut process,
            ..
        } = self;
        drop(host_alive);
        process.wait().await.map(drop)
    }
}
