//! The life of a call. The CLI, MCP and the library all come through here.
//!
//! Each step takes the type that the step before it returns, and nothing else can make one, so a
//! call cannot skip a step:
//! [`Validated`] → [`Authorized`] → [`Sealed`](run::Sealed) → a committed [`Outcome`].
//!
//! Whenever a step needs a person, it goes through the state machine in [`approval`].

pub(crate) mod approval;
mod authorize;
mod commit;
mod record;
mod rule_names;
mod run;
mod settings;
mod tool_policy;
mod unparsed;
mod validate;

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;

use self::approval::GivenAnswer;
use self::authorize::Authorized;
use self::record::CallRecord;
pub(crate) use self::rule_names::unmatched_sections;
pub(crate) use self::settings::Settings;
pub(crate) use self::tool_policy::with_real_path;
pub(crate) use self::unparsed::{Unparsed, freeform_argument};
use self::validate::Validated;
use crate::catalog::Catalog;
use crate::engine::Engine;
use crate::store::Store;
use crate::types::caller::Caller;
use crate::types::error::Error;
use crate::types::outcome::{Outcome, Status};
use crate::types::progress::{Listener, Progress};
use crate::types::question::Question;

/// A request to run a tool.
#[derive(Clone)]
pub struct Call {
    tool: String,
    arguments: Value,
    unparsed: Option<Unparsed>,
    dry_run: bool,
    listener: Option<Listener>,
}

/// What calls are run with. This lasts as long as the host.
pub(crate) struct Pipeline {
    catalog: Arc<Catalog>,
    engine: Arc<Engine>,
    store: Store,
}

/// One try at a call: who makes it, and under which version of the config.
#[derive(Clone, Copy)]
pub(crate) struct Attempt<'a> {
    pub pipeline: &'a Pipeline,
    pub settings: &'a Settings,
    pub caller: &'a Arc<Caller>,
    /// The toolset that the caller is kept to.
    pub toolset: Option<&'a str>,
}

/// How an attempt goes on from the one before it.
pub(crate) enum Resumption {
    /// A person has answered the call's question.
    Answer(GivenAnswer),
    /// The question is gone. If an identical call has replaced it, this call waits on the new one.
    /// Running again would replace that in turn, and the two calls would never stop.
    QuestionGone,
}

/// Why a call leaves the pipeline before its end.
enum Exit {
    Outcome(Box<Outcome>),
    /// This question was approved while the call was about to ask again, so the call starts over.
    Restart(Box<Question>),
    Fault(Error),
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

    /// The name of the tool that is called.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// Gives the tool's progress to `listener`, which runs in the middle of the call and must not
    /// block.
    #[must_use]
    pub fn on_progress(self, listener: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self {
            listener: Some(Arc::new(listener)),
            ..self
        }
    }

    /// Makes the reply the diff of what the tool would change. Nothing is committed, and every
    /// effect that cannot be staged is refused.
    #[must_use]
    pub fn dry_run(self) -> Self {
        Self {
            dry_run: true,
            ..self
        }
    }
}

impl Pipeline {
    pub fn new(catalog: Arc<Catalog>, engine: Arc<Engine>, store: Store) -> Self {
        Self {
            catalog,
            engine,
            store,
        }
    }
}

impl<'a> Attempt<'a> {
    /// Takes `call` as far as it can go without a person. Its arguments are left repaired.
    ///
    /// The future is boxed for two reasons. It is large, and would be copied into each of its
    /// callers' in turn. And the body of an `async fn` is compiled again in each crate that awaits
    /// it, at that crate's level of optimisation.
    pub fn run(
        self,
        call: &'a mut Call,
        resumption: Option<Resumption>,
    ) -> BoxFuture<'a, Result<Outcome, Error>> {
        Box::pin(self.run_to_outcome(call, resumption))
    }

    async fn run_to_outcome(
        self,
        call: &mut Call,
        mut resumption: Option<Resumption>,
    ) -> Result<Outcome, Error> {
        loop {
            let mut record = CallRecord::new(self, &call.tool);

            match self.steps(call, resumption.take(), &mut record).await {
                Ok(outcome) => return record.finish(outcome),
                Err(Exit::Outcome(outcome)) => return record.finish(*outcome),
                Err(Exit::Fault(error)) => return Err(record.fail(error)),
                // Each restart uses up a person's answer, so this loop cannot spin.
                Err(Exit::Restart(question)) => record.finish(Outcome::waiting(*question))?,
            };
        }
    }

    async fn steps(
        self,
        call: &mut Call,
        resumption: Option<Resumption>,
        record: &mut CallRecord<'_>,
    ) -> Result<Outcome, Exit> {
        let catalog = &self.pipeline.catalog;
        let sees = |tool: &str| self.settings.sees(self.toolset, tool);

        let Some(tool) = catalog
            .find(&call.tool)
            .await
            .filter(|tool| sees(tool.name()))
        else {
            let explanation = catalog.complete().await.explain_absence(&call.tool, sees);
            return Ok(Outcome::new(Status::UnknownTool, explanation));
        };
        record.found(&tool);

        if !self.settings.are_deny_rules_checked() {
            Box::pin(rule_names::check_deny_rules(self.pipeline, self.settings)).await?;
        }

        let listener = call.listener.clone();
        let validated = Validated::new(self, &tool, call).await?;
        match resumption {
            Some(Resumption::Answer(answer)) => {
                Box::pin(validated.take_answer(answer, record)).await?
            }
            Some(Resumption::QuestionGone) => Box::pin(validated.end_if_waiting()).await?,
            None => {}
        }

        let authorized = Authorized::decide(validated, record).await?;
        let sealed = authorized.run(listener, record).await?;
        sealed.commit(record).await
    }
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        Self::Outcome(outcome.into())
    }
}

impl From<Error> for Exit {
    fn from(error: Error) -> Self {
        match error {
            Error::NotCommitted(failure) => {
                Outcome::new(Status::Failed, format!("Nothing was written: {failure}.")).into()
            }
            fault => Self::Fault(fault),
        }
    }
}
