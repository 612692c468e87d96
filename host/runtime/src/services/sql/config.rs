//! An entry under `[databases]` in the config.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toolpen_policy::expand_home;

use super::{Database, DatabaseConfigError, Postgres};
use crate::config::without_passwords;

#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    expecting = "a database is a URL, or a table of `url` or `env`, and optionally `allow_superuser`"
)]
pub(crate) enum DatabaseConfig {
    Url(String),
    Table(DatabaseTable),
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DatabaseTable {
    url: Option<String>,
    /// The environment variable that holds the URL.
    env: Option<String>,
    #[serde(default)]
    allow_superuser: bool,
}

impl DatabaseConfig {
    /// The environment variable that holds the URL, if one does.
    pub fn variable(&self) -> Option<&str> {
        match self {
            Self::Url(_) => None,
            Self::Table(table) => table.env.as_deref(),
        }
    }

    /// Reads the URL, without connecting to the database.
    pub(super) fn resolve(&self) -> Result<Database, DatabaseConfigError> {
        let (url, allow_superuser) = match self {
            Self::Url(url) => (url.clone(), false),
            Self::Table(table) => (table.url()?, table.allow_superuser),
        };
        let url = url.trim();

        match url.split_once("://") {
            Some(("postgres" | "postgresql", _)) => {
                Postgres::new(url, allow_superuser).map(Database::Postgres)
            }
            Some(("sqlite", path)) => sqlite_path(path).map(Database::Sqlite),
            _ => Err(DatabaseConfigError::UnknownScheme),
        }
    }
}

impl DatabaseTable {
    fn url(&self) -> Result<String, DatabaseConfigError> {
        match (&self.url, &self.env) {
            (Some(url), None) => Ok(url.clone()),
            // Someone may have put the URL itself in `env`.
            (None, Some(name)) => std::env::var(name)
                .map_err(|_| DatabaseConfigError::VariableNotSet(without_passwords(name))),
            _ => Err(DatabaseConfigError::UrlOrEnv),
        }
    }
}

fn sqlite_path(written: &str) -> Result<PathBuf, DatabaseConfigError> {
    expand_home(Path::new(written), std::env::home_dir().as_deref())
        .filter(|path| path.is_absolute())
        .ok_or(DatabaseConfigError::RelativePath)
}

/// Leaves out the URL, which may hold a password.
impl fmt::Debug for DatabaseConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DatabaseConfig").finish_non_exhaustive()
    }
}
