//! Who makes a call.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;

use super::text::new_id;

const NAMED_LIFETIME: Duration = Duration::from_hours(1);

/// An anonymous session normally ends when it is dropped. This bound covers a process that died.
const ANONYMOUS_LIFETIME: Duration = Duration::from_hours(30 * 24);

/// The owner of questions, `session` grants and session state.
pub(crate) struct Caller {
    id: String,
    is_named: bool,
    has_asked: AtomicBool,
}

impl Caller {
    /// A caller that exists in this process alone.
    pub fn anonymous() -> Self {
        Self {
            id: new_id(),
            is_named: false,
            has_asked: AtomicBool::new(false),
        }
    }

    /// The caller that every process knows by `name`.
    pub fn named(name: &str) -> Self {
        Self {
            id: name.to_owned(),
            is_named: true,
            has_asked: AtomicBool::new(false),
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn is_named(&self) -> bool {
        self.is_named
    }

    /// How long the caller's `session` grants and session state last.
    pub fn session_lifetime(&self) -> Duration {
        if self.is_named {
            NAMED_LIFETIME
        } else {
            ANONYMOUS_LIFETIME
        }
    }

    /// Notes that a question of this caller is about to be stored.
    pub fn note_question(&self) {
        self.has_asked.store(true, Ordering::SeqCst);
    }

    /// Whether the store could hold a question of this caller, or what came of one.
    ///
    /// No other process can ask for an anonymous caller, so this process knows without looking.
    pub fn may_have_asked(&self) -> bool {
        self.is_named || self.has_asked.load(Ordering::SeqCst)
    }
}

/// The time at which something that starts now and lasts for `lifetime` expires.
pub(crate) fn expiry(lifetime: Duration) -> Timestamp {
    Timestamp::now()
        .saturating_add(lifetime)
        .unwrap_or(Timestamp::MAX)
}
