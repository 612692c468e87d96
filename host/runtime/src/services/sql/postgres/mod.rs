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

use self::connection::Connection;
use self::endpoint::Endpoint;
use self::values::{Param, Text};
use super::rows::Rows;
use super::{DEFAULT_ROWS, Request};
use crate::types::text::{causes, shortened};

const CONNECTIONS: usize = 16;
/// The server stores a whole batch before it sends any of it. The default number of rows takes one.
const BATCH: u64 = DEFAULT_ROWS + 1;
/// How much of each part of an error is shown. A query can put any value in one.
const ERROR_PART: usize = 2000;
const NO_ROWS: &str = "the database is read-only: only a statement that returns rows can run";

pub(super) struct Postgres {
    endpoint: Arc<Endpoint>,
    allow_superuser: bool,
    idle: Mutex<Vec<Connection>>,
    turns: Semaphore,
}

enum Failure {
    Database(Error),
    Refused(String),
}

/// Whether a query has left its session as good as new.
enum Session {
    Reset,
    Spent,
}

impl Postgres {
    pub fn new(url: &str, allow_superuser: bool) -> Result<Arc<Self>, String> {
        let endpoint = Arc::new(Endpoint::parse(url)?);
        Ok(Arc::new(Self {
            endpoint,
            allow_superuser,
            idle: Mutex::default(),
            turns: Semaphore::new(CONNECTIONS),
        }))
    }

    pub async fn query(&self, request: Request, mut rows: Rows) -> Result<String, String> {
        let _turn = self
            .turns
            .acquire()
            .await
            .map_err(|error| error.to_string())?;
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
            Err(_) if connection.meter.ran_out() => (Session::Spent, rows.oversized()),
            Err(Failure::Refused(words)) => (Session::Spent, Err(words)),
            Err(Failure::Database(error)) => {
                let ended = connection.client.batch_execute(&reset()).await;
                (
                    ended.map_or(Session::Spent, |()| Session::Reset),
                    Err(words(&error)),
                )
            }
        };
        if let Session::Reset = session {
            connection.busy = false;
            self.idle.lock().push(connection);
        }
        result.and_then(|()| rows.finish())
    }
}

fn begin(request: &Request) -> String {
    let timeout = request.timeout_ms.map(|ms| {
        format!(
            "; SET LOCAL statement_timeout = {}",
            ms.min(i32::MAX as u64)
        )
    });
    format!("BEGIN READ ONLY{}", timeout.unwrap_or_default())
}

/// A rollback undoes settings, cursors and `LISTEN`. Advisory locks and the seed of `random()` outlast it.
///
/// `DISCARD ALL` would leave the seed, and drop the statements with which the driver looks up types.
fn reset() -> String {
    let seed = RandomState::new().hash_one(()) as i64 as f64 / i64::MAX as f64;
    format!("ROLLBACK; SELECT pg_catalog.pg_advisory_unlock_all(), pg_catalog.setseed({seed})")
}

/// Two round trips, up to the default number of rows: one to learn the statement's types, and one to run it and reset the session.
///
/// It runs as a cursor, so that the server stops after the rows that are wanted and sends each value as its own text.
async fn run(
    connection: &Connection,
    request: &Request,
    rows: &mut Rows,
) -> Result<Session, Failure> {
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
        // Closing it now spares the server a third exchange.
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
            // Some of these, such as `ANALYZE` and `PREPARE TRANSACTION`, have effects that no rollback undoes.
            if types.is_empty() {
                return Err(Failure::Refused(NO_ROWS.into()));
            }
            return run_without_cursor(connection, request, rows).await;
        }
        Err(error) => return Err(error.into()),
    };
    let mut fetched = 0;
    loop {
        let Some(count) = take(connection, batch, &types, rows).await? else {
            return Ok(Session::Spent);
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
    Ok(Session::Reset)
}

/// Adds a batch to `rows`, and gives its length. Gives `None`, leaving the rest unread, at a row that is too large.
async fn take(
    connection: &Connection,
    batch: SimpleQueryStream,
    types: &[Type],
    rows: &mut Rows,
) -> Result<Option<u64>, Failure> {
    let (mut batch, mut count) = (pin!(batch), None);
    while let Some(message) = batch.try_next().await? {
        connection.meter.refill();
        match message {
            // What follows the count is the reset's.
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

/// For `EXPLAIN` and `SHOW`, and so that a write that returns rows gets the server's own refusal.
///
/// Such a statement might leave anything in the session, so its connection is never used again.
async fn run_without_cursor(
    connection: &Connection,
    request: &Request,
    rows: &mut Rows,
) -> Result<Session, Failure> {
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
        Ok(Session::Spent)
    };
    running.await.map_err(|failure| match failure {
        Failure::Database(error) => Failure::Refused(words(&error)),
        refused => refused,
    })
}

fn words(error: &Error) -> String {
    let Some(error) = error.as_db_error() else {
        return if error.is_closed() {
            "the connection to the database was lost. The next query makes a new one".into()
        } else {
            causes(error)
        };
    };
    let mut words = format!(
        "PostgreSQL error {}: {}",
        error.code().code(),
        shortened(error.message(), ERROR_PART)
    );
    if let Some(ErrorPosition::Original(character)) = error.position() {
        words += &format!(" (at character {character})");
    }
    for (label, part) in [("Detail", error.detail()), ("Hint", error.hint())] {
        words.extend(part.map(|part| format!("\n{label}: {}", shortened(part, ERROR_PART))));
    }
    words
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Database(error)
    }
}

impl From<String> for Failure {
    fn from(words: String) -> Self {
        Self::Refused(words)
    }
}
