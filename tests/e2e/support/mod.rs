//! A temporary home and workspace, and ways to run `toolpen` in them.

pub mod agent;
pub mod approvals;
mod client;
pub mod http2;
pub mod listener;
pub mod network;
pub mod page;
pub mod postgres;
pub mod registry;
pub mod server;
pub mod web;
pub mod writes;

use std::fs;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;

pub use self::client::{Client, text};

/// Long enough for a debug build to compile a plugin on a busy machine.
pub const TIMEOUT: Duration = Duration::from_secs(120);

pub const PROBE: &str = "tests/fixtures/probe.wasm";
pub const STATEPROBE: &str = "tests/fixtures/stateprobe.wasm";
pub const ECHO: &str = "plugins/dist/echo.wasm";
pub const WORDCOUNT: &str = "plugins/dist/wordcount.wasm";

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .canonicalize()
        .unwrap()
}

/// The binary under test: the one that `TOOLPEN` names, or else the one that Cargo built.
pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| match std::env::var_os("TOOLPEN") {
        Some(path) => repository().join(path),
        None => env!("CARGO_BIN_EXE_toolpen").into(),
    });
    &BINARY
}

/// `bytes` with every `from`, of which there must be one, overwritten by `to`.
#[track_caller]
pub fn replaced(mut bytes: Vec<u8>, from: &str, to: &str) -> Vec<u8> {
    let starts: Vec<_> = (0..bytes.len())
        .filter(|&start| bytes[start..].starts_with(from.as_bytes()))
        .collect();
    assert!(!starts.is_empty(), "there is no {from:?}");
    starts
        .into_iter()
        .for_each(|start| bytes[start..start + from.len()].copy_from_slice(to.as_bytes()));
    bytes
}

/// Waits until `condition` gives something.
#[track_caller]
pub fn eventually<T>(mut condition: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = condition() {
            return value;
        }
        assert!(
            started.elapsed() < TIMEOUT,
            "the condition was not met in time"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A home and a workspace for one test.
pub struct Pen {
    /// Holds the home and the workspace. Anything else in it is outside both.
    pub root: PathBuf,
    pub home: PathBuf,
    pub workspace: PathBuf,
    _directory: tempfile::TempDir,
}

/// The result of a command that has exited.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Pen {
    /// An empty home and workspace. Only the compile cache is shared with other tests.
    pub fn new() -> Self {
        Self::within(tempfile::tempdir().unwrap())
    }

    /// The same, in a given empty directory.
    pub fn within(directory: tempfile::TempDir) -> Self {
        let root = directory.path().canonicalize().unwrap();
        let pen = Self {
            home: root.join("home"),
            workspace: root.join("work"),
            root,
            _directory: directory,
        };
        fs::create_dir_all(pen.home.join("plugins")).unwrap();
        fs::create_dir(&pen.workspace).unwrap();
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&cache)
            .unwrap();
        std::os::unix::fs::symlink(cache, pen.home.join("cache")).unwrap();
        pen
    }

    /// With one of the repository's plugins installed.
    pub fn with(plugin: &str) -> Self {
        let pen = Self::new();
        pen.install(
            plugin,
            Path::new(plugin).file_name().unwrap().to_str().unwrap(),
        );
        pen
    }

    pub fn install(&self, plugin: &str, file_name: &str) -> PathBuf {
        let installed = self.home.join("plugins").join(file_name);
        fs::copy(repository().join(plugin), &installed).unwrap();
        installed
    }

    pub fn config(&self, toml: &str) {
        fs::write(self.home.join("config.toml"), toml).unwrap();
    }

    /// Writes a file in the workspace, with the directories above it.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.workspace.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary());
        command.args(arguments);
        self.configure(command)
    }

    /// The same as `command`, started by another program that takes a command as its last
    /// arguments.
    pub fn command_under(&self, wrapper: &[&str], arguments: &[&str]) -> Command {
        let mut command = Command::new(wrapper[0]);
        command.args(&wrapper[1..]).arg(binary()).args(arguments);
        self.configure(command)
    }

    fn configure(&self, mut command: Command) -> Command {
        command.current_dir(&self.workspace);
        command
            .env("TOOLPEN_HOME", &self.home)
            .env_remove("TOOLPEN_TOKEN");
        command.env("DOCKER_CONFIG", self.root.join("docker"));
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"] {
            command.env_remove(name).env_remove(name.to_lowercase());
        }
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments), b"")
    }

    /// `toolpen call`, with the arguments on stdin.
    pub fn call(&self, tool: &str, arguments: Value, flags: &[&str]) -> Run {
        Run::of(
            self.command(&["call", tool, "-"]).args(flags),
            arguments.to_string().as_bytes(),
        )
    }

    /// `toolpen serve`, past its handshake.
    pub fn serve(&self, flags: &[&str]) -> Client {
        Client::start(self.command(&["serve"]).args(flags))
    }

    pub fn pending(&self) -> Vec<Value> {
        serde_json::from_str(&self.run(&["pending", "--json"]).ok()).unwrap()
    }

    /// The id of the one waiting question.
    #[track_caller]
    pub fn question(&self) -> String {
        let pending = self.pending();
        assert_eq!(pending.len(), 1, "{pending:?}");
        pending[0]["id"].as_str().unwrap().to_owned()
    }

    /// The audit log, oldest first.
    pub fn log(&self) -> Vec<Value> {
        serde_json::from_str(&self.run(&["log", "--json", "-n", "100000"]).ok()).unwrap()
    }
}

impl Run {
    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Checks that the command succeeded, and gives its stdout.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout
    }

    /// Checks the exit code, and that stderr contains `expected`. Gives stderr.
    #[track_caller]
    pub fn fails(self, code: i32, expected: &str) -> String {
        assert!(
            self.code == Some(code) && self.stderr.contains(expected),
            "expected {code} and {expected:?}: {self:?}"
        );
        self.stderr
    }
}
