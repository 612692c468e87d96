//! The user's settings: where Toolpen's files are, `config.toml`, and the flags that outrank it.
//!
//! This layer reads the tables that concern every tool. Each service takes its own table from the
//! same [`ConfigFile`].

mod file;
pub(crate) mod fingerprint;
pub(crate) mod flags;
pub(crate) mod home;
pub(crate) mod tokens;
mod toolset;
mod watch;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use globset::{GlobBuilder, GlobMatcher};
use jiff::fmt::serde::unsigned_duration::friendly::compact::optional as duration;
use serde::Deserialize;
use serde_json::{Map, Value};
use toolpen_policy::{ApprovalMode, Capability, expand_home};

pub(crate) use self::file::{ConfigFile, without_passwords};
use self::tokens::Token;
use self::toolset::Toolset;
pub(crate) use self::watch::{ConfigWatch, is_stream};
use crate::types::error::ConfigError;
use crate::types::limits::Limits;

/// The part of the config that belongs to no service.
pub(crate) struct Config {
    pub approval: ApprovalMode,
    pub limits: Arc<Limits>,
    pub plugins: BTreeMap<String, Section>,
    pub tools: BTreeMap<String, Section>,
    pub toolsets: BTreeMap<String, Toolset>,
    pub tokens: Arc<BTreeMap<String, Token>>,
}

/// A `[plugins.NAME]` or `[tools.NAME]` table.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Section {
    pub allow: Vec<Capability>,
    pub deny: Vec<Capability>,
    /// Where `allow` holds. When this is absent, it holds everywhere.
    workspaces: Option<Vec<WorkspacePattern>>,
    #[serde(with = "duration")]
    pub timeout: Option<Duration>,
    pub memory: Option<ByteSize>,
    pub settings: Map<String, Value>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct WorkspacePattern(GlobMatcher);

#[derive(Debug, thiserror::Error)]
enum WorkspacePatternError {
    #[error("a workspace pattern starts with `/` or `~/`")]
    Relative,
    #[error(transparent)]
    Glob(#[from] globset::Error),
}

impl Config {
    /// Takes this layer's tables out of `file`.
    pub fn take(file: &mut ConfigFile<'_>) -> Result<Self, ConfigError> {
        Ok(Self {
            approval: file.take("approval")?,
            limits: file.take("limits")?,
            plugins: file.take("plugins")?,
            tools: file.take("tools")?,
            toolsets: file.take("toolsets")?,
            tokens: file.take("tokens")?,
        })
    }

    /// Fails unless `[toolsets]` has an entry called `name`.
    pub fn check_toolset(&self, name: &str) -> Result<(), ConfigError> {
        if self.toolsets.contains_key(name) {
            return Ok(());
        }

        Err(ConfigError::UnknownToolset {
            name: name.to_owned(),
            known: self.toolsets.keys().cloned().collect(),
        })
    }
}

impl Section {
    /// Whether the table's `allow` holds in `workspace`.
    pub fn holds_in(&self, workspace: Option<&Path>) -> bool {
        let Some(patterns) = &self.workspaces else {
            return true;
        };

        workspace
            .is_some_and(|workspace| patterns.iter().any(|pattern| pattern.0.is_match(workspace)))
    }
}

impl TryFrom<String> for WorkspacePattern {
    type Error = WorkspacePatternError;

    fn try_from(written: String) -> Result<Self, Self::Error> {
        // The home directory's own name must not act as a pattern.
        let home = std::env::home_dir().map(|home| globset::escape(&home.to_string_lossy()));
        let pattern = expand_home(written.as_ref(), home.as_deref().map(Path::new))
            .filter(|pattern| pattern.is_absolute())
            .ok_or(WorkspacePatternError::Relative)?;

        let glob = GlobBuilder::new(pattern.to_string_lossy().trim_end_matches('/'))
            .literal_separator(true)
            .build()?;
        Ok(Self(glob.compile_matcher()))
    }
}
