//! Clearing up after a command. That is left to another process, since the host may be killed first.

use std::fs::{self, DirBuilder, File, Metadata, TryLockError};
use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::{Child, Command};

/// Reads a process group from its input, and kills the group when the input ends. Once the sandbox has let go of
/// the pipe on descriptor 2 it removes the placeholders, and by exiting it releases the lock on descriptor 1.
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

/// The right to run a command that writes. They go one at a time in a workspace, in all processes, or one
/// could move a directory between another's survey and its mounts, or remove the other's placeholders.
pub(super) struct Turn(File);

impl Turn {
    pub async fn take(workspace: &Path) -> io::Result<Self> {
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

/// Acts when it is dropped, or when the host dies.
pub(super) struct Warden {
    lifeline: PipeWriter,
    watched: PipeReader,
    process: Child,
}

impl Warden {
    /// Makes the placeholders. They stay for as long as the warden, and any copy of the pipe that comes with it.
    pub fn start(turn: Option<&Turn>, placeholders: &[PathBuf]) -> io::Result<(Self, PipeWriter)> {
        let ((input, lifeline), (watched, witness)) = (io::pipe()?, io::pipe()?);
        let lock = turn.map(|turn| turn.0.try_clone()).transpose()?;
        let process = Command::new("/bin/sh")
            .args(["-c", SCRIPT, "toolpen-warden"])
            .args(placeholders)
            .env_clear()
            .env("PATH", "/usr/bin:/bin:/run/current-system/sw/bin")
            .current_dir("/")
            .stdin(input)
            .stdout(lock.map_or_else(Stdio::null, Stdio::from))
            .stderr(watched.try_clone()?)
            // Out of the way of a Ctrl-C that is meant for the host.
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
        Ok((
            Self {
                lifeline,
                watched,
                process,
            },
            witness,
        ))
    }

    /// Where the command is to write its process group, as a line. It does not act while this is open.
    pub fn register(&self) -> io::Result<PipeWriter> {
        self.lifeline.try_clone()
    }

    /// A pipe that ends when the sandbox has.
    pub fn sandbox_end(&self) -> io::Result<PipeReader> {
        self.watched.try_clone()
    }

    /// Has it act now, and waits until it has.
    pub async fn finish(self) -> io::Result<()> {
        let Self {
            lifeline,
            mut process,
            ..
        } = self;
        drop(lifeline);
        process.wait().await.map(drop)
    }
}
