//! What a database must provide to hold the store.
//!
//! Each method reads or writes rows, and decides nothing. A row that has expired counts as absent.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use toolpen_files::ChangeSet;
use toolpen_policy::{Capability, Grant, Manifest, Source};

use super::rows::{
    CallState, GrantHolder, Pin, ProposedChanges, SecretRow, StoredGrant, WaitingQuestion,
};
use super::state::{StateKey, StateOwner};
use crate::types::change::ChangeRecord;
use crate::types::error::Error;
use crate::types::limits::Limits;
use crate::types::question::Question;

/// A source of transactions. Only `begin_read` and `begin_write` may block.
pub(super) trait Database: Send + Sync {
    /// Whether the database has been created.
    fn exists(&self) -> bool;

    /// Whether this process has connected to the database.
    fn is_open(&self) -> bool;

    /// Begins a read that sees one snapshot.
    fn begin_read(&self) -> Result<Box<dyn Transaction + '_>, Error>;

    /// Begins a read only if neither beginning it nor using it can wait for a lock or a network.
    fn try_begin_read(&self) -> Option<Box<dyn Transaction + '_>>;

    /// Begins a write, which no other write overlaps.
    fn begin_write(&self) -> Result<Box<dyn Transaction + '_>, Error>;
}

/// A transaction, which is rolled back if it is dropped.
pub(crate) trait Transaction:
    CallRows + GrantRows + ChangeRows + StateRows + SecretRows + Send
{
    /// Makes the transaction's writes durable.
    fn commit(self: Box<Self>) -> Result<(), Error>;

    /// Reads the whole database, and fails if its structure is damaged anywhere.
    fn check_integrity(&self) -> Result<(), Error>;

    /// Deletes the grants and state that last for `session`.
    fn end_session(&self, session: &str) -> Result<(), Error>;
}

/// Questions, answers and held replies. `call` is the hash that identical calls share.
pub(crate) trait CallRows {
    /// False only if every call of `caller` is [`CallState::Idle`].
    fn has_call_states(&self, caller: &str) -> Result<bool, Error>;

    fn call_state(&self, call: &str) -> Result<CallState, Error>;

    /// Replaces the state of `call`, and drops any changes that were proposed in the old one.
    fn set_call_state(&self, call: &str, state: &CallState) -> Result<(), Error>;

    /// The waiting question with this id, and the call that asked it.
    fn waiting_question(&self, id: &str) -> Result<Option<(Question, String)>, Error>;

    /// Every waiting question with the call that asked it, oldest first.
    fn waiting_questions(&self) -> Result<Vec<(Question, String)>, Error>;

    /// What each waiting question of `caller` takes up, oldest first.
    fn questions_of(&self, caller: &str) -> Result<Vec<WaitingQuestion>, Error>;

    fn proposed_changes(&self, question: &str) -> Result<Option<ProposedChanges>, Error>;

    fn set_proposed_changes(&self, question: &str, proposed: &ProposedChanges)
    -> Result<(), Error>;
}

/// Stored grants, and the pins that tie a name's grants to one version of a plugin.
pub(crate) trait GrantRows {
    fn pin(&self, name: &str) -> Result<Option<Pin>, Error>;

    fn set_pin(&self, name: &str, digest: &str, manifest: &Manifest) -> Result<(), Error>;

    /// Whether any version of `plugin` holds state, or a grant in any workspace.
    fn holds_anything(&self, plugin: &str) -> Result<bool, Error>;

    /// What `holder` has in every session, and in `session`.
    fn grants(&self, holder: &GrantHolder<'_>, session: &str) -> Result<Vec<Grant>, Error>;

    fn all_grants(&self) -> Result<Vec<StoredGrant>, Error>;

    /// Adds a grant that lasts until it is revoked, or with `session` until that ends or expires.
    /// A grant that exists already keeps its id.
    fn add_grant(
        &self,
        holder: &GrantHolder<'_>,
        capability: &Capability,
        source: Source,
        session: Option<(&str, Timestamp)>,
    ) -> Result<(), Error>;

    fn remove_grant(&self, id: &str) -> Result<(), Error>;

    /// Gives a grant to the version of its plugin that has this digest.
    fn set_grant_digest(&self, id: &str, digest: &str) -> Result<(), Error>;
}

/// The journal of commits, which is also the undo history.
pub(crate) trait ChangeRows {
    /// Stores a change as unfinished.
    fn begin_change(&self, record: &ChangeRecord, changes: &ChangeSet) -> Result<(), Error>;

    /// Marks a change as committed, and drops the oldest ones that are past the limits.
    fn finish_change(&self, record: &ChangeRecord, limits: &Limits) -> Result<(), Error>;

    fn set_undone_by(&self, id: &str, undo: Option<&str>) -> Result<(), Error>;

    fn remove_change(&self, id: &str) -> Result<(), Error>;

    fn unfinished_changes(&self) -> Result<Vec<ChangeRecord>, Error>;

    /// The committed change with this id.
    fn change(&self, id: &str) -> Result<Option<ChangeRecord>, Error>;

    /// The newest `limit` committed changes in `workspace`, newest first.
    fn changes_in(
        &self,
        workspace: Option<&Path>,
        limit: usize,
    ) -> Result<Vec<ChangeRecord>, Error>;

    /// The newest change in `workspace` that is no undo and has not been undone.
    fn last_undoable(&self, workspace: Option<&Path>) -> Result<Option<ChangeRecord>, Error>;

    fn change_set(&self, id: &str) -> Result<Option<ChangeSet>, Error>;
}

/// Plugins' key-value state.
pub(crate) trait StateRows {
    fn state(&self, owner: &StateOwner, key: &StateKey) -> Result<Option<String>, Error>;

    /// The names that start with the name of `prefix`, in its scope, sorted.
    fn state_keys(&self, owner: &StateOwner, prefix: &StateKey) -> Result<Vec<String>, Error>;

    /// The bytes that `plugin` has stored, in every scope.
    fn state_size(&self, plugin: &str) -> Result<u64, Error>;

    /// What one key adds to [`state_size`](Self::state_size).
    fn key_size(&self, owner: &StateOwner, key: &StateKey) -> Result<u64, Error>;

    /// Stores each value, and removes each key that has none.
    fn write_state(
        &self,
        owner: &StateOwner,
        entries: &[(StateKey, Option<String>)],
        session_end: Timestamp,
    ) -> Result<(), Error>;

    fn delete_state(&self, plugin: &str) -> Result<(), Error>;
}

/// What stored secrets are bound to, and where their values are. No value is ever in the store.
pub(crate) trait SecretRows {
    fn secret(&self, name: &str) -> Result<Option<SecretRow>, Error>;

    fn all_secrets(&self) -> Result<BTreeMap<String, SecretRow>, Error>;

    fn set_secret(&self, name: &str, secret: &SecretRow) -> Result<(), Error>;

    fn remove_secret(&self, name: &str) -> Result<(), Error>;
}
