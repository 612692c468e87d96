//! Read-only queries on a configured database, under `sql:DATABASE`.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Result, service};

/// Limits of one query.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The most rows to fetch: 1,000 unless set.
    pub max_rows: Option<u64>,
    /// When to cancel the query, if that is before the call's own time is up.
    pub timeout_ms: Option<u64>,
}

/// What a query found. `R` is any type that can be read from a JSON array, such as a tuple.
#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct Table<R = Vec<Value>> {
    /// The names of the columns.
    pub columns: Vec<String>,
    /// The rows, each in the order of `columns`.
    pub rows: Vec<R>,
    /// Whether there are more rows than these.
    pub truncated: bool,
    /// How long the query took.
    pub execution_time_ms: f64,
}

/// Runs one statement, with `params` bound to `$1`, `$2` and so on.
pub fn query<R: DeserializeOwned>(
    database: &str,
    query: &str,
    params: &[Value],
    options: Options,
) -> Result<Table<R>> {
    let Options {
        max_rows,
        timeout_ms,
    } = options;
    let request = json!({
        "database": database, "query": query, "params": params, "max_rows": max_rows, "timeout_ms": timeout_ms,
    });
    service::ask(service::query, request)
}
