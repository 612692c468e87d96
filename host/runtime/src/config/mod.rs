//! `config.toml`.

pub(crate) mod fingerprint;
pub(crate) mod home;
pub(crate) mod tokens;
pub(crate) mod toolset;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use bytesize::ByteSize;
use jiff::fmt::serde::unsigned_duration::friendly::compact::optional as duration;
use serde::Deserialize;
use serde_json::{Map, Value};
use toolpen_files::Patterns;
use toolpen_policy::{ApprovalMode, Capability};

use crate::config::tokens::Token;
use crate::config::toolset::Toolset;
use crate::services::exec;
use crate::services::model::ModelConfig;
use crate::services::secrets::SecretSection;
use crate::services::sql::{DatabaseConfig, without_passwords};
use crate::types::error::{Error, IoContext};
use crate::types::limits::Limits;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub approval: ApprovalMode,
    pub limits: Limits,
    pub files: Patterns,
    pub exec: exec::ExecConfig,
    pub model: Option<ModelConfig>,
    pub plugins: BTreeMap<String, Section>,
    pub tools: BTreeMap<String, Section>,
    pub toolsets: BTreeMap<String, Toolset>,
    pub tokens: BTreeMap<String, Token>,
    pub databases: BTreeMap<String, DatabaseConfig>,
    pub secrets: BTreeMap<String, SecretSection>,
}

/// A `[plugins.NAME]` or `[tools.NAME]` table.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Section {
    pub allow: Vec<Capability>,
    pub deny: Vec<Capability>,
    /// Where `allow` holds. Everywhere when absent.
    pub workspaces: Option<Vec<WorkspacePattern>>,
    #[serde(with = "duration")]
    pub timeout: Option<Duration>,
    pub memory: Option<ByteSize>,
    pub settings: Map<String, Value>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct WorkspacePattern(globset::GlobMatcher);

impl Config {
    pub fn toolset(&self, name: &str) -> Result<Toolset, Error> {
        self.toolsets.get(name).cloned().ok_or_else(|| {
            let known: Vec<_> = self.toolsets.keys().map(String::as_str).collect();
            let known = if known.is_empty() {
                "none".into()
            } else {
                known.join(", ")
            };
            Error::Config(format!(
                "there is no toolset `{name}`. Under [toolsets], the config has: {known}"
            ))
        })
    }

    pub fn load(path: &Path) -> Result<Self, Error> {
        let wrong = |why: &str| Error::Config(format!("{}: {why}", path.display()));
        let bytes = std::fs::read(path).cannot("read", path)?;
        let text = str::from_utf8(&bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()]
                .split(|&byte| byte == b'\n')
                .count();
            wrong(&format!("line {line} is not UTF-8. Save the file as UTF-8"))
        })?;
        // An error quotes its line, which should not end in a carriage return.
        toml::from_str(&text.replace("\r\n", "\n"))
            .map_err(|error| wrong(&without_passwords(&error.to_string())))
    }
}

impl Section {
    pub fn holds_in(&self, workspace: Option<&Path>) -> bool {
        self.workspaces.as_ref().is_none_or(|patterns| {
            workspace.is_some_and(|workspace| {
                patterns.iter().any(|pattern| pattern.0.is_match(workspace))
            })
        })
    }
}

impl TryFrom<String> for WorkspacePattern {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let pattern = match (written.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => {
                format!("{}/{rest}", globset::escape(&home.to_string_lossy()))
            }
            _ if written.starts_with('/') => written,
            _ => return Err("a workspace pattern starts with `/` or `~/`".into()),
        };
        let glob = globset::GlobBuilder::new(pattern.trim_end_matches('/'))
            .literal_separator(true)
            .build();
        Ok(Self(
            glob.map_err(|error| error.to_string())?.compile_matcher(),
        ))
    }
}
