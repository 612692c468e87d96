//! Durable state, in one SQLite file that several processes share.

mod changes;
pub(crate) mod checksum;
mod grants;
mod questions;
mod secrets;
mod state;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, Params, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::grants::Holder;
pub(crate) use self::questions::{Answered, HeldReply, Receipt};
use crate::config::home::create_private;
use crate::types::error::Error;

/// Step `n` takes a store from version `n` to `n + 1`. A released step never changes.
const MIGRATIONS: &[&str] = &[include_str!("version_1.sql")];
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Store {
    path: PathBuf,
    /// Opened on first use: most calls of built-in tools never need it.
    connection: Mutex<Option<Connection>>,
}

/// Rolls back when it is dropped. Unlike rusqlite's own, it does not parse `BEGIN` and `COMMIT` anew each time.
pub(crate) struct Transaction<'a> {
    inner: &'a Connection,
    path: &'a Path,
}

impl Store {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            connection: Mutex::new(None),
        }
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    pub fn is_open(&self) -> bool {
        self.connection.lock().is_some()
    }

    pub fn read<T>(
        &self,
        work: impl FnOnce(&Transaction<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.transact("BEGIN", work)
    }

    /// Runs `work` with every other writer locked out, and keeps its changes only if it succeeds.
    pub fn write<T>(
        &self,
        work: impl FnOnce(&Transaction<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.transact("BEGIN IMMEDIATE", |store| {
            // A newer Toolpen may have upgraded the store since this process opened it.
            let version = store
                .query("PRAGMA user_version", [], |row| row.get(0))?
                .pop();
            refuse_newer(&self.path, version.unwrap_or_default())?;
            work(store)
        })
    }

    fn transact<T>(
        &self,
        begin: &str,
        work: impl FnOnce(&Transaction<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let path = &self.path;
        let mut slot = self.connection.lock();
        let connection = match &mut *slot {
            Some(connection) => connection,
            None => slot.insert(connect(path)?),
        };
        let transaction = Transaction {
            inner: connection,
            path,
        };
        transaction.execute(begin, [])?;
        let value = work(&transaction)?;
        transaction.execute("COMMIT", [])?;
        Ok(value)
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if !self.inner.is_autocommit() {
            // If this fails, the next `BEGIN` says so.
            let _ = self.execute("ROLLBACK", []);
        }
    }
}

impl Transaction<'_> {
    /// Reads the whole store, and fails if its structure is damaged anywhere.
    pub fn check_integrity(&self) -> Result<(), Error> {
        match self
            .query("PRAGMA integrity_check(1)", [], |row| {
                row.get::<_, String>(0)
            })?
            .pop()
        {
            Some(finding) if finding != "ok" => Err(damaged(self.path, finding.replace('\n', " "))),
            _ => Ok(()),
        }
    }

    fn execute(&self, sql: &str, params: impl Params) -> Result<usize, Error> {
        let statement = self.inner.prepare_cached(sql);
        statement
            .and_then(|mut statement| statement.execute(params))
            .map_err(|error| explain(self.path, error))
    }

    fn query<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Error> {
        let statement = self.inner.prepare_cached(sql);
        let rows = statement.and_then(|mut statement| statement.query_map(params, read)?.collect());
        rows.map_err(|error| explain(self.path, error))
    }
}

/// A column that holds a value as JSON.
struct Json<T>(T);

impl<T: Serialize> rusqlite::ToSql for Json<T> {
    fn to_sql(&self, parameter: rusqlite::types::Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?
            .into_sql(parameter)
    }
}

impl<T: DeserializeOwned> rusqlite::types::FromSql for Json<T> {
    fn column_result(value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
        serde_json::from_slice(value.as_bytes()?)
            .map(Self)
            .map_err(rusqlite::types::FromSqlError::other)
    }
}

fn json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    row.get::<_, Json<T>>(column).map(|json| json.0)
}

fn connect(path: &Path) -> Result<Connection, Error> {
    let directory = path.parent().unwrap_or(path);
    create_private(directory)?;
    // SQLite does not wait for a lock while it switches a new file to WAL, so first openers take turns.
    let turn =
        std::fs::File::open(directory).and_then(|directory| directory.lock().map(|()| directory));
    let _turn = turn.map_err(|error| fault(path, error))?;

    let open = || -> rusqlite::Result<(Connection, u32)> {
        let connection = Connection::open(path)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(64);
        let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        Ok((connection, version))
    };
    let (connection, version) = open().map_err(|error| explain(path, error))?;
    refuse_newer(path, version)?;
    set_up(&connection, version).map_err(|error| explain(path, error))?;
    Ok(connection)
}

fn set_up(connection: &Connection, version: u32) -> rusqlite::Result<()> {
    // Setting this is a write, with its syncs, even where it is set already.
    if version == 0 {
        connection.execute_batch("PRAGMA auto_vacuum = FULL")?;
    }
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
         PRAGMA journal_size_limit = 16777216",
    )?;
    for (done, step) in MIGRATIONS.iter().enumerate().skip(version as usize) {
        connection.execute_batch(&format!(
            "BEGIN IMMEDIATE; {step}; PRAGMA user_version = {}; COMMIT",
            done + 1
        ))?;
    }
    Ok(())
}

fn refuse_newer(path: &Path, version: u32) -> Result<(), Error> {
    if version as usize > MIGRATIONS.len() {
        return Err(fault(
            path,
            format!("a newer Toolpen wrote it (format {version}). Upgrade Toolpen"),
        ));
    }
    Ok(())
}

fn explain(path: &Path, error: rusqlite::Error) -> Error {
    // Opening the store grows its shared memory file, and SQLite reports a lack of room for that as an I/O error.
    let cannot_grow = error
        .sqlite_error()
        .is_some_and(|it| it.extended_code.get() == rusqlite::ffi::SQLITE_IOERR_SHMSIZE);
    match error.sqlite_error_code() {
        code if cannot_grow || code == Some(ErrorCode::DiskFull) => {
            fault(path, "its disk is full. Free some space")
        }
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => damaged(path, error),
        Some(ErrorCode::DatabaseBusy) => fault(path, "another process keeps it locked. Try again"),
        _ if matches!(error, rusqlite::Error::FromSqlConversionFailure(..)) => damaged(path, error),
        _ => fault(path, error),
    }
}

fn damaged(path: &Path, sign: impl Display) -> Error {
    let fix = "Restore it, or move it aside to start with no grants, state or undo history";
    fault(path, format!("it is damaged ({sign}). {fix}"))
}

fn fault(path: &Path, cause: impl Display) -> Error {
    Error::Store {
        path: path.to_owned(),
        cause: cause.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_that_a_newer_version_upgrades_while_it_is_open_is_written_no_more() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::new(directory.path().join("store.db"));
        store.write(|_| Ok(())).unwrap();
        Connection::open(&store.path)
            .unwrap()
            .execute_batch("PRAGMA user_version = 99")
            .unwrap();
        assert!(
            store
                .write(|_| Ok(()))
                .unwrap_err()
                .to_string()
                .contains("a newer Toolpen")
        );
    }
}
