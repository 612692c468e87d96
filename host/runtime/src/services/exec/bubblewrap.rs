//! Turning a [`Layout`] into bubblewrap's command line.

use std::ffi::OsStr;
use std::io::{self, PipeWriter, Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use tokio::process::Command;

use super::layout::{Layout, Mount};
use super::{SandboxError, seccomp};

/// `PATH` is not searched: it often leads into a project, where a tool could have put a `bwrap` of
/// its own.
const USUAL_PATHS: [&str; 4] = [
    "/usr/bin/bwrap",
    "/bin/bwrap",
    "/usr/local/bin/bwrap",
    "/run/current-system/sw/bin/bwrap",
];

pub(super) fn find(configured: Option<&Path>) -> Result<PathBuf, SandboxError> {
    match configured {
        Some(path) if path.is_file() => Ok(path.into()),
        Some(path) => Err(SandboxError::NotAtConfiguredPath(path.into())),
        None => USUAL_PATHS
            .iter()
            .map(PathBuf::from)
            .find(|path| path.is_file())
            .ok_or(SandboxError::NotInstalled),
    }
}

/// The command line up to the argv to run, and the files that it must inherit. The sandbox holds
/// `sandbox_alive` open.
pub(super) fn command(
    program: &Path,
    layout: &Layout,
    workdir: &Path,
    environment: Vec<(String, String)>,
    scratch: ByteSize,
    sandbox_alive: PipeWriter,
) -> io::Result<(Command, Vec<OwnedFd>)> {
    let mut options = Options::default();
    // There is no `--new-session`: the child has its own already, and killing that group must reach
    // the sandbox's init. Nor is there `--die-with-parent`, whose parent is a thread, which the
    // runtime may retire. The reaper does that job.
    options.add(&[
        &"--unshare-all",
        &"--cap-drop",
        &"ALL",
        &"--chdir",
        &workdir,
    ]);

    let sandbox_alive = options.inherit(sandbox_alive.into());
    let filter = options.inherit(temporary_file(&seccomp::filter()?)?);
    options.add(&[&"--sync-fd", &sandbox_alive, &"--seccomp", &filter]);

    for (name, value) in &environment {
        if name.contains('\0') || value.contains('\0') {
            return Err(io::Error::other(format!(
                "the variable {name:?} holds a NUL character"
            )));
        }
        options.add(&[&"--setenv", name, value]);
    }

    for (path, mount) in &layout.mounts {
        match mount {
            Mount::ReadOnly => options.add(&[&"--ro-bind", path, path]),
            Mount::Writable => options.add(&[&"--bind", path, path]),
            Mount::Empty => options.add(&[&"--tmpfs", path]),
            Mount::Scratch => {
                options.add(&[&"--size", &scratch.as_u64().to_string(), &"--tmpfs", path])
            }
            // Devices cannot be opened through this kind of mount.
            Mount::Sealed => options.add(&[&"--ro-bind", &"/dev/null", path]),
            Mount::Text(text) => {
                let file = options.inherit(temporary_file(text)?);
                options.add(&[&"--ro-bind-data", &file, path]);
            }
            Mount::Link(target) => options.add(&[&"--symlink", target, path]),
            Mount::Processes => options.add(&[&"--proc", path]),
            Mount::Devices => options.add(&[&"--dev", path]),
        }
    }

    // The remounts come last, since mount points may have had to be made in them.
    for (path, _) in layout
        .mounts
        .iter()
        .filter(|(_, mount)| needs_read_only_remount(mount))
    {
        options.add(&[&"--remount-ro", path]);
    }
    if !layout.mounts.contains_key(Path::new("/")) {
        options.add(&[&"--remount-ro", &"/"]);
    }

    let text = options.inherit(temporary_file(&options.text)?);
    let mut command = Command::new(program);
    // The command can read the environment of the sandbox's init, which is this process's.
    command.env_clear().args(["--args", &text, "--"]);
    Ok((command, options.files))
}

/// Whether `mount` is made writable, and must not stay so.
fn needs_read_only_remount(mount: &Mount) -> bool {
    match mount {
        Mount::Empty | Mount::Devices => true,
        // Root needs no capability to change the kernel's settings under `/proc/sys`.
        Mount::Processes => rustix::process::geteuid().is_root(),
        _ => false,
    }
}

#[derive(Default)]
struct Options {
    /// Words, each ended by a NUL.
    text: Vec<u8>,
    files: Vec<OwnedFd>,
}

impl Options {
    fn add(&mut self, words: &[&dyn AsRef<OsStr>]) {
        for word in words {
            self.text.extend(word.as_ref().as_bytes());
            self.text.push(0);
        }
    }

    /// The number by which bubblewrap will know `file`.
    fn inherit(&mut self, file: OwnedFd) -> String {
        let number = file.as_raw_fd().to_string();
        self.files.push(file);
        number
    }
}

fn temporary_file(bytes: &[u8]) -> io::Result<OwnedFd> {
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file.into())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::super::reaper::Reaper;
    use super::super::{CommandRequest, ExecConfig, child};
    use super::*;

    #[test]
    #[ignore = "needs bubblewrap"]
    fn a_command_outlives_the_thread_that_started_it() {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let config = ExecConfig::default();
        let mut running = Box::pin(async {
            let layout = Layout {
                mounts: [("/".into(), Mount::ReadOnly)].into(),
                ..Layout::default()
            };
            let program = find(None).unwrap();
            let (reaper, sandbox_alive) = Reaper::start(None, &[]).unwrap();
            let (mut sleep, files) = command(
                &program,
                &layout,
                Path::new("/"),
                Vec::new(),
                config.scratch,
                sandbox_alive,
            )
            .unwrap();
            sleep.args(["/bin/sleep", "1"]);
            child::run(
                sleep,
                files,
                &CommandRequest::parse(r#"{"command": ["sleep"]}"#).unwrap(),
                &config,
                reaper,
            )
            .await
        });

        let start = async {
            tokio::time::timeout(Duration::from_millis(500), &mut running)
                .await
                .ok()
        };
        let early =
            std::thread::scope(|scope| scope.spawn(|| runtime.block_on(start)).join().unwrap());
        let finished = early.unwrap_or_else(|| runtime.block_on(running));
        assert_eq!(
            finished.ok().and_then(|finished| finished.exit_code),
            Some(0)
        );
    }
}
