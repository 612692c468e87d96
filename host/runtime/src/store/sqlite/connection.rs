//! Opening the SQLite file, bringing it up to date, and explaining its errors.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode};

use crate::store::locks::lock_blocking;
use crate::types::error::{Error, StoreFault};

/// Step `n` takes a store from version `n` to `n + 1`. A released step never changes.
const MIGRATIONS: &[&str] = &[include_str!("version_1.sql"), include_str!("version_2.sql")];

/// How long a transaction waits for another process's lock.
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn connect(path: &Path) -> Result<Connection, Error> {
    // SQLite does not wait for a lock while it switches a new file to WAL, so openers take turns.
    let _turn = lock_blocking(&path.with_extension("lock"))?;

    let (connection, version) = open(path).map_err(|error| explain(path, error))?;
    refuse_newer(path, version)?;
    set_up(&connection, version).map_err(|error| explain(path, error))?;

    Ok(connection)
}

fn open(path: &Path) -> rusqlite::Result<(Connection, u32)> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(64);

    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok((connection, version))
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

    let steps = MIGRATIONS.get(version as usize..).unwrap_or_default();
    if steps.is_empty() {
        return Ok(());
    }

    let (steps, latest) = (steps.join(";\n"), MIGRATIONS.len());
    connection.execute_batch(&format!(
        "BEGIN IMMEDIATE; {steps}; PRAGMA user_version = {latest}; COMMIT"
    ))
}

pub(super) fn refuse_newer(path: &Path, version: u32) -> Result<(), Error> {
    if version as usize > MIGRATIONS.len() {
        return Err(fault(path, StoreFault::Newer(version)));
    }

    Ok(())
}

pub(super) fn explain(path: &Path, error: rusqlite::Error) -> Error {
    // Opening the store grows its shared memory file, and SQLite reports a lack of room for that as
    // an I/O error.
    let cannot_grow = error
        .sqlite_error()
        .is_some_and(|error| error.extended_code.get() == rusqlite::ffi::SQLITE_IOERR_SHMSIZE);
    let has_bad_value = matches!(error, rusqlite::Error::FromSqlConversionFailure(..));

    let cause = match error.sqlite_error_code() {
        _ if cannot_grow => StoreFault::Full,
        Some(ErrorCode::DiskFull) => StoreFault::Full,
        Some(ErrorCode::DatabaseBusy) => StoreFault::Locked,
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            StoreFault::Damaged(error.into())
        }
        _ if has_bad_value => StoreFault::Damaged(error.into()),
        _ => StoreFault::Driver(error.into()),
    };

    fault(path, cause)
}

pub(super) fn fault(path: &Path, cause: StoreFault) -> Error {
    Error::Store {
        location: path.display().to_string(),
        cause,
    }
}
