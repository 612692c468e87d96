//! Read-only queries on the configured databases. The host holds each connection, so no plugin sees
//! a password.

mod binding;
mod config;
mod error;
mod postgres;
mod rows;
mod sqlite;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytesize::ByteSize;
use futures::FutureExt;
use serde::Deserialize;
use serde_json::Value;
use toolpen_policy::{Kind, ToolManifest};

pub(super) use self::binding::add_to_linker;
use self::config::DatabaseConfig;
use self::error::DatabaseConfigError;
use self::error::SqlError;
use self::postgres::Postgres;
use self::rows::Rows;
use crate::config::ConfigFile;
use crate::types::error::ConfigError;
use crate::types::limits::Limits;
use crate::types::text::shortened;

/// The longest query, in bytes. A question shows this much, so none runs that a person could not
/// read.
const LONGEST_QUERY: usize = 100_000;
const DEFAULT_ROWS: u64 = 1000;
/// How long a server has to report a timeout itself, which leaves its connection fit for the next
/// query.
const SERVER_TIMEOUT_GRACE: Duration = Duration::from_millis(250);

/// The argument of `sql.query`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct QueryRequest {
    pub database: String,
    pub query: String,
    params: Option<Vec<Value>>,
    max_rows: Option<u64>,
    timeout_ms: Option<u64>,
}

/// The entries under `[databases]`. Nothing is read or connected to before an entry's first query.
pub(crate) struct Databases {
    entries: BTreeMap<String, LazyDatabase>,
    result_limit: ByteSize,
    memory_limit: ByteSize,
}

struct LazyDatabase {
    config: DatabaseConfig,
    resolved: OnceLock<Result<Database, Arc<DatabaseConfigError>>>,
}

enum Database {
    Postgres(Arc<Postgres>),
    Sqlite(PathBuf),
}

impl QueryRequest {
    fn params(&self) -> &[Value] {
        self.params.as_deref().unwrap_or_default()
    }

    fn expect_params(&self, expected: usize) -> Result<(), SqlError> {
        let given = self.params().len();
        if given != expected {
            return Err(SqlError::ParameterCount { expected, given });
        }
        Ok(())
    }

    fn validate(&self) -> Result<(), SqlError> {
        if self.query.len() > LONGEST_QUERY {
            return Err(SqlError::QueryTooLong);
        }
        if self.query.contains('\0') {
            return Err(SqlError::Nul);
        }
        if self.timeout_ms == Some(0) {
            return Err(SqlError::ZeroTimeout);
        }
        Ok(())
    }
}

impl Databases {
    pub fn take(file: &mut ConfigFile<'_>, limits: &Limits) -> Result<Self, ConfigError> {
        let configs: BTreeMap<String, DatabaseConfig> = file.take("databases")?;
        let entries = configs.into_iter().map(|(name, config)| {
            (
                name,
                LazyDatabase {
                    config,
                    resolved: OnceLock::new(),
                },
            )
        });

        Ok(Self {
            entries: entries.collect(),
            result_limit: limits.result,
            memory_limit: limits.total_memory,
        })
    }

    /// The environment variables that hold a database's URL.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.entries
            .values()
            .filter_map(|entry| entry.config.variable())
    }

    /// Runs a query and gives its result as JSON. Dropping the future stops the query in the
    /// database.
    pub async fn query(&self, request: QueryRequest) -> Result<String, SqlError> {
        let database = self.find(&request.database)?;
        request.validate()?;

        let rows = Rows::new(request.max_rows.unwrap_or(DEFAULT_ROWS), self.result_limit);
        let timeout_ms = request.timeout_ms;
        let (running, grace) = match database {
            Database::Postgres(server) => {
                (server.query(request, rows).boxed(), SERVER_TIMEOUT_GRACE)
            }
            Database::Sqlite(file) => {
                let running = sqlite::query(file.clone(), request, rows, self.memory_limit);
                (running.boxed(), Duration::ZERO)
            }
        };

        let Some(ms) = timeout_ms else {
            return running.await;
        };
        tokio::time::timeout(Duration::from_millis(ms) + grace, running)
            .await
            .unwrap_or(Err(SqlError::TimedOut { ms }))
    }

    fn find(&self, name: &str) -> Result<&Database, SqlError> {
        let Some(LazyDatabase { config, resolved }) = self.entries.get(name) else {
            return Err(SqlError::UnknownDatabase {
                name: shortened(name, 100).into_owned(),
                known: self.entries.keys().cloned().collect(),
            });
        };

        let resolved = resolved.get_or_init(|| config.resolve().map_err(Arc::new));
        resolved.as_ref().map_err(|cause| SqlError::Misconfigured {
            name: name.to_owned(),
            cause: cause.clone(),
        })
    }
}

/// The end of a query matters as much as its start, so a question about one shows all of it.
pub(super) fn argument_bytes_to_show(tool: &ToolManifest) -> Option<usize> {
    let runs_queries = tool
        .capabilities
        .iter()
        .any(|request| request.kind() == Kind::Sql);
    runs_queries.then_some(LONGEST_QUERY)
}
