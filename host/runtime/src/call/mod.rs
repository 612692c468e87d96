//! The life of a call. The CLI, MCP and the library all come through here.
//!
//! Each step takes the type that the step before it returns, and nothing else
//! can make one, so a call cannot skip a step:
//! [`Validated`] → [`Authorized`] → [`Sealed`](run::Sealed) → a committed [`Outcome`].

mod ask;
mod authorize;
mod commit;
mod record;
mod run;
mod stored;
mod validate;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::Value;

use self::authorize::Authorized;
use self::record::Record;
use self::validate::Validated;
use crate::host::api::Unparsed;
use crate::session::Session;
use crate::types::error::Error;
pub use crate::types::outcome::{Outcome, Part, Status};
use crate::types::progress::{Listener, Progress};
use crate::types::question::Answer;

/// A request to run a tool.
#[derive(Clone)]
pub struct Call {
    tool: String,
    arguments: Value,
    unparsed: Option<Unparsed>,
    dry_run: bool,
    listener: Option<Listener>,
}

impl Call {
    /// A call of the tool listed as `tool`. Null arguments are the same as `{}`.
    pub fn new(tool: impl Into<String>, arguments: Value) -> Self {
        Self {
            tool: tool.into(),
            arguments,
            unparsed: None,
            dry_run: false,
            listener: None,
        }
    }

    pub(crate) fn unparsed(tool: String, arguments: Unparsed) -> Self {
        Self {
            unparsed: Some(arguments),
            ..Self::new(tool, Value::Null)
        }
    }

    /// The name of the tool that it calls.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// Gives the tool's progress to `listener`, which runs in the middle of the call and must not block.
    #[must_use]
    pub fn on_progress(self, listener: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self {
            listener: Some(Arc::new(listener)),
            ..self
        }
    }

    /// Makes the reply the diff of what the tool would change. Nothing is
    /// committed, and every effect that cannot be staged is refused.
    #[must_use]
    pub fn dry_run(self) -> Self {
        Self {
            dry_run: true,
            ..self
        }
    }
}

/// An answer that comes with the call that it is for.
pub(crate) struct Given<'a> {
    pub question: &'a str,
    pub answer: &'a Answer,
    pub by: &'a str,
}

/// Why a call leaves the pipeline before its end.
enum Exit {
    Early(Box<Outcome>),
    Fault(Error),
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        Self::Early(Box::new(outcome))
    }
}

impl From<Error> for Exit {
    fn from(error: Error) -> Self {
        match error {
            Error::NotCommitted(why) => {
                Outcome::new(Status::Failed, format!("Nothing was written: {why}.")).into()
            }
            fault => Self::Fault(fault),
        }
    }
}

/// Takes a call as far as it can go without a person. Its arguments are left repaired.
pub(crate) async fn attempt(
    session: &Session,
    call: &mut Call,
    given: Option<Given<'_>>,
) -> Result<Outcome, Error> {
    let mut record = Record::new(session, &call.tool);
    // Unboxed, this large future would be copied whole into each of its callers' in turn.
    match Box::pin(steps(session, call, given, &mut record)).await {
        Ok(outcome) => record.finish(outcome),
        Err(Exit::Early(outcome)) => record.finish(*outcome),
        Err(Exit::Fault(error)) => Err(record.fault(error)),
    }
}

async fn steps(
    session: &Session,
    call: &mut Call,
    given: Option<Given<'_>>,
    record: &mut Record<'_>,
) -> Result<Outcome, Exit> {
    let catalog = &session.host().shared.catalog;
    let Some(tool) = catalog
        .find(&call.tool)
        .await
        .filter(|tool| session.sees(tool.name()))
    else {
        let absence = catalog
            .complete()
            .await
            .explain_absence(&call.tool, |tool| session.sees(tool));
        return Ok(Outcome::new(Status::UnknownTool, absence));
    };
    record.found(&tool);
    if !session
        .host()
        .shared
        .denials_checked
        .load(Ordering::Relaxed)
    {
        Box::pin(session.host().check_denials()).await?;
    }

    let listener = call.listener.clone();
    let validated = Validated::new(session, &tool, call).await?;
    if let Some(given) = given {
        validated.answer(&given, record)?;
    }
    let authorized = Authorized::decide(validated, record)?;
    let sealed = authorized.run(listener, record).await?;
    sealed.commit(record)
}
