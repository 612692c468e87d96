//! The state machine that every call goes through.
//!
//! ```text
//!            Asked              Answered
//!   Idle ───────────▶ Waiting ───────────▶ Answered ── the call collects the answer ──▶ Idle
//!    ▲                 │   │
//!    └─────────────────┘   └─────────────▶ Applied ─── the call collects the reply ───▶ Idle
//!          Withdrawn           Committed
//! ```
//!
//! Each state but `Idle` also ends when it expires.

use std::time::Duration;

use crate::store::{Answered, CallState, HeldReply};
use crate::types::caller::expiry;
use crate::types::question::{Answer, Question, Topic};

/// How long a reply, and at the least an answer, waits for its call to be made again.
const DELIVERY_TIME: Duration = Duration::from_mins(10);

/// Something that happens to a call.
pub(super) enum CallEvent {
    /// The call is made, for the first time or again.
    Called,
    /// The call needs a person.
    Asked {
        question: Box<Question>,
        /// Whether the changes that the call proposed before, if any, could still be committed.
        can_commit_earlier: bool,
    },
    /// The call has run, needs nobody, and is about to commit and reply.
    Succeeded,
    /// A person answers the waiting question, other than by approving changes.
    Answered { answer: Answer, by: String },
    /// The changes that a person approved have landed. A caller that is present takes the reply
    /// itself, so there is none to keep.
    Committed { reply: Option<Box<HeldReply>> },
    /// The waiting question is dropped, as it is once its call has committed without it.
    Withdrawn,
}

/// What the call does next.
pub(super) enum Next {
    Proceed,
    /// The call goes on, and its question stays for now.
    ProceedWhileWaiting,
    /// The call goes on, with what a person has just approved.
    ProceedApproved(Box<Answered>),
    /// The attempt ends, and the call waits on this question.
    Wait(Box<Question>),
    /// This question was approved in the meantime, so the call starts over and collects that.
    Restart(Box<Question>),
    /// The call ends with this denial.
    Deny(Box<Answered>),
    /// The call ends with the reply that was held for it.
    Reply(Box<HeldReply>),
}

/// The call's new state, unless that stays the same, and what the call does next.
pub(super) fn transition(state: CallState, event: CallEvent) -> (Option<CallState>, Next) {
    use CallEvent::{Asked, Called, Committed, Succeeded, Withdrawn};
    use CallState::{Applied, Idle, Waiting};

    match (state, event) {
        // Whatever the call is about to do, it first hears what a person has decided.
        (CallState::Answered(denial), Called | Asked { .. } | Succeeded)
            if denial.answer.is_denial() =>
        {
            (Some(Idle), Next::Deny(denial))
        }
        (Applied { reply, .. }, Called | Asked { .. } | Succeeded) => {
            (Some(Idle), Next::Reply(reply))
        }

        // An approval works once.
        (CallState::Answered(approval), Called) => (Some(Idle), Next::ProceedApproved(approval)),
        (CallState::Answered(approval), Asked { .. }) => {
            (None, Next::Restart(approval.question.into()))
        }
        (CallState::Answered(_), Succeeded) => (Some(Idle), Next::Proceed),

        (
            Waiting(waiting),
            Asked {
                question,
                can_commit_earlier,
            },
        ) if stays(&waiting, &question, can_commit_earlier) => (None, Next::Wait(waiting)),
        (Idle | Waiting(_), Asked { question, .. }) => {
            (Some(Waiting(question.clone())), Next::Wait(question))
        }

        (Waiting(question), CallEvent::Answered { answer, by }) => {
            // An answer gets time of its own, however little the question had left.
            let lifetime = question
                .expires
                .duration_since(question.asked)
                .unsigned_abs();
            let expires = expiry(lifetime.max(DELIVERY_TIME));

            let answered = Answered {
                question: *question,
                answer,
                by,
                expires,
            };
            (Some(CallState::Answered(answered.into())), Next::Proceed)
        }

        // The question may have expired, or been evicted, while its changes were being written.
        (Idle | Waiting(_), Committed { reply: Some(reply) }) => (
            Some(Applied {
                reply,
                expires: expiry(DELIVERY_TIME),
            }),
            Next::Proceed,
        ),
        (Waiting(_), Committed { reply: None } | Withdrawn) => (Some(Idle), Next::Proceed),

        // A call is decided anew while its question waits, since grants or files may have changed.
        (Waiting(_), Called | Succeeded) => (None, Next::ProceedWhileWaiting),
        (Idle, Called | Succeeded) => (None, Next::Proceed),

        // These events are about a waiting question, and there is none.
        (
            Idle | CallState::Answered(_) | Applied { .. },
            CallEvent::Answered { .. } | Committed { .. } | Withdrawn,
        ) => (None, Next::Proceed),
    }
}

/// Whether the question that waits is kept when its call asks `new`.
///
/// An attempt that is made while a question waits lacks what earlier `once` answers gave. It must
/// not send the person back to the start.
fn stays(waiting: &Question, new: &Question, can_commit_waiting: bool) -> bool {
    if waiting.topic == new.topic && waiting.effects == new.effects {
        return true;
    }

    match (&waiting.topic, &new.topic) {
        (Topic::Changes(_), Topic::Permission(_)) => can_commit_waiting,
        (Topic::Permission(waiting), Topic::Permission(new)) => waiting.follows(new),
        (_, Topic::Changes(_)) => false,
    }
}
