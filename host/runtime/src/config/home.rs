//! Where Toolpen keeps its files.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::types::error::{ConfigError, Error, IoContext};

/// The paths of the config, plugins, store and cache. No plugin can reach any of them.
#[derive(Clone, Debug)]
pub struct Home {
    /// The config file, which need not exist.
    pub config: PathBuf,
    /// The directory that plugins are dropped into.
    pub plugins: PathBuf,
    /// The directory of the store and the audit log.
    pub data: PathBuf,
    /// The directory of compiled plugins. It can be deleted at any time.
    pub cache: PathBuf,
    /// Whether new secrets go in the OS keyring, where there is one, rather than in files under
    /// `data`.
    pub keyring: bool,
}

impl Home {
    /// A home that keeps everything under one directory.
    pub fn at(root: impl AsRef<Path>) -> Self {
        let root = root.as_ref();
        Self {
            config: root.join("config.toml"),
            plugins: root.join("plugins"),
            data: root.join("data"),
            cache: root.join("cache"),
            keyring: false,
        }
    }

    /// The path of `toolpen.lock`, which says where the installed plugins came from. The file need
    /// not exist.
    pub fn lockfile(&self) -> PathBuf {
        self.config.with_file_name("toolpen.lock")
    }

    /// Finds the user's home: `TOOLPEN_HOME` when it is set, and the platform's directories
    /// otherwise.
    pub fn locate() -> Result<Self, Error> {
        if let Some(root) = std::env::var_os("TOOLPEN_HOME").filter(|root| !root.is_empty()) {
            return Ok(Self::at(root));
        }

        let platform = etcetera::choose_base_strategy().map_err(|_| ConfigError::NoHome)?;
        Ok(Self {
            data: platform.data_dir().join("toolpen"),
            cache: platform.cache_dir().join("toolpen"),
            keyring: true,
            ..Self::at(platform.config_dir().join("toolpen"))
        })
    }
}

/// Creates `directory`, and its missing parents, for the owner alone.
pub(crate) fn create_private(directory: &Path) -> Result<(), Error> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(directory)
        .cannot("create", directory)
}
