//! Locks that hold across every process that shares the home.
//!
//! Each is a locked file, so it ends when its process dies.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use sha2::{Digest, Sha256};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{Store, joined};
use crate::config::home::{Home, create_private};
use crate::types::error::{Error, IoContext};

const COMMIT: &str = "commit.lock";
const INSTALL: &str = "install.lock";

/// The locks of one process. Its calls queue here, so each lock needs one descriptor at most.
pub(super) struct Locks {
    data: PathBuf,
    queues: parking_lot::Mutex<HashMap<PathBuf, Weak<Mutex<()>>>>,
}

/// A lock that is held until it is dropped.
pub(crate) struct Lock {
    _file: File,
    _turn: OwnedMutexGuard<()>,
}

/// While this exists, nobody else commits files.
pub(crate) struct CommitLock {
    _lock: Lock,
}

/// While this exists, no other command changes the installed plugins or the lockfile.
#[derive(Debug)]
#[must_use = "the lock ends when it is dropped"]
pub struct InstallLock {
    _file: File,
}

impl Store {
    pub async fn lock_commits(&self) -> Result<CommitLock, Error> {
        let lock = self.0.locks.acquire(Path::new(COMMIT)).await?;
        Ok(CommitLock { _lock: lock })
    }

    /// Locks out the other calls that use the state of `plugin`.
    pub async fn lock_state(&self, plugin: &str) -> Result<Lock, Error> {
        let name = format!("locks/{:x}", Sha256::digest(plugin));
        self.0.locks.acquire(name.as_ref()).await
    }
}

impl Locks {
    pub fn new(data: PathBuf) -> Self {
        Self {
            data,
            queues: parking_lot::Mutex::default(),
        }
    }

    /// Takes the lock on commits by blocking, for a host that serves no calls yet.
    pub fn lock_commits_blocking(&self) -> Result<File, Error> {
        lock_blocking(&self.data.join(COMMIT))
    }

    async fn acquire(&self, name: &Path) -> Result<Lock, Error> {
        let path = self.data.join(name);
        let turn = self.queue(&path).lock_owned().await;

        if let Some(file) = try_lock(&path)? {
            return Ok(Lock {
                _file: file,
                _turn: turn,
            });
        }

        // The thread keeps the turn, so callers that give up cannot leave a thread each behind.
        let wait = move || {
            Ok(Lock {
                _file: lock_blocking(&path)?,
                _turn: turn,
            })
        };
        joined(tokio::task::spawn_blocking(wait).await)
    }

    fn queue(&self, path: &Path) -> Arc<Mutex<()>> {
        let mut queues = self.queues.lock();
        if let Some(queue) = queues.get(path).and_then(Weak::upgrade) {
            return queue;
        }

        let queue = Arc::default();
        queues.retain(|_, queue| queue.strong_count() > 0);
        queues.insert(path.to_owned(), Arc::downgrade(&queue));
        queue
    }
}

impl InstallLock {
    /// Takes the lock. If another command has it, this calls `on_wait` and then waits.
    pub async fn acquire(home: &Home, on_wait: impl FnOnce()) -> Result<Self, Error> {
        if let Some(lock) = Self::try_acquire(home)? {
            return Ok(lock);
        }

        on_wait();
        let path = home.data.join(INSTALL);
        let file = joined(tokio::task::spawn_blocking(move || lock_blocking(&path)).await)?;
        Ok(Self { _file: file })
    }

    /// Takes the lock, unless another command has it.
    pub fn try_acquire(home: &Home) -> Result<Option<Self>, Error> {
        Ok(try_lock(&home.data.join(INSTALL))?.map(|file| Self { _file: file }))
    }
}

pub(super) fn lock_blocking(path: &Path) -> Result<File, Error> {
    let file = open(path)?;
    file.lock().cannot("lock", path)?;
    Ok(file)
}

fn try_lock(path: &Path) -> Result<Option<File>, Error> {
    let file = open(path)?;

    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).cannot("lock", path),
    }
}

fn open(path: &Path) -> Result<File, Error> {
    create_private(path.parent().unwrap_or(path))?;
    File::create(path).cannot("lock", path)
}
