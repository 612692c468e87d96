//! Why a query gave no result. The messages are written for a model, and repeat no part of a
//! database's URL: in a malformed one, any part may be the password.

use std::path::PathBuf;
use std::sync::Arc;

use bytesize::ByteSize;

use super::postgres::{self, ConnectError, TlsError};
use super::{LONGEST_QUERY, sqlite};
use crate::types::limits::exceeded;

/// Why a query gave no result.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SqlError {
    #[error(
        "there is no database `{name}`. Under [databases], the config has: {}",
        listed(known)
    )]
    UnknownDatabase { name: String, known: Vec<String> },
    #[error("the user must fix `{name}` under [databases] in the config: {cause}")]
    Misconfigured {
        name: String,
        cause: Arc<DatabaseConfigError>,
    },

    #[error("the query is longer than {LONGEST_QUERY} bytes. Pass long values in `params`")]
    QueryTooLong,
    #[error("the query has a NUL character in it")]
    Nul,
    #[error("the query takes {expected} parameters, and `params` has {given}")]
    ParameterCount { expected: usize, given: usize },
    #[error("parameters start at $1")]
    ParameterZero,
    #[error("`timeout_ms` must be at least 1")]
    ZeroTimeout,

    #[error("the query was cancelled at its timeout of {ms} ms")]
    TimedOut { ms: u64 },
    #[error(
        "{}. Select fewer columns, or part of a value with substr()",
        exceeded("the size of one row", .0, "result")
    )]
    RowTooLarge(ByteSize),
    #[error(transparent)]
    NotUtf8(#[from] std::string::FromUtf8Error),

    #[error("there is no SQLite file at {}. The user can fix that under [databases]", .0.display())]
    NoSqliteFile(PathBuf),
    #[error("{}", sqlite::describe(.0))]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    SqliteThread(#[from] tokio::task::JoinError),

    #[error("cannot connect to the database: {cause}{hint}")]
    Connect {
        cause: ConnectError,
        hint: &'static str,
    },
    #[error(transparent)]
    PoolClosed(#[from] tokio::sync::AcquireError),
    #[error(
        "the database's role is a superuser, or has a superuser's power over the server's files, \
         programs, sessions or replication, which a read-only transaction does not restrain. \
         The user can make a reader role, and name it under [databases] in the config:\n  \
         CREATE ROLE toolpen_reader LOGIN PASSWORD '...';\n  \
         GRANT pg_read_all_data TO toolpen_reader;\n\
         Or they can accept the risk, with `allow_superuser = true` in that entry"
    )]
    Superuser,
    #[error("the database is read-only: only a statement that returns rows can run")]
    ReturnsNoRows,
    #[error("{}", postgres::describe(.0))]
    Postgres(#[from] tokio_postgres::Error),
}

/// What is wrong with an entry under `[databases]`.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DatabaseConfigError {
    #[error("it needs exactly one of `url` and `env`")]
    UrlOrEnv,
    #[error("the environment variable {0} is not set")]
    VariableNotSet(String),
    #[error("its URL must start with postgres:// or sqlite://")]
    UnknownScheme,
    #[error("its path must be absolute, as in sqlite:///srv/notes.db")]
    RelativePath,
    #[error(
        "its URL is malformed or has an unknown option. \
         Special characters in a password must be percent-encoded"
    )]
    MalformedUrl,
    #[error("its URL names no host")]
    NoHost,
    #[error("`sslmode` must be disable, prefer, require, verify-ca or verify-full")]
    UnknownSslMode,
    #[error("TLS cannot be set up: {0}")]
    Tls(#[from] TlsError),
}

fn listed(names: &[String]) -> String {
    if names.is_empty() {
        "none".into()
    } else {
        names.join(", ")
    }
}
