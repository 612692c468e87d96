//! A plugin's key-value state, which commits with the call that changed it.
//!
//! A call takes its plugin's lock when it first touches the state and keeps it until it has committed, so
//! calls take turns and none has to fail. Changes that wait for a diff's approval outlive the lock, so every
//! commit also checks that what its call read is still so.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, TryLockError};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::OwnedMutexGuard;
use toolpen_policy::Manifest;

use crate::catalog::Plugin;
use crate::config::home::create_private;
use crate::host::Host;
use crate::session::Session;
use crate::store::Transaction;
use crate::types::error::{Error, IoContext};
use crate::types::limits::{Limits, exceeded, length};

/// How often a lock that another process holds is tried.
const RETRY: Duration = Duration::from_millis(2);
/// What a key costs beyond its text, so that empty ones cannot be made without end.
pub(crate) const KEY_COST: usize = 64;

#[derive(Clone, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub(crate) struct Key {
    /// Otherwise it ends with the session.
    pub durable: bool,
    pub name: String,
}

/// Whose state it is.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Owner {
    pub plugin: String,
    pub session: String,
}

/// The state as one running call sees it.
pub(crate) struct Draft {
    host: Host,
    plugin: Arc<Plugin>,
    owner: Owner,
    session_lifetime: Duration,
    seen: BTreeMap<Key, Option<String>>,
    /// The fingerprint of the stored names under each prefix that was listed.
    listed: BTreeMap<Key, String>,
    written: BTreeMap<Key, Option<String>>,
    /// The bytes in `seen` with `listed`, and in `written`.
    sizes: [usize; 2],
    lock: Option<Lock>,
}

pub(crate) struct Lock {
    _of_processes: File,
    _of_this_process: OwnedMutexGuard<()>,
}

/// What a call that succeeded did to its state.
#[derive(Deserialize, Serialize)]
pub(crate) struct StateChanges {
    owner: Owner,
    session_lifetime: Duration,
    digest: String,
    manifest: Manifest,
    seen: Vec<(Key, Option<String>)>,
    listed: Vec<(Key, String)>,
    written: Vec<(Key, Option<String>)>,
    #[serde(skip)]
    _lock: Option<Lock>,
}

impl Draft {
    pub fn new(session: &Session, plugin: &Arc<Plugin>) -> Self {
        Self {
            host: session.host().clone(),
            plugin: plugin.clone(),
            owner: Owner {
                plugin: plugin.name().to_owned(),
                session: session.id().to_owned(),
            },
            session_lifetime: session.answer_lifetime(),
            seen: BTreeMap::new(),
            listed: BTreeMap::new(),
            written: BTreeMap::new(),
            sizes: [0; 2],
            lock: None,
        }
    }

    pub async fn get(&mut self, key: Key) -> Result<Option<String>, Error> {
        self.lock().await?;
        if let Some(known) = self.written.get(&key).or_else(|| self.seen.get(&key)) {
            return Ok(known.clone());
        }
        let value = self
            .host
            .shared
            .store
            .read(|store| store.state(&self.owner, &key))?;
        self.sizes[0] += size(&key, value.as_ref());
        self.seen.insert(key, value.clone());
        self.check_size().map(|()| value)
    }

    pub async fn set(&mut self, key: Key, value: Option<String>) -> Result<(), Error> {
        self.lock().await?;
        self.sizes[1] += size(&key, value.as_ref());
        if let Some(replaced) = self.written.insert(key.clone(), value) {
            self.sizes[1] -= size(&key, replaced.as_ref());
        }
        self.check_size()
    }

    /// The names that start with the name of `prefix`, in its scope, sorted.
    pub async fn keys(&mut self, prefix: Key) -> Result<Vec<String>, Error> {
        self.lock().await?;
        let stored = self
            .host
            .shared
            .store
            .read(|store| store.state_keys(&self.owner, &prefix))?;
        if let Entry::Vacant(listing) = self.listed.entry(prefix.clone()) {
            self.sizes[0] += size(&prefix, Some(listing.insert(fingerprint(&stored))));
            self.check_size()?;
        }
        let mut names = BTreeSet::from_iter(stored);
        let has_prefix =
            |key: &Key| key.durable == prefix.durable && key.name.starts_with(&prefix.name);
        for (key, value) in self
            .written
            .range(&prefix..)
            .take_while(|(key, _)| has_prefix(key))
        {
            match value {
                Some(_) => names.insert(key.name.clone()),
                None => names.remove(&key.name),
            };
        }
        Ok(names.into_iter().collect())
    }

