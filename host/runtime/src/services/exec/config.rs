//! The config's `[exec]` table.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use serde::Deserialize;
use toolpen_policy::expand_home;

use super::SandboxError;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ExecConfig {
    /// Directories that every command may read, such as a toolchain's.
    read: Vec<ConfigPath>,
    /// Variables that every command gets.
    pub(super) env: BTreeMap<String, String>,
    /// The `bwrap` to use in place of the system's.
    bubblewrap: Option<ConfigPath>,
    /// The memory of a command's processes together.
    pub(super) memory: ByteSize,
    /// The number of a command's processes and threads together.
    pub(super) threads: u64,
    /// The size of each directory whose contents are thrown away. The contents are held in memory.
    pub(super) scratch: ByteSize,
}

impl Default for ExecConfig {
    fn default() -> Self {
        Self {
            read: Vec::new(),
            env: BTreeMap::new(),
            bubblewrap: None,
            memory: ByteSize::gib(4),
            threads: 4096,
            scratch: ByteSize::gib(1),
        }
    }
}

/// An absolute path, which may be written with `~`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct ConfigPath(PathBuf);

#[derive(Debug, thiserror::Error)]
#[error("a path under [exec] starts with `/` or `~/`")]
struct NotAbsolute;

impl ExecConfig {
    /// The program that makes the sandbox, or why there is none.
    pub fn sandbox(&self) -> Result<PathBuf, SandboxError> {
        let configured = self.bubblewrap.as_ref().map(|path| path.0.as_path());
        super::bubblewrap::find(configured)
    }

    /// The extra directories that exist, by their real paths.
    pub fn readable(&self) -> Vec<PathBuf> {
        self.read
            .iter()
            .filter_map(|path| path.0.canonicalize().ok())
            .collect()
    }
}

impl TryFrom<String> for ConfigPath {
    type Error = NotAbsolute;

    fn try_from(written: String) -> Result<Self, NotAbsolute> {
        // A bare `~` is refused, since it would show every command the whole home directory.
        if !written.starts_with('/') && !written.starts_with("~/") {
            return Err(NotAbsolute);
        }

        expand_home(Path::new(&written), std::env::home_dir().as_deref())
            .map(Self)
            .ok_or(NotAbsolute)
    }
}
