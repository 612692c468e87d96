//! What a person can answer.

use serde::{Deserialize, Serialize};

use super::Question;

/// A person's decision.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(tag = "decision", rename_all = "lowercase")]
pub enum Answer {
    /// Yes, for this call only.
    Once,
    /// Yes, until the caller's session ends.
    Session {
        /// How much is remembered.
        scope: Scope,
    },
    /// Yes, from now on in this workspace.
    Always {
        /// How much is remembered.
        scope: Scope,
    },
    /// No.
    Deny {
        /// An explanation for the model to read.
        reason: Option<String>,
    },
}

/// How much a lasting [`Answer`] covers.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Exactly what was asked.
    #[default]
    Exact,
    /// The directory, origin or argv prefix of what was asked.
    Wide,
}

/// Puts questions to a person.
pub trait Approver: Sync {
    /// Who answers, for the audit log.
    fn name(&self) -> &str;

    /// Whether the future of [`ask`](Self::ask) may be dropped when the question is answered
    /// somewhere else.
    fn can_be_interrupted(&self) -> bool {
        true
    }

    /// The person's answer, or `None` to leave the question stored and waiting.
    fn ask(&self, question: &Question) -> impl Future<Output = Option<Answer>> + Send;
}

impl Answer {
    pub(crate) fn is_denial(&self) -> bool {
        matches!(self, Self::Deny { .. })
    }
}
