//! Durable state and every lock, shared by all the processes that use one home.
//!
//! [`Store`] is the only way in. It runs a closure against a [`Transaction`] on a thread that may
//! block, so the threads that serve calls never wait for the database. Each closure holds logic
//! that is the same for every database, and a [`Database`] supplies only the rows.

pub(crate) mod audit;
pub(crate) mod checksum;
mod database;
mod journal;
mod locks;
pub(crate) mod ports;
mod rows;
mod sqlite;
mod state;

use std::path::PathBuf;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::audit::AuditLog;
use self::database::Database;
pub(crate) use self::database::Transaction;
pub(crate) use self::journal::{Commit, Committed};
pub use self::locks::InstallLock;
use self::locks::Locks;
pub(crate) use self::locks::{CommitLock, Lock};
pub(crate) use self::rows::{
    Answered, CallState, GrantHolder, HeldReply, ProposedChanges, Receipt, SecretRow, StoredGrant,
};
use self::sqlite::Sqlite;
pub(crate) use self::state::{
    StateChanges, StateKey, StateOwner, check_state_owner, digest_of_keys,
};
use crate::types::error::{CommitFailure, Error};
use crate::types::limits::Limits;

/// How many reads may run on blocking threads at once. Each takes a connection.
const READERS: usize = 2;

/// A handle to the store. Clones share one set of connections.
#[derive(Clone)]
pub(crate) struct Store(Arc<Inner>);

/// Where the store's work is done.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum StoreThreads {
    /// On threads that may block, so that no other call waits for it.
    #[default]
    Own,
    /// On the caller's thread, in a program that has nothing else to do meanwhile.
    Callers,
}

struct Inner {
    threads: StoreThreads,
    database: Box<dyn Database>,
    audit: AuditLog,
    locks: Locks,
    /// Writers wait here as futures, so that a locked database holds up one thread and not many.
    writer: Arc<Semaphore>,
    readers: Arc<Semaphore>,
    /// The work that runs on blocking threads, which can outlive the future that began it.
    jobs: TaskTracker,
}

impl Store {
    /// The store in the directory `data`. Nothing is opened until it is needed.
    pub fn new(data: PathBuf, threads: StoreThreads) -> Self {
        let jobs = TaskTracker::new();
        jobs.close();

        Self(Arc::new(Inner {
            threads,
            database: Box::new(Sqlite::new(data.join("store.db"))),
            audit: AuditLog::new(data.clone(), Limits::default().audit_log),
            locks: Locks::new(data),
            writer: Arc::new(Semaphore::new(1)),
            readers: Arc::new(Semaphore::new(READERS)),
            jobs,
        }))
    }

    pub fn audit(&self) -> &AuditLog {
        &self.0.audit
    }

    /// Whether anything has ever been stored. Reading or writing would create the database.
    pub fn exists(&self) -> bool {
        self.0.database.exists()
    }

    /// Runs `work` on one snapshot of the store.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Transaction) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let turn = self.0.readers.clone().acquire_owned().await;

        self.run_blocking(move |store, _| {
            let _turn = turn;
            store.read_blocking(work)
        })
        .await
    }

    /// Like [`read`](Self::read), for the few rows that a call needs.
    ///
    /// Changing threads would cost more than the rest of a small call. So this stays on the
    /// caller's thread whenever the database can answer without waiting.
    pub async fn lookup<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Transaction) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        if let Some(snapshot) = self.0.database.try_begin_read() {
            return work(&*snapshot);
        }

        Box::pin(self.read(work)).await
    }

    /// Runs `work` with every other writer locked out, and keeps its changes only if it succeeds.
    ///
    /// If the future is dropped while it waits for the lock, `work` never runs.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Transaction, &AuditLog) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let turn = self.0.writer.clone().acquire_owned().await;

        self.run_blocking(move |store, cancelled| {
            let _turn = turn;
            store.write_blocking(|transaction| {
                refuse_if(cancelled)?;
                work(transaction, store.audit())
            })
        })
        .await
    }

    /// Deletes the grants and state that last for the session `id`, without waiting.
    pub fn end_session(&self, id: &str) {
        if !self.0.database.is_open() {
            return;
        }

        // Whatever is left behind is harmless: no other session has this id, and it all expires.
        let (store, id) = (self.clone(), id.to_owned());
        let end = move |transaction: &dyn Transaction| transaction.end_session(&id);

        match Handle::try_current() {
            Ok(runtime) => {
                let queued =
                    async move { store.write(move |transaction, _| end(transaction)).await };
                self.0.jobs.spawn_on(queued, &runtime);
            }
            Err(_) => drop(store.write_blocking(end)),
        }
    }

    /// Waits for the work that dropped futures and sessions have left running.
    pub async fn flush(&self) {
        self.0.jobs.wait().await;
    }

    /// Runs `job` on a thread that may block. Its token is cancelled if this future is dropped.
    async fn run_blocking<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Self, &CancellationToken) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let cancelled = CancellationToken::new();
        if self.0.threads == StoreThreads::Callers {
            return job(self, &cancelled);
        }

        let store = self.clone();
        let _cancel_on_drop = cancelled.clone().drop_guard();

        joined(
            self.0
                .jobs
                .spawn_blocking(move || job(&store, &cancelled))
                .await,
        )
    }

    fn read_blocking<T>(
        &self,
        work: impl FnOnce(&dyn Transaction) -> Result<T, Error>,
    ) -> Result<T, Error> {
        work(&*self.0.database.begin_read()?)
    }

    fn write_blocking<T>(
        &self,
        work: impl FnOnce(&dyn Transaction) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let transaction = self.0.database.begin_write()?;
        let value = work(&*transaction)?;
        transaction.commit()?;

        Ok(value)
    }
}

fn refuse_if(cancelled: &CancellationToken) -> Result<(), CommitFailure> {
    if cancelled.is_cancelled() {
        Err(CommitFailure::Cancelled)
    } else {
        Ok(())
    }
}

/// The result of a blocking task. A task that never ran was cancelled by the runtime's shutdown.
fn joined<T>(ended: Result<Result<T, Error>, tokio::task::JoinError>) -> Result<T, Error> {
    ended.unwrap_or_else(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => Err(CommitFailure::Cancelled.into()),
    })
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_locked_database_holds_up_no_read_and_a_dropped_write_never_lands() {
        let data = tempfile::tempdir().unwrap();
        let store = Store::new(data.path().into(), StoreThreads::Own);
        let other_process = Store::new(data.path().into(), StoreThreads::Own);
        let lock = other_process.0.database.begin_write().unwrap();

        let row = SecretRow {
            binding: "{}".into(),
            slot: "{}".into(),
        };
        let mut write =
            Box::pin(store.write(move |transaction, _| transaction.set_secret("T", &row)));
        assert!((&mut write).now_or_never().is_none());

        let is_stored = || store.lookup(|transaction| Ok(transaction.secret("T")?.is_some()));
        assert!(!is_stored().await.unwrap());

        drop(write);
        drop(lock);
        store.flush().await;
        assert!(!is_stored().await.unwrap());
    }
}
