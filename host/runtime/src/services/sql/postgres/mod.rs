//! PostgreSQL: a pool of connections, and one statement at a time in a read-only transaction.

mod connection;
mod endpoint;
mod tls;
mod values;

use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::Arc;

use futures::{TryStreamExt, future};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_postgres::error::{ErrorPosition, SqlState};
use tokio_postgres::types::Type;
use tokio_postgres::{Column, Error, SimpleQueryMessage, SimpleQueryStream};

pub(super) use self::connection::ConnectError;
use self::connection::Connection;
use self::endpoint::Endpoint;
pub(super) use self::tls::TlsError;
use self::values::{Param, Text};
use super::rows::Rows;
use super::{DEFAULT_ROWS, DatabaseConfigError, QueryRequest, SqlError};
use crate::types::text::{causes, shortened};

const MAX_CONNECTIONS: usize = 16;
/// The server stores a whole batch before it sends any of it. The default number of rows takes one
/// batch.
const BATCH: u64 = DEFAULT_ROWS + 1;
/// How much of each part of an error is shown. A query can put any value in one.
const MAX_ERROR_PART: usize = 2000;

pub(super) struct Postgres {
    endpoint: Arc<Endpoint>,
    allow_superuser: bool,
    idle: Mutex<Vec<Connection>>,
    permits: Semaphore,
}

/// A query's error, and what it means for the connection.
enum Failure {
    /// The server reported an error, and a rollback may make the session usable again.
    Recoverable(Error),
    /// The session is in an unknown state, so its connection must be closed.
    Fatal(SqlError),
}

/// Whether a query has left its session as good as new.
enum SessionState {
    Reset,
    Dirty,
}

impl Postgres {
    pub fn new(url: &str, allow_superuser: bool) -> Result<Arc<Self>, DatabaseConfigError> {
        let endpoint = Arc::new(Endpoint::parse(url)?);
        Ok(Arc::new(Self {
            endpoint,
            allow_superuser,
            idle: Mutex::default(),
            permits: Semaphore::new(MAX_CONNECTIONS),
        }))
    }

    pub async fn query(&self, request: QueryRequest, mut rows: Rows) -> Result<String, SqlError> {
        let _permit = self.permits.acquire().await?;
        let idle =
            std::iter::from_fn(|| self.idle.lock().pop()).find(|idle| !idle.client.is_closed());
        let mut connection = match idle {
            Some(connection) => connection,
            None => {
                Connection::open(&self.endpoint, self.allow_superuser, rows.byte_limit()).await?
            }
        };

        connection.busy = true;
        connection.meter.refill();
        let (session, result) = match run(&connection, &request, &mut rows).await {
            Ok(session) => (session, Ok(())),
            Err(_) if connection.meter.ran_out() => (SessionState::Dirty, rows.oversized()),
            Err(Failure::Fatal(error)) => (SessionState::Dirty, Err(error)),
            Err(Failure::Recoverable(error)) => {
                let ended = connection.client.batch_execute(&reset()).await;
                (
                    ended.map_or(SessionState::Dirty, |()| SessionState::Reset),
                    Err(error.into()),
                )
            }
        };

        if let SessionState::Reset = session {
            connection.busy = false;
            self.idle.lock().push(connection);
        }
        result.and_then(|()| rows.finish())
    }
}

fn begin(request: &QueryRequest) -> String {
    let timeout = request.timeout_ms.map(|ms| {
        format!(
            "; SET LOCAL statement_timeout = {}",
            ms.min(i32::MAX as u64)
        )
    });
    format!("BEGIN READ ONLY{}", timeout.unwrap_or_default())
}

/// A rollback undoes settings, cursors and `LISTEN`. Advisory locks and the seed of `random()`
/// outlast it.
///
/// `DISCARD ALL` would leave the seed, and drop the statements with which the driver looks up
/// types.
fn reset() -> String {
    let seed = RandomState::new().hash_one(()) as i64 as f64 / i64::MAX as f64;
    format!("ROLLBACK; SELECT pg_catalog.pg_advisory_unlock_all(), pg_catalog.setseed({seed})")
}

