//! Questions, answers and held replies.
//!
//! No guest is suspended while a person thinks. A step that needs one stores a question and ends
//! the attempt, any process can take the answer, and the next identical call collects it.
//!
//! - `machine` says what each event does to a call's stored state. It is pure.
//! - `ask` is the call's side: it reports events and acts on the result. `question` makes what
//!   it asks.
//! - `answer` is the person's side.
//! - `versions` ties grants to a plugin's bytes, and hands them to new bytes.

mod answer;
mod ask;
mod machine;
mod question;
mod versions;

pub(crate) use self::answer::{GivenAnswer, answer};
pub(super) use self::ask::Approval;
use self::machine::{CallEvent, Next, transition};
pub(crate) use self::versions::{
    Handover, claim_pins, hand_over, inheritable_grants, plugin_pin, tool_pin,
};
use crate::store::Transaction;
use crate::types::error::Error;

/// Drops the waiting question of `call`, if it has one.
pub(crate) fn withdraw(transaction: &dyn Transaction, call: &str) -> Result<(), Error> {
    advance(transaction, call, CallEvent::Withdrawn).map(drop)
}

/// Applies `event` to the stored state of `call`. Nothing else writes that state.
fn advance(transaction: &dyn Transaction, call: &str, event: CallEvent) -> Result<Next, Error> {
    let (new_state, next) = transition(transaction.call_state(call)?, event);
    if let Some(state) = new_state {
        transaction.set_call_state(call, &state)?;
    }

    Ok(next)
}
