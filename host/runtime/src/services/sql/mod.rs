//! Read-only queries on the configured databases. The host holds each connection, so no plugin sees a password.

mod postgres;
mod rows;
mod source;
mod sqlite;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;
use serde_json::Value;

use self::postgres::Postgres;
use self::rows::Rows;
pub(crate) use self::source::{Source, without_passwords};
use crate::types::limits::Limits;
use crate::types::text::shortened;

/// The longest query, in bytes. A question shows this much, so none runs that a person could not read.
pub(crate) const LONGEST_QUERY: usize = 100_000;
const DEFAULT_ROWS: u64 = 1000;
/// How long a server has to report a timeout itself, which leaves its connection fit for the next query.
const GRACE: Duration = Duration::from_millis(250);

/// The argument of `sql.query`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Request {
    pub database: String,
    pub query: String,
    params: Option<Vec<Value>>,
    max_rows: Option<u64>,
    timeout_ms: Option<u64>,
}

/// The entries under `[databases]`. Nothing is read or connected to before its first query.
pub(crate) struct Databases {
    entries: BTreeMap<String, (Source, OnceLock<Result<Database, String>>)>,
    result_limit: ByteSize,
    memory_limit: ByteSize,
}

enum Database {
    Postgres(Arc<Postgres>),
    Sqlite(PathBuf),
}

impl Request {
    fn params(&self) -> &[Value] {
        self.params.as_deref().unwrap_or_default()
    }

    fn expect_params(&self, count: usize) -> Result<(), String> {
        match self.params().len() {
            given if given == count => Ok(()),
            given => Err(format!(
                "the query takes {count} parameters, and `params` has {given}"
            )),
        }
    }
}

impl Databases {
    pub fn new(sources: &BTreeMap<String, Source>, limits: &Limits) -> Self {
        let entries = sources
            .iter()
            .map(|(name, source)| (name.clone(), (source.clone(), OnceLock::new())));
        Self {
            entries: entries.collect(),
            result_limit: limits.result,
            memory_limit: limits.total_memory,
        }
    }

    /// The result as JSON, or words for a model. Dropping the future stops the query in the database.
    pub async fn query(&self, request: Request) -> Result<String, String> {
        let database = self.find(&request.database)?;
        if request.query.len() > LONGEST_QUERY {
            return Err(format!(
                "the query is longer than {LONGEST_QUERY} bytes. Pass long values in `params`"
            ));
        }
        if request.query.contains('\0') {
            return Err("the query has a NUL character in it".into());
        }
        let rows = Rows::new(request.max_rows.unwrap_or(DEFAULT_ROWS), self.result_limit);
        let timeout_ms = request.timeout_ms;
        let (running, grace) = match database {
            Database::Postgres(server) => (Box::pin(server.query(request, rows)) as Running, GRACE),
            Database::Sqlite(file) => (
                Box::pin(sqlite::query(
                    file.clone(),
                    request,
                    rows,
                    self.memory_limit,
                )) as Running,
                Duration::ZERO,
            ),
        };
        match timeout_ms {
            None => running.await,
            Some(0) => Err("`timeout_ms` must be at least 1".into()),
            Some(ms) => tokio::time::timeout(Duration::from_millis(ms) + grace, running)
                .await
                .unwrap_or_else(|_| {
                    Err(format!("the query was cancelled at its timeout of {ms} ms"))
                }),
        }
    }

    fn find(&self, name: &str) -> Result<&Database, String> {
        let Some((source, database)) = self.entries.get(name) else {
            let known: Vec<_> = self.entries.keys().map(String::as_str).collect();
            let known = if known.is_empty() {
                "none".into()
            } else {
                known.join(", ")
            };
            let name = shortened(name, 100);
            return Err(format!(
                "there is no database `{name}`. Under [databases], the config has: {known}"
            ));
        };
        let database = database.get_or_init(|| source.database()).as_ref();
        database.map_err(|why| {
            format!("the user must fix `{name}` under [databases] in the config: {why}")
        })
    }
}

type Running<'a> = futures::future::BoxFuture<'a, Result<String, String>>;