/// Runs a query. That takes two round trips, up to the default number of rows: one to learn the
/// statement's types, and one to run it and reset the session.
///
/// The query runs as a cursor, so that the server stops after the rows that are wanted and sends
/// each value as its own text.
async fn run(
    connection: &Connection,
    request: &QueryRequest,
    rows: &mut Rows,
) -> Result<SessionState, Failure> {
    let client = &connection.client;
    // A prepared statement cannot hold a second one.
    let ((), statement) = future::try_join(
        client.batch_execute(&begin(request)),
        client.prepare(&request.query),
    )
    .await?;
    request.expect_params(statement.params().len())?;

    rows.columns(statement.columns().iter().map(Column::name));
    let types: Vec<_> = statement
        .columns()
        .iter()
        .map(Column::type_)
        .cloned()
        .collect();

    let declare = format!("DECLARE toolpen NO SCROLL CURSOR FOR {}", request.query);
    let params = request
        .params()
        .iter()
        .map(Param)
        .zip(statement.params().to_vec());
    let declared = async {
        client
            .query_typed_raw(&declare, params)
            .await?
            .try_collect::<Vec<_>>()
            .await
    };

    // One more than is wanted shows whether the result is cut short.
    let wanted = rows.max_rows().saturating_add(1);
    let is_one_batch = wanted <= BATCH;
    let fetch = format!(
        "FETCH {} FROM toolpen; {}",
        wanted.min(BATCH),
        if is_one_batch { reset() } else { String::new() }
    );
    let first_batch = async {
        let batch = client.simple_query_raw(&fetch).await;
        // Closing the statement now spares the server a third exchange.
        drop(statement);
        batch
    };

    let mut batch = match future::try_join(declared, first_batch).await {
        Ok((_, batch)) => batch,
        Err(error)
            if matches!(
                error.code(),
                Some(&SqlState::SYNTAX_ERROR | &SqlState::FEATURE_NOT_SUPPORTED)
            ) =>
        {
            // Some statements that cannot be cursors, such as `ANALYZE` and `PREPARE TRANSACTION`,
            // have effects that no rollback undoes.
            if types.is_empty() {
                return Err(Failure::Fatal(SqlError::ReturnsNoRows));
            }
            return run_without_cursor(connection, request, rows).await;
        }
        Err(error) => return Err(error.into()),
    };

    let mut fetched = 0;
    loop {
        let Some(count) = read_batch(connection, batch, &types, rows).await? else {
            return Ok(SessionState::Dirty);
        };
        fetched += count;
        if count < BATCH || fetched == wanted {
            break;
        }
        batch = client
            .simple_query_raw(&format!(
                "FETCH {} FROM toolpen",
                (wanted - fetched).min(BATCH)
            ))
            .await?;
    }

    if !is_one_batch {
        client.batch_execute(&reset()).await?;
    }
    Ok(SessionState::Reset)
}

/// Adds a batch to `rows`, and gives its length. Gives `None`, leaving the rest unread, at a row
/// that is too large.
async fn read_batch(
    connection: &Connection,
    batch: SimpleQueryStream,
    types: &[Type],
    rows: &mut Rows,
) -> Result<Option<u64>, Failure> {
    let mut batch = pin!(batch);
    let mut count = None;

    while let Some(message) = batch.try_next().await? {
        connection.meter.refill();
        match message {
            // The messages after the count belong to the reset.
            _ if count.is_some() => {}
            SimpleQueryMessage::CommandComplete(fetched) => count = Some(fetched),
            SimpleQueryMessage::Row(row) => {
                let texts = (0..types.len()).map(|index| row.try_get(index));
                let cells = types.iter().zip(texts.collect::<Result<Vec<_>, _>>()?);
                let added = rows.push(|json| {
                    cells.for_each(|(type_, text)| values::write(json, type_, text))
                })?;
                if !added && !rows.has_max_rows() {
                    return Ok(None);
                }
            }
            _ => {}
        }
    }
    Ok(count)
}

/// Runs a statement that cannot be a cursor: `EXPLAIN`, `SHOW`, or a write that returns rows, which
/// then gets the server's own refusal.
///
/// Such a statement might leave anything in the session, so its connection is never used again.
async fn run_without_cursor(
    connection: &Connection,
    request: &QueryRequest,
    rows: &mut Rows,
) -> Result<SessionState, Failure> {
    let client = &connection.client;
    let running = async {
        client
            .batch_execute(&format!("ROLLBACK; {}", begin(request)))
            .await?;
        let statement = client.prepare(&request.query).await?;
        let mut found = pin!(
            client
                .query_raw(&statement, request.params().iter().map(Param))
                .await?
        );

        while let Some(row) = found.try_next().await? {
            connection.meter.refill();
            let texts = (0..row.len())
                .map(|index| Ok(row.try_get::<_, Option<Text>>(index)?.map(|text| text.0)));
            let cells = row
                .columns()
                .iter()
                .zip(texts.collect::<Result<Vec<_>, Error>>()?);
            if !rows.push(|json| {
                cells.for_each(|(column, text)| values::write(json, column.type_(), text))
            })? {
                break;
            }
        }
        Ok(SessionState::Dirty)
    };

    running.await.map_err(|failure| match failure {
        Failure::Recoverable(error) => Failure::Fatal(error.into()),
        fatal => fatal,
    })
}

/// The message for `error`, with the server's position, detail and hint.
pub(super) fn describe(error: &Error) -> String {
    let Some(error) = error.as_db_error() else {
        return if error.is_closed() {
            "the connection to the database was lost. The next query makes a new one".into()
        } else {
            causes(error)
        };
    };

    let mut text = format!(
        "PostgreSQL error {}: {}",
        error.code().code(),
        shortened(error.message(), MAX_ERROR_PART)
    );
    if let Some(ErrorPosition::Original(character)) = error.position() {
        text += &format!(" (at character {character})");
    }
    for (label, part) in [("Detail", error.detail()), ("Hint", error.hint())] {
        if let Some(part) = part {
            text += &format!("\n{label}: {}", shortened(part, MAX_ERROR_PART));
        }
    }
    text
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Recoverable(error)
    }
}

impl From<SqlError> for Failure {
    fn from(error: SqlError) -> Self {
        Self::Fatal(error)
    }
}
