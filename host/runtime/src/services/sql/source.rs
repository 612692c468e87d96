//! An entry under `[databases]` in the config.

use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;

use super::{Database, Postgres};

#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    expecting = "a database is a URL, or a table of `url` or `env`, and optionally `allow_superuser`"
)]
pub(crate) enum Source {
    Url(String),
    Table(Table),
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Table {
    url: Option<String>,
    /// The environment variable that holds the URL.
    env: Option<String>,
    #[serde(default)]
    allow_superuser: bool,
}

impl Source {
    /// The environment variable that holds the URL, if one does.
    pub fn variable(&self) -> Option<&str> {
        match self {
            Self::Url(_) => None,
            Self::Table(table) => table.env.as_deref(),
        }
    }

    /// Its errors repeat no part of the URL.
    pub(super) fn database(&self) -> Result<Database, String> {
        let url = match self {
            Self::Url(url)
            | Self::Table(Table {
                url: Some(url),
                env: None,
                ..
            }) => url.clone(),
            Self::Table(Table {
                url: None,
                env: Some(name),
                ..
            }) => std::env::var(name).map_err(|_| {
                format!(
                    "the environment variable {} is not set",
                    without_passwords(name)
                )
            })?,
            Self::Table(_) => return Err("it needs exactly one of `url` and `env`".into()),
        };
        match url.trim().split_once("://") {
            Some(("postgres" | "postgresql", _)) => {
                let allow_superuser = matches!(self, Self::Table(table) if table.allow_superuser);
                Postgres::new(url.trim(), allow_superuser).map(Database::Postgres)
            }
            Some(("sqlite", path)) => match (path.strip_prefix("~/"), std::env::home_dir()) {
                (Some(rest), Some(home)) => Ok(Database::Sqlite(home.join(rest))),
                _ if path.starts_with('/') => Ok(Database::Sqlite(PathBuf::from(path))),
                _ => Err("its path must be absolute, as in sqlite:///srv/notes.db".into()),
            },
            _ => Err("its URL must start with postgres:// or sqlite://".into()),
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").finish_non_exhaustive()
    }
}

/// `text` with each line cut where a password may begin. For errors that quote the config.
pub(crate) fn without_passwords(text: &str) -> String {
    let lines = text.split('\n').map(|line| {
        let ends = ["postgres://", "postgresql://", "password"]
            .map(|sign| line.find(sign).map(|at| at + sign.len()));
        ends.into_iter()
            .flatten()
            .min()
            .map_or_else(|| line.to_owned(), |end| format!("{}…", &line[..end]))
    });
    lines.collect::<Vec<_>>().join("\n")
}
