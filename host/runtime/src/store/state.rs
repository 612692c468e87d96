//! What a call did to its plugin's key-value state, and committing that.
//!
//! Changes that wait for a diff's approval outlive the plugin's lock. So every commit also checks
//! that what the call read is still so.

use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use toolpen_policy::Manifest;

use super::{Lock, Transaction};
use crate::types::caller::expiry;
use crate::types::error::{CommitFailure, Error};

/// What a key costs beyond its text, so that empty ones cannot be made without end.
const KEY_COST: usize = 64;

#[derive(Clone, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub(crate) struct StateKey {
    /// A key that is not durable ends with the session.
    pub durable: bool,
    pub name: String,
}

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct StateOwner {
    pub plugin: String,
    pub session: String,
}

/// What a call that succeeded did to its plugin's state.
#[derive(Deserialize, Serialize)]
pub(crate) struct StateChanges {
    pub owner: StateOwner,
    pub session_lifetime: Duration,
    pub digest: String,
    pub manifest: Manifest,
    pub seen: Vec<(StateKey, Option<String>)>,
    /// The [`digest_of_keys`] under each prefix that the call listed.
    pub listed: Vec<(StateKey, String)>,
    pub written: Vec<(StateKey, Option<String>)>,
    /// The plugin's lock, which lasts until these changes are committed or stored with a question.
    #[serde(skip)]
    pub _lock: Option<Lock>,
}

impl StateKey {
    /// What this key and `value` count for against the limit.
    pub fn size_with(&self, value: Option<&String>) -> usize {
        KEY_COST + self.name.len() + value.map_or(0, String::len)
    }
}

impl StateChanges {
    /// Fails unless all that the call read is still so.
    pub fn check(&self, transaction: &dyn Transaction) -> Result<(), Error> {
        for (key, value) in &self.seen {
            if transaction.state(&self.owner, key)? != *value {
                return Err(CommitFailure::StateConflict.into());
            }
        }

        for (prefix, digest) in &self.listed {
            if digest_of_keys(&transaction.state_keys(&self.owner, prefix)?) != *digest {
                return Err(CommitFailure::StateConflict.into());
            }
        }

        Ok(())
    }

    /// Fails if what the call wrote would not fit in `limit` beside what is stored.
    pub fn check_size(&self, transaction: &dyn Transaction, limit: ByteSize) -> Result<(), Error> {
        let mut added = 0;
        let mut freed = 0;
        for (key, value) in &self.written {
            added += value.as_ref().map_or(0, |value| key.size_with(Some(value))) as u64;
            freed += transaction.key_size(&self.owner, key)?;
        }

        // A state that is over a lowered limit can still shrink.
        if added <= freed
            || transaction.state_size(&self.owner.plugin)? + (added - freed) <= limit.as_u64()
        {
            Ok(())
        } else {
            Err(CommitFailure::StateTooLarge(limit).into())
        }
    }

    pub fn commit(&self, transaction: &dyn Transaction, limit: ByteSize) -> Result<(), Error> {
        let plugin = &self.owner.plugin;
        if !check_state_owner(transaction, plugin, &self.digest)? {
            transaction.set_pin(plugin, &self.digest, &self.manifest)?;
        }

        self.check(transaction)?;
        self.check_size(transaction, limit)?;
        transaction.write_state(&self.owner, &self.written, expiry(self.session_lifetime))
    }
}

/// Whether the state of `plugin` is pinned to `digest` already.
///
/// This fails if the state belongs to other bytes, as it can when another process has loaded a new
/// version.
pub(crate) fn check_state_owner(
    transaction: &dyn Transaction,
    plugin: &str,
    digest: &str,
) -> Result<bool, Error> {
    match transaction.pin(plugin)? {
        Some(pin) if pin.digest == digest => Ok(true),
        Some(_) if transaction.holds_anything(plugin)? => {
            Err(CommitFailure::StateOfOtherVersion.into())
        }
        _ => Ok(false),
    }
}

/// A short value that changes whenever a list of keys does.
pub(crate) fn digest_of_keys(names: &[String]) -> String {
    let mut hasher = Sha256::new();
    for name in names {
        hasher.update((name.len() as u64).to_le_bytes());
        hasher.update(name);
    }

    format!("{:x}", hasher.finalize())
}
