//! One caller's line to the host.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::call::{self, Call, Given, Outcome};
use crate::catalog::Tool;
use crate::config::toolset::Toolset;
use crate::host::Host;
use crate::types::error::Error;
use crate::types::question::{Answer, Approver};

const NAMED_LIFETIME: Duration = Duration::from_hours(1);
const POLL: Duration = Duration::from_millis(250);
/// Clears up after a process that died before it could drop its session.
const LONGEST_LIFETIME: Duration = Duration::from_hours(30 * 24);

/// A caller: the unit that `session` answers, and questions, belong to.
pub struct Session {
    host: Host,
    id: String,
    named: bool,
    toolset: Option<Toolset>,
}

impl Session {
    pub(crate) fn new(host: Host, id: String, named: bool) -> Self {
        Self {
            host,
            id,
            named,
            toolset: None,
        }
    }

    /// Keeps it to the tools of this entry under `[toolsets]` in the config. To it, no others exist.
    pub fn with_toolset(mut self, name: &str) -> Result<Self, Error> {
        self.toolset = Some(self.host.shared.config.toolset(name)?);
        Ok(self)
    }

    /// The tools that it can call, in a stable order.
    pub async fn tools(&self) -> Vec<Arc<Tool>> {
        self.host
            .listing()
            .await
            .tools()
            .iter()
            .filter(|tool| self.sees(tool.name()))
            .cloned()
            .collect()
    }

    /// The `limit` of its tools that best match the words in `query`, best first.
    pub async fn search(&self, query: &str, limit: usize) -> Vec<Arc<Tool>> {
        self.host
            .listing()
            .await
            .search(query)
            .filter(|tool| self.sees(tool.name()))
            .take(limit)
            .cloned()
            .collect()
    }

    /// Whether its toolset, if it has one, takes in a tool of this name.
    pub fn sees(&self, tool: &str) -> bool {
        self.toolset
            .iter()
            .chain(&self.host.shared.toolset)
            .all(|toolset| toolset.has(tool))
    }

    /// The host that it calls.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// The caller's name in questions and in the audit log.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn answer_lifetime(&self) -> Duration {
        if self.named {
            NAMED_LIFETIME
        } else {
            LONGEST_LIFETIME
        }
    }

    /// Makes a call. When it needs a person, the outcome holds a stored question:
    /// once that is [answered](Host::answer), make the same call again.
    ///
    /// Dropping the future cancels the call.
    pub async fn call(&self, mut call: Call) -> Result<Outcome, Error> {
        call::attempt(self, &mut call, None).await
    }

    /// Answers the question that `call` waits on, and carries on with it. `by` says who answered.
    ///
    /// This fails with [`Error::NoQuestion`] unless this session's identical call asked that question, and it still waits.
    /// If someone else answered first, the call goes on by their answer instead.
    pub async fn resume(
        &self,
        mut call: Call,
        question: &str,
        answer: &Answer,
        by: &str,
    ) -> Result<Outcome, Error> {
        call::attempt(
            self,
            &mut call,
            Some(Given {
                question,
                answer,
                by,
            }),
        )
        .await
    }

    /// The outcome of the call that asked `question`, if that is this session's and still waits. Nothing runs.
    pub fn waiting(&self, question: &str) -> Result<Option<Outcome>, Error> {
        let waiting = self
            .host
            .shared
            .store
            .read(|store| store.waiting_question(question, Timestamp::now()))?;
        Ok(waiting
            .map(|(question, _)| question)
            .filter(|question| question.caller == self.id)
            .map(Outcome::waiting))
    }

    /// Makes a call, and puts its questions to `approver`.
    pub async fn call_with(
        &self,
        mut call: Call,
        approver: &impl Approver,
    ) -> Result<Outcome, Error> {
        let outcome = call::attempt(self, &mut call, None).await?;
        if outcome.question.is_none() {
            Ok(outcome)
        } else {
            Box::pin(self.ask(call, outcome, approver)).await
        }
    }

    /// Puts the question in `outcome` to `approver`, and so on until the call has none.
    async fn ask(
        &self,
        mut call: Call,
        mut outcome: Outcome,
        approver: &impl Approver,
    ) -> Result<Outcome, Error> {
        while let Some(question) = &outcome.question {
            let resumed = tokio::select! {
                biased;
                answer = approver.ask(question) => {
                    let Some(answer) = &answer else { break };
                    call::attempt(self, &mut call, Some(Given { question: &question.id, answer, by: approver.name() })).await
                }
                gone = self.until_gone(&question.id), if approver.can_be_interrupted() => Err(gone),
            };
            outcome = match resumed {
                // Someone else answered first. Another attempt finds out how.
                Err(Error::NoQuestion(_)) if question.expires > Timestamp::now() => {
                    call::attempt(self, &mut call, None).await?
                }
                Err(Error::NoQuestion(_)) => return call::attempt(self, &mut call, None).await,
                resumed => resumed?,
            };
        }
        Ok(outcome)
    }

    /// Waits until a question has been answered elsewhere, or has expired.
    async fn until_gone(&self, question: &str) -> Error {
        loop {
            tokio::time::sleep(POLL).await;
            match self.host.shared.is_waiting(question) {
                Ok(true) => {}
                Ok(false) => return Error::NoQuestion(question.into()),
                Err(fault) => return fault,
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let store = &self.host.shared.store;
        if !self.named && store.is_open() {
            // Left behind, they are harmless: no other session has this id, and they expire.
            let _ = store.write(|store| store.end_session(&self.id));
        }
    }
}
