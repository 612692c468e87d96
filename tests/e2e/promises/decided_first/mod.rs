//! A call is allowed before its code runs, and only by a person or their config.

mod answers;
mod approvals;
mod callers;
mod elicitation;
mod escalation;
mod grants;
