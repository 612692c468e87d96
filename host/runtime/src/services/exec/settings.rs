//! The config's `[exec]` table.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bytesize::ByteSize;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// Directories that every command may read, such as a toolchain's.
    read: Vec<Place>,
    /// Variables that every command gets.
    pub(super) env: BTreeMap<String, String>,
    /// The `bwrap` to use in place of the system's.
    bubblewrap: Option<Place>,
    /// The memory of a command's processes together.
    pub(super) memory: ByteSize,
    /// Its processes and threads together.
    pub(super) threads: u64,
    /// The size of each directory whose contents are thrown away. They are held in memory.
    pub(super) scratch: ByteSize,
}

impl Default for Settings {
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
pub(super) struct Place(PathBuf);

impl Settings {
    /// The program that makes the sandbox, or why there is none.
    pub fn sandbox(&self) -> Result<PathBuf, String> {
        super::bubblewrap::find(self.bubblewrap.as_deref())
    }

    /// The extra directories that exist, by their real paths.
    pub fn readable(&self) -> Vec<PathBuf> {
        self.read
            .iter()
            .filter_map(|place| place.canonicalize().ok())
            .collect()
    }
}

impl std::ops::Deref for Place {
    type Target = std::path::Path;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl TryFrom<String> for Place {
    type Error = &'static str;

    fn try_from(written: String) -> Result<Self, Self::Error> {
        match (written.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => Ok(Self(home.join(rest))),
            _ if written.starts_with('/') => Ok(Self(written.into())),
            _ => Err("a path under [exec] starts with `/` or `~/`"),
        }
    }
}
