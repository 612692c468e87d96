//! Taking a person's answer to a stored question, from any process.

use std::time::Duration;

use jiff::Timestamp;
use toolpen_files::ChangeSet;
use toolpen_policy::Source;

use crate::audit::{AuditEntry, Event, Verdict};
use crate::changes::{ChangeRecord, CommitLock};
use crate::host::{Host, Shared};
use crate::store::{HeldReply, Holder, Receipt, Transaction};
use crate::types::error::Error;
use crate::types::question::{Answer, Question};

/// How long after its changes were approved a call that is made again gets the stored reply.
const REPLY_LIFETIME: Duration = Duration::from_mins(10);

impl Host {
    /// The questions that wait for an answer, from any process, oldest first.
    pub fn pending(&self) -> Result<Vec<Question>, Error> {
        self.shared
            .store
            .read(|store| store.waiting_questions(Timestamp::now()))
    }

    /// Answers a waiting question, and returns it. `by` says who did, for the audit log.
    ///
    /// Approved changes are committed at once. If their files have changed
    /// since, this fails with [`Error::NotCommitted`] and the question is gone.
    pub fn answer(&self, id: &str, answer: &Answer, by: &str) -> Result<Question, Error> {
        self.shared
            .answer(id, answer, by, None)
            .map(|(question, _)| question)
    }
}

impl Shared {
    pub(crate) fn is_waiting(&self, question: &str) -> Result<bool, Error> {
        let is_waiting = self
            .store
            .read(|store| store.waiting_question(question, Timestamp::now()))?
            .is_some();
        if !is_waiting {
            // Whoever approved its changes is perhaps still committing them.
            self.lock()?;
        }
        Ok(is_waiting)
    }

    /// With `present`, only a question of the call with that identity is answered, and the reply that
    /// approved changes release is returned. Without, that reply is kept for the call to fetch.
    pub(crate) fn answer(
        &self,
        id: &str,
        answer: &Answer,
        by: &str,
        present: Option<&str>,
    ) -> Result<(Question, Option<HeldReply>), Error> {
        // Held from before the question goes until its reply is stored, so that nobody finds neither.
        let lock = self.lock()?;
        let (question, call, approved) = self.store.write(|store| {
            let waiting = store.waiting_question(id, Timestamp::now())?;
            let waiting = waiting.filter(|(_, call)| present.is_none_or(|present| present == call));
            let (question, call) = waiting.ok_or_else(|| Error::NoQuestion(id.into()))?;
            let approved = if matches!(answer, Answer::Deny { .. }) {
                None
            } else {
                store.proposal(id)?
            };
            match approved {
                Some(_) => store.remove_question(id)?,
                None => store.save_answer(id, answer, by)?,
            }
            remember(store, &question, answer)?;
            // Logged inside the transaction: an answer that cannot be logged does not count.
            self.audit.append(&entry(&question, answer, by))?;
            Ok((question, call, approved))
        })?;
        let Some((reply, changes)) = approved else {
            return Ok((question, None));
        };
        let reply = self.release(
            &lock,
            &question,
            reply,
            changes,
            by,
            present.is_none().then_some(&call),
        )?;
        Ok((question, Some(reply)))
    }

    /// Commits approved changes, and gives the reply that was held for them.
    fn release(
        &self,
        lock: &CommitLock,
        question: &Question,
        mut reply: HeldReply,
        changes: ChangeSet,
        by: &str,
        absent: Option<&str>,
    ) -> Result<HeldReply, Error> {
        let Question {
            tool,
            plugin,
            caller,
            session_lifetime,
            workspace,
            ..
        } = question;
        let mut change = ChangeRecord::new(
            tool,
            plugin,
            caller,
            *session_lifetime,
            workspace.as_deref(),
        );
        change.question = Some(question.id.clone());
        let state = reply.state.take();
        self.commit(
            lock,
            &mut change,
            changes,
            state,
            by,
            |store, change, committed| {
                reply.receipt = Receipt {
                    question: question.id.clone(),
                    by: by.to_owned(),
                    written: change.paths(committed),
                };
                change.announce(&mut reply.outcome);
                let Some(call) = absent else { return Ok(()) };
                reply.witness.update(committed);
                store.keep_reply(call, &reply, Timestamp::now() + REPLY_LIFETIME)
            },
        )?;
        Ok(reply)
    }
}

/// Stores what outlives the call in an answer: the confirmation of new bytes, and lasting grants.
fn remember(store: &Transaction<'_>, question: &Question, answer: &Answer) -> Result<(), Error> {
    let now = Timestamp::now();
    let session = match answer {
        Answer::Deny { .. } => return Ok(()),
        Answer::Session { .. } => Some((
            question.caller.as_str(),
            now.saturating_add(question.session_lifetime)
                .unwrap_or(Timestamp::MAX),
        )),
        Answer::Once | Answer::Always { .. } => None,
    };

    let previous_digest = question.changed().map(|changed| &changed.previous_digest);
    if let Some((names, manifest)) = &question.pins {
        for name in names {
            // An answer to an older question must not move a pin that its reader was not told about.
            let guards_nothing = *name == question.plugin && !store.holds_anything(name, now)?;
            if guards_nothing
                || store
                    .pin(name)?
                    .is_none_or(|pin| Some(&pin.digest) == previous_digest)
            {
                store.set_pin(name, &question.digest, manifest)?;
            }
        }
    }
    if let Some(previous_digest) = previous_digest {
        store.carry_grants(&question.plugin, previous_digest, &question.digest)?;
    }

    if *answer != Answer::Once {
        let holder = Holder::new(
            &question.plugin,
            &question.digest,
            question.built_in,
            question.workspace.as_deref(),
        );
        for capability in question.granted_by(answer) {
            store.add_grant(&holder, &capability, Source::Answer, session)?;
        }
    }
    Ok(())
}

fn entry(question: &Question, answer: &Answer, by: &str) -> AuditEntry {
    AuditEntry {
        tool: question.tool.clone(),
        plugin: question.plugin.clone(),
        digest: question.digest.clone(),
        workspace: question
            .workspace
            .as_ref()
            .map(|path| path.display().to_string()),
        caller: question.caller.clone(),
        decision: Some(if matches!(answer, Answer::Deny { .. }) {
            Verdict::Deny
        } else {
            Verdict::Allow
        }),
        by: vec![by.to_owned()],
        capabilities: question
            .granted_by(answer)
            .iter()
            .map(ToString::to_string)
            .collect(),
        question: Some(question.id.clone()),
        answer: Some(answer.clone()),
        ..AuditEntry::new(Event::Answer)
    }
}
