//! The store's rows, in one SQLite file that several processes share.

mod calls;
mod changes;
mod columns;
mod connection;
mod grants;
mod secrets;
mod state;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, Params, Row};

use self::connection::{BUSY_TIMEOUT, connect, explain, fault, refuse_newer};
use super::database::{Database, Transaction};
use crate::types::error::{Error, StoreFault};

pub(super) struct Sqlite {
    path: PathBuf,
    /// The connections that no transaction is using. The first is opened on first use.
    idle: Mutex<Vec<Connection>>,
    is_open: AtomicBool,
}

/// Unlike rusqlite's own transaction, this does not parse `BEGIN` and `COMMIT` anew each time.
struct SqliteTransaction<'a> {
    database: &'a Sqlite,
    /// This is taken only when the transaction is dropped.
    connection: Option<Connection>,
}

impl Sqlite {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            idle: Mutex::default(),
            is_open: AtomicBool::new(false),
        }
    }

    fn connection(&self) -> Result<Connection, Error> {
        if let Some(connection) = self.idle.lock().pop() {
            return Ok(connection);
        }

        let connection = connect(&self.path)?;
        self.is_open.store(true, Ordering::Relaxed);
        Ok(connection)
    }

    fn begin(
        &self,
        connection: Connection,
        begin: &str,
        wait: Duration,
    ) -> Result<Box<dyn Transaction + '_>, Error> {
        connection
            .busy_timeout(wait)
            .map_err(|error| explain(&self.path, error))?;
        let transaction = SqliteTransaction {
            database: self,
            connection: Some(connection),
        };
        transaction.execute(begin, [])?;

        // A newer Toolpen may have upgraded the store since this process opened it. This first read
        // also takes the snapshot, after which no read has to wait.
        let version = transaction.query_one("PRAGMA user_version", [], |row| row.get(0))?;
        refuse_newer(&self.path, version.unwrap_or_default())?;

        Ok(Box::new(transaction))
    }
}

impl Database for Sqlite {
    fn exists(&self) -> bool {
        self.is_open() || self.path.exists()
    }

    fn is_open(&self) -> bool {
        self.is_open.load(Ordering::Relaxed)
    }

    fn begin_read(&self) -> Result<Box<dyn Transaction + '_>, Error> {
        self.begin(self.connection()?, "BEGIN", BUSY_TIMEOUT)
    }

    fn try_begin_read(&self) -> Option<Box<dyn Transaction + '_>> {
        let connection = self.idle.lock().pop()?;
        self.begin(connection, "BEGIN", Duration::ZERO).ok()
    }

    fn begin_write(&self) -> Result<Box<dyn Transaction + '_>, Error> {
        self.begin(self.connection()?, "BEGIN IMMEDIATE", BUSY_TIMEOUT)
    }
}

impl Transaction for SqliteTransaction<'_> {
    fn commit(self: Box<Self>) -> Result<(), Error> {
        self.execute("COMMIT", [])
    }

    fn check_integrity(&self) -> Result<(), Error> {
        match self.query_one("PRAGMA integrity_check(1)", [], |row| {
            row.get::<_, String>(0)
        })? {
            Some(finding) if finding != "ok" => Err(fault(
                self.path(),
                StoreFault::Damaged(finding.replace('\n', " ").into()),
            )),
            _ => Ok(()),
        }
    }

    fn end_session(&self, session: &str) -> Result<(), Error> {
        self.execute(
            "DELETE FROM state WHERE session != '' AND session = ?",
            [session],
        )?;
        self.execute("DELETE FROM grants WHERE session = ?", [session])
    }
}

impl SqliteTransaction<'_> {
    fn execute(&self, sql: &str, params: impl Params) -> Result<(), Error> {
        let executed = self
            .connection()
            .prepare_cached(sql)
            .and_then(|mut statement| statement.execute(params));

        executed
            .map(drop)
            .map_err(|error| explain(self.path(), error))
    }

    fn query<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Error> {
        let statement = self.connection().prepare_cached(sql);
        let rows = statement.and_then(|mut statement| statement.query_map(params, read)?.collect());

        rows.map_err(|error| explain(self.path(), error))
    }

    /// Runs a query that gives one row at most.
    fn query_one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>, Error> {
        Ok(self.query(sql, params, read)?.pop())
    }

    fn has_row(&self, sql: &str, params: impl Params) -> Result<bool, Error> {
        Ok(self.query_one(sql, params, |_| Ok(()))?.is_some())
    }

    fn connection(&self) -> &Connection {
        self.connection
            .as_ref()
            .expect("only `drop` takes the connection")
    }

    fn path(&self) -> &Path {
        &self.database.path
    }
}

impl Drop for SqliteTransaction<'_> {
    fn drop(&mut self) {
        // A connection that cannot roll back is closed instead, which rolls back too.
        if self.connection().is_autocommit() || self.execute("ROLLBACK", []).is_ok() {
            self.database.idle.lock().extend(self.connection.take());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_that_a_newer_version_upgrades_while_it_is_open_is_written_no_more() {
        let directory = tempfile::tempdir().unwrap();
        let database = Sqlite::new(directory.path().join("store.db"));
        database.begin_write().unwrap().commit().unwrap();

        Connection::open(&database.path)
            .unwrap()
            .execute_batch("PRAGMA user_version = 99")
            .unwrap();

        assert!(
            database
                .begin_write()
                .err()
                .unwrap()
                .to_string()
                .contains("a newer Toolpen")
        );
    }
}
