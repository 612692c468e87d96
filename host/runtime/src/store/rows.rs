//! The values that the store holds. Their serialised form is part of its format.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use toolpen_files::{ChangeSet, ReadSet};
use toolpen_policy::Manifest;

use super::state::StateChanges;
use crate::types::grant::HeldGrant;
use crate::types::outcome::Outcome;
use crate::types::question::{Answer, Question};

/// Where a call stands with the person who approves it. Identical calls share one state.
///
/// Only the state machine in `call::approval` moves a call from one state to another.
#[derive(Default)]
pub(crate) enum CallState {
    /// Nothing is stored about the call.
    #[default]
    Idle,
    /// The call has asked a question, and nobody has answered.
    Waiting(Box<Question>),
    /// A person has answered, and the call has yet to hear of it.
    Answered(Box<Answered>),
    /// The call's changes were approved and committed, and it has yet to collect its reply.
    Applied {
        reply: Box<HeldReply>,
        expires: Timestamp,
    },
}

pub(crate) struct Answered {
    pub question: Question,
    pub answer: Answer,
    pub by: String,
    pub expires: Timestamp,
}

/// The changes that a question is about, and the reply that is held until they land.
pub(crate) struct ProposedChanges {
    pub changes: ChangeSet,
    pub reply: HeldReply,
}

/// The reply of a call whose changes wait for approval, or got it while the caller was away.
#[derive(Deserialize, Serialize)]
pub(crate) struct HeldReply {
    pub outcome: Outcome,
    /// The files that the reply is true of.
    #[serde(rename = "witness")]
    pub read_set: ReadSet,
    /// What the call did to its plugin's state, until that is committed with its files.
    pub state: Option<StateChanges>,
    /// This is filled in once the changes have been committed.
    pub receipt: Receipt,
}

/// What the audit entry of a call says about changes that a person approved.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Receipt {
    pub question: String,
    pub by: String,
    pub written: Vec<String>,
}

/// What a waiting question takes up of its caller's limits.
pub(crate) struct WaitingQuestion {
    pub call: String,
    /// The size of its proposed changes, which is zero if it has none.
    pub bytes: u64,
}

/// Who holds a grant: one version of a plugin, in one workspace.
pub(crate) struct GrantHolder<'a> {
    pub plugin: &'a str,
    /// This is empty for built-in plugins, which keep their grants across upgrades.
    pub digest: &'a str,
    pub workspace: Option<&'a Path>,
}

pub(crate) struct StoredGrant {
    pub id: String,
    pub digest: String,
    pub grant: HeldGrant,
}

/// The version of a plugin that the grants under some name belong to.
pub(crate) struct Pin {
    pub digest: String,
    pub manifest: Manifest,
}

/// A stored secret. Both fields are JSON that only the secrets service reads.
pub(crate) struct SecretRow {
    pub binding: String,
    pub slot: String,
}

impl<'a> GrantHolder<'a> {
    pub fn new(
        plugin: &'a str,
        digest: &'a str,
        is_built_in: bool,
        workspace: Option<&'a Path>,
    ) -> Self {
        Self {
            plugin,
            digest: if is_built_in { "" } else { digest },
            workspace,
        }
    }
}