    /// `None` if the call wrote nothing. Fails if what it wrote would not fit beside what is stored.
    pub fn seal(self) -> Result<Option<StateChanges>, Error> {
        if self.written.is_empty() {
            return Ok(None);
        }
        let changes = StateChanges {
            owner: self.owner,
            session_lifetime: self.session_lifetime,
            digest: self.plugin.digest().to_owned(),
            manifest: self.plugin.manifest().clone(),
            seen: self.seen.into_iter().collect(),
            listed: self.listed.into_iter().collect(),
            written: self.written.into_iter().collect(),
            _lock: self.lock,
        };
        let fits = self
            .host
            .shared
            .store
            .read(|store| changes.fits(store, self.host.limits()))?;
        if fits {
            Ok(Some(changes))
        } else {
            Err(Error::Invalid(too_large(self.host.limits())))
        }
    }

    fn check_size(&self) -> Result<(), Error> {
        let limits = self.host.limits();
        if self.sizes.iter().any(|&size| size > length(limits.state)) {
            Err(Error::Invalid(too_large(limits)))
        } else {
            Ok(())
        }
    }

    async fn lock(&mut self) -> Result<(), Error> {
        if self.lock.is_some() {
            return Ok(());
        }
        let turn = self.plugin.code.state_turn.clone().lock_owned().await;
        let directory = self.host.home().data.join("locks");
        create_private(&directory)?;
        let path = directory.join(format!("{:x}", Sha256::digest(&self.owner.plugin)));
        let file = File::create(&path).cannot("lock", &path)?;
        while let Err(failure) = file.try_lock() {
            match failure {
                TryLockError::WouldBlock => tokio::time::sleep(RETRY).await,
                TryLockError::Error(error) => return Err(error).cannot("lock", &path),
            }
        }
        self.host
            .shared
            .store
            .read(|store| check_owner(store, &self.owner.plugin, self.plugin.digest()))?;
        self.lock = Some(Lock {
            _of_processes: file,
            _of_this_process: turn,
        });
        Ok(())
    }
}

impl StateChanges {
    /// Fails unless all that the call read is still so.
    pub fn check(&self, store: &Transaction<'_>) -> Result<(), Error> {
        let stale = || {
            Error::NotCommitted(
                "the plugin's state changed after the call saw it. Make the call again".into(),
            )
        };
        for (key, value) in &self.seen {
            if store.state(&self.owner, key)? != *value {
                return Err(stale());
            }
        }
        for (prefix, names) in &self.listed {
            if fingerprint(&store.state_keys(&self.owner, prefix)?) != *names {
                return Err(stale());
            }
        }
        Ok(())
    }

    pub fn commit(&self, store: &Transaction<'_>, limits: &Limits) -> Result<(), Error> {
        let plugin = &self.owner.plugin;
        if !check_owner(store, plugin, &self.digest)? {
            store.set_pin(plugin, &self.digest, &self.manifest)?;
        }
        self.check(store)?;
        if !self.fits(store, limits)? {
            return Err(Error::NotCommitted(too_large(limits)));
        }
        let session_end = Timestamp::now()
            .saturating_add(self.session_lifetime)
            .unwrap_or(Timestamp::MAX);
        store.write_state(&self.owner, &self.written, session_end)
    }

    fn fits(&self, store: &Transaction<'_>, limits: &Limits) -> Result<bool, Error> {
        let (mut added, mut freed) = (0, 0);
        for (key, value) in &self.written {
            added += value.as_ref().map_or(0, |value| size(key, Some(value))) as u64;
            freed += store.key_size(&self.owner, key)?;
        }
        // A state that is over a lowered limit can still shrink.
        Ok(added <= freed
            || store.state_size(&self.owner.plugin)? + (added - freed) <= limits.state.as_u64())
    }
}

/// Fails if the state belongs to other bytes, as it can when another process has loaded a new
/// version. Otherwise says whether it is pinned to these already.
fn check_owner(store: &Transaction<'_>, plugin: &str, digest: &str) -> Result<bool, Error> {
    match store.pin(plugin)? {
        Some(pin) if pin.digest == digest => Ok(true),
        Some(_) if store.holds_anything(plugin, Timestamp::now())? => Err(Error::NotCommitted(
            "the plugin's state belongs to another version of it".into(),
        )),
        _ => Ok(false),
    }
}

fn fingerprint(names: &[String]) -> String {
    let add = |hash: Sha256, name: &String| {
        hash.chain_update((name.len() as u64).to_le_bytes())
            .chain_update(name)
    };
    format!("{:x}", names.iter().fold(Sha256::new(), add).finalize())
}

fn size(key: &Key, value: Option<&String>) -> usize {
    KEY_COST + key.name.len() + value.map_or(0, String::len)
}

fn too_large(limits: &Limits) -> String {
    exceeded("the plugin's state", limits.state, "state")
}
