//! A plugin's state as one running call sees it.
//!
//! A call takes its plugin's lock when it first touches the state, and keeps the lock until it has
//! committed. So calls take turns, and none has to fail.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytesize::ByteSize;

use crate::store::{
    Lock, StateChanges, StateKey, StateOwner, Store, check_state_owner, digest_of_keys,
};
use crate::types::caller::Caller;
use crate::types::error::{CommitFailure, Error};
use crate::types::limits::length;
use crate::types::plugin::PluginVersion;

pub(super) struct Draft {
    store: Store,
    limit: ByteSize,
    plugin: Arc<PluginVersion>,
    caller: Arc<Caller>,
    seen: BTreeMap<StateKey, Option<String>>,
    /// The digest of the stored names under each prefix that was listed.
    listed: BTreeMap<StateKey, String>,
    written: BTreeMap<StateKey, Option<String>>,
    /// The size of `seen` and `listed` together.
    read_bytes: usize,
    written_bytes: usize,
    lock: Option<Lock>,
}

impl Draft {
    pub fn new(
        store: Store,
        limit: ByteSize,
        plugin: Arc<PluginVersion>,
        caller: Arc<Caller>,
    ) -> Self {
        Self {
            store,
            limit,
            plugin,
            caller,
            seen: BTreeMap::new(),
            listed: BTreeMap::new(),
            written: BTreeMap::new(),
            read_bytes: 0,
            written_bytes: 0,
            lock: None,
        }
    }

    pub async fn get(&mut self, key: StateKey) -> Result<Option<String>, Error> {
        self.lock().await?;
        if let Some(known) = self.written.get(&key).or_else(|| self.seen.get(&key)) {
            return Ok(known.clone());
        }

        let (owner, wanted) = (self.owner(), key.clone());
        let value = self
            .store
            .lookup(move |transaction| transaction.state(&owner, &wanted))
            .await?;

        self.read_bytes += key.size_with(value.as_ref());
        self.seen.insert(key, value.clone());
        self.check_size()?;
        Ok(value)
    }

    pub async fn set(&mut self, key: StateKey, value: Option<String>) -> Result<(), Error> {
        self.lock().await?;

        self.written_bytes += key.size_with(value.as_ref());
        if let Some(replaced) = self.written.insert(key.clone(), value) {
            self.written_bytes -= key.size_with(replaced.as_ref());
        }

        self.check_size()
    }

    /// The names that start with the name of `prefix`, in its scope, sorted.
    pub async fn keys(&mut self, prefix: StateKey) -> Result<Vec<String>, Error> {
        self.lock().await?;

        let (owner, wanted) = (self.owner(), prefix.clone());
        let stored = self
            .store
            .read(move |transaction| transaction.state_keys(&owner, &wanted))
            .await?;

        if !self.listed.contains_key(&prefix) {
            let digest = digest_of_keys(&stored);
            self.read_bytes += prefix.size_with(Some(&digest));
            self.listed.insert(prefix.clone(), digest);
            self.check_size()?;
        }

        let mut names = BTreeSet::from_iter(stored);
        let has_prefix =
            |key: &StateKey| key.durable == prefix.durable && key.name.starts_with(&prefix.name);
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

    pub fn has_writes(&self) -> bool {
        !self.written.is_empty()
    }

    /// Fails if what the call wrote would not fit beside what is stored.
    pub async fn seal(self) -> Result<StateChanges, Error> {
        let changes = StateChanges {
            owner: self.owner(),
            session_lifetime: self.caller.session_lifetime(),
            digest: self.plugin.digest.clone(),
            manifest: self.plugin.manifest.clone(),
            seen: self.seen.into_iter().collect(),
            listed: self.listed.into_iter().collect(),
            written: self.written.into_iter().collect(),
            _lock: self.lock,
        };

        let limit = self.limit;
        self.store
            .read(move |transaction| {
                changes.check_size(transaction, limit)?;
                Ok(changes)
            })
            .await
    }

    fn owner(&self) -> StateOwner {
        StateOwner {
            plugin: self.plugin.name.clone(),
            session: self.caller.id().to_owned(),
        }
    }

    fn check_size(&self) -> Result<(), Error> {
        if self.read_bytes.max(self.written_bytes) > length(self.limit) {
            return Err(CommitFailure::StateTooLarge(self.limit).into());
        }

        Ok(())
    }

    async fn lock(&mut self) -> Result<(), Error> {
        if self.lock.is_some() {
            return Ok(());
        }

        let lock = self.store.lock_state(&self.plugin.name).await?;
        let plugin = self.plugin.clone();
        self.store
            .lookup(move |transaction| check_state_owner(transaction, &plugin.name, &plugin.digest))
            .await?;

        self.lock = Some(lock);
        Ok(())
    }
}
