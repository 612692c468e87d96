//! One caller's connection to the host.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::Host;
use crate::call::approval::GivenAnswer;
use crate::call::{Attempt, Call, Resumption};
use crate::catalog::Tool;
use crate::types::caller::Caller;
use crate::types::error::Error;
use crate::types::outcome::{Outcome, Status};
use crate::types::question::{Answer, Approver, Question};

/// How often a call whose approver is thinking looks whether someone else has answered.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// The error itself quotes the config, which is not for the model to read.
const BROKEN_CONFIG_NOTE: &str = "Toolpen's config file has an error, so this call ran under its last good \
                                  version. The user can run `toolpen doctor` to see the error.";

const LATE_DENIAL: &str = "The user denied this call, and it went no further. Do not try it again. Its question \
                           had expired, or been settled by an identical call.";

/// A caller: the unit that `session` answers, and questions, belong to.
pub struct Session {
    host: Host,
    caller: Arc<Caller>,
    toolset: Option<String>,
}

impl Session {
    pub(super) fn new(host: Host, caller: Caller) -> Self {
        Self {
            host,
            caller: caller.into(),
            toolset: None,
        }
    }

    /// Keeps the session to the tools of this entry under `[toolsets]` in the config. To the
    /// session, no others exist.
    pub fn with_toolset(mut self, name: &str) -> Result<Self, Error> {
        self.host.settings.last().config().check_toolset(name)?;

        self.toolset = Some(name.to_owned());
        Ok(self)
    }

    /// The tools that the session can call, in a stable order.
    pub async fn tools(&self) -> Vec<Arc<Tool>> {
        let settings = self.host.settings().await;
        let listing = self.host.listing().await;

        listing
            .tools()
            .iter()
            .filter(|tool| settings.sees(self.toolset.as_deref(), tool.name()))
            .cloned()
            .collect()
    }

    /// The `limit` of the session's tools that best match the words in `query`, best first.
    pub async fn search(&self, query: &str, limit: usize) -> Vec<Arc<Tool>> {
        let settings = self.host.settings().await;
        let listing = self.host.listing().await;

        let found = listing
            .search(query)
            .filter(|tool| settings.sees(self.toolset.as_deref(), tool.name()));
        found.take(limit).cloned().collect()
    }

    /// Whether the session's toolset, if it has one, includes a tool of this name.
    pub fn sees(&self, tool: &str) -> bool {
        self.host
            .settings
            .last()
            .sees(self.toolset.as_deref(), tool)
    }

    /// The host that the session calls.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// The caller's name in questions and in the audit log.
    pub fn id(&self) -> &str {
        self.caller.id()
    }

    /// Makes a call. When that needs a person, the outcome holds a stored question: once it is
    /// [answered](Host::answer), make the same call again.
    ///
    /// Dropping the future cancels the call.
    pub async fn call(&self, mut call: Call) -> Result<Outcome, Error> {
        self.attempt(&mut call, None).await
    }

    /// Answers the question that `call` waits on, and carries on with the call. `by` says who
    /// answered.
    ///
    /// This fails with [`Error::NoQuestion`] unless this session's identical call asked that
    /// question, and it still waits. If someone else answered first, the call goes on by their
    /// answer instead.
    pub async fn resume(
        &self,
        mut call: Call,
        question: &str,
        answer: &Answer,
        by: &str,
    ) -> Result<Outcome, Error> {
        let given = GivenAnswer {
            question: question.to_owned(),
            answer: answer.clone(),
            by: by.to_owned(),
        };
        self.attempt(&mut call, Some(Resumption::Answer(given)))
            .await
    }

    /// The outcome of the call that asked `question`, if that is this session's and still waits.
    /// Nothing runs.
    pub async fn waiting(&self, question: &str) -> Result<Option<Outcome>, Error> {
        let waiting = self.waiting_question(question).await?;
        Ok(waiting
            .filter(|question| question.caller == self.id())
            .map(Outcome::waiting))
    }

    /// Makes a call, and puts its questions to `approver`.
    pub async fn call_with(
        &self,
        mut call: Call,
        approver: &impl Approver,
    ) -> Result<Outcome, Error> {
        let outcome = self.attempt(&mut call, None).await?;
        if outcome.question.is_none() {
            return Ok(outcome);
        }

        Box::pin(self.ask(call, outcome, approver)).await
    }

    async fn attempt(
        &self,
        call: &mut Call,
        resumption: Option<Resumption>,
    ) -> Result<Outcome, Error> {
        let loaded = self.host.settings.current().await;
        let attempt = Attempt {
            pipeline: &self.host.pipeline,
            settings: &loaded.settings,
            caller: &self.caller,
            toolset: self.toolset.as_deref(),
        };

        let mut outcome = attempt.run(call, resumption).await?;
        if loaded.error.is_some() {
            outcome.notes.push(BROKEN_CONFIG_NOTE.into());
        }

        Ok(outcome)
    }

    /// Puts the question in `outcome` to `approver`, and so on until the call has none.
    async fn ask(
        &self,
        mut call: Call,
        mut outcome: Outcome,
        approver: &impl Approver,
    ) -> Result<Outcome, Error> {
        while let Some(question) = &outcome.question {
            let mut is_denied = false;
            let resumed = tokio::select! {
                biased;
                answer = approver.ask(question) => {
                    let Some(answer) = answer else { break };
                    is_denied = answer.is_denial();

                    let by = approver.name().to_owned();
                    let given = GivenAnswer { question: question.id.clone(), answer, by };
                    self.attempt(&mut call, Some(Resumption::Answer(given))).await
                }
                gone = self.until_gone(&question.id), if approver.can_be_interrupted() => Err(gone),
            };

            outcome = match resumed {
                // Another attempt might be allowed by now, and would override the person's denial.
                Err(Error::NoQuestion(_)) if is_denied => {
                    return Ok(Outcome::new(Status::Denied, LATE_DENIAL));
                }
                // Someone else answered first, and another attempt finds out how.
                Err(Error::NoQuestion(_)) if question.expires > Timestamp::now() => {
                    self.attempt(&mut call, Some(Resumption::QuestionGone))
                        .await?
                }
                // The question has expired. Nobody is asked again, since nobody seems to be there.
                Err(Error::NoQuestion(_)) => {
                    let mut outcome = self.attempt(&mut call, None).await?;
                    outcome.notes.push(
                        "An earlier question of this call expired before it was answered.".into(),
                    );
                    return Ok(outcome);
                }
                resumed => resumed?,
            };
        }

        Ok(outcome)
    }

    /// Waits until a question has been answered elsewhere, or has expired.
    async fn until_gone(&self, question: &str) -> Error {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;

            match self.waiting_question(question).await {
                Ok(Some(_)) => {}
                Ok(None) => return Error::NoQuestion(question.into()),
                Err(fault) => return fault,
            }
        }
    }

    async fn waiting_question(&self, id: &str) -> Result<Option<Question>, Error> {
        let id = id.to_owned();
        let waiting = self
            .host
            .store
            .lookup(move |transaction| transaction.waiting_question(&id))
            .await?;

        Ok(waiting.map(|(question, _)| question))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if !self.caller.is_named() {
            self.host.store.end_session(self.id());
        }
    }
}
