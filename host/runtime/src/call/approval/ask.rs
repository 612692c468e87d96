//! The call's side of the state machine: collecting an answer, and asking a question.

use super::answer::{GivenAnswer, PresentCall, answer};
use super::machine::{CallEvent, Next};
use super::{advance, withdraw};
use crate::call::record::CallRecord;
use crate::call::{Exit, Validated};
use crate::store::{Answered, CallState, CommitLock, HeldReply, ProposedChanges, Transaction};
use crate::types::audit::Verdict;
use crate::types::error::Error;
use crate::types::limits::Limits;
use crate::types::outcome::{Outcome, Status};
use crate::types::question::{Answer, EarlierAnswers, Permission, Proposal, Question, Topic};
use crate::types::text::shortened;

/// How many questions in a row one call may ask. Under `--yes`, a plugin that always needs one more
/// thing would otherwise never end.
const MAX_QUESTIONS: u32 = 32;

/// What a person has approved for the attempt that is starting.
#[derive(Default)]
pub(in crate::call) struct Approval {
    /// Who answered, if anybody has.
    pub by: Option<String>,
    pub given: EarlierAnswers,
    /// Whether the call has a question that nobody has answered yet.
    pub is_waiting: bool,
}

impl Validated<'_> {
    /// Takes an answer to this call's own question. When that approves changes, the call ends with
    /// its held reply.
    pub async fn take_answer(
        &self,
        given: GivenAnswer,
        record: &mut CallRecord<'_>,
    ) -> Result<(), Exit> {
        let denial = given
            .answer
            .is_denial()
            .then(|| (given.answer.clone(), given.by.clone()));
        let present = PresentCall {
            identity: self.identity().to_owned(),
            gate: record.commit_gate(),
        };

        match answer(self.store(), self.settings(), given, Some(present)).await {
            Ok((_, Some(reply))) => Err(record.released(reply).into()),
            Ok((_, None)) => Ok(()),
            // If someone else answered first, the call goes on by their answer. But a denial stops a
            // call that has yet to use their approval.
            Err(gone @ Error::NoQuestion(_)) => match (self.stored_state().await?, denial) {
                (CallState::Answered(first), Some((answer, by))) if !first.answer.is_denial() => {
                    self.report(CallEvent::Called, None).await?;
                    Err(denied(
                        Answered {
                            answer,
                            by,
                            ..*first
                        },
                        record,
                    )
                    .into())
                }
                (CallState::Answered(_) | CallState::Applied { .. }, _) => Ok(()),
                (CallState::Idle | CallState::Waiting(_), _) => Err(gone.into()),
            },
            Err(fault) => Err(fault.into()),
        }
    }

    /// Ends the attempt with the call's waiting question, if it has one.
    pub async fn end_if_waiting(&self) -> Result<(), Exit> {
        match self.stored_state().await? {
            CallState::Waiting(question) => Err(Outcome::waiting(*question).into()),
            _ => Ok(()),
        }
    }

    /// Reports that the call is made. It ends here if a denial or a held reply waits for it.
    pub async fn collect_answer(&self, record: &mut CallRecord<'_>) -> Result<Approval, Exit> {
        match self.report(CallEvent::Called, None).await? {
            Next::ProceedApproved(answered) => {
                let Answered {
                    question,
                    answer,
                    by,
                    ..
                } = *answered;
                let given = match question.topic {
                    Topic::Permission(permission) => permission.approved(&answer),
                    Topic::Changes(_) => EarlierAnswers::default(),
                };
                Ok(Approval {
                    by: Some(by),
                    given,
                    is_waiting: false,
                })
            }
            Next::ProceedWhileWaiting => Ok(Approval {
                is_waiting: true,
                ..Approval::default()
            }),
            // The files have changed since the reply was true of them, so this is a new call.
            Next::Reply(reply) if !reply.read_set.is_current() => Ok(Approval::default()),
            next => self
                .exit_for(next, record)
                .map_or(Ok(Approval::default()), Err),
        }
    }

    /// Reports that the call is about to commit, and says whether it still has a question waiting.
    /// The call ends here instead if a person answered that question while it ran.
    pub async fn report_success(
        &self,
        lock: Option<&CommitLock>,
        record: &mut CallRecord<'_>,
    ) -> Result<bool, Exit> {
        let next = self.report(CallEvent::Succeeded, lock).await?;
        let is_waiting = matches!(next, Next::ProceedWhileWaiting);

        self.exit_for(next, record).map_or(Ok(is_waiting), Err)
    }

    /// Withdraws the question of a call that has succeeded without changing a file. A diff that can
    /// still be committed stays, because this attempt has made nothing to take its place.
    pub async fn withdraw_question(&self) -> Result<(), Error> {
        let _lock = self
            .lock_if_changes_wait(&self.stored_state().await?)
            .await?;
        if self.can_commit_waiting_changes().await? {
            return Ok(());
        }

        let call = self.identity().to_owned();
        self.store()
            .write(move |transaction, _| withdraw(transaction, &call))
            .await
    }

    pub async fn ask_permission(
        &self,
        mut permission: Permission,
        record: &mut CallRecord<'_>,
    ) -> Exit {
        if permission.earlier.count >= MAX_QUESTIONS {
            record.decided(
                Verdict::Deny,
                vec!["too many questions".into()],
                &permission.capabilities,
            );
            let text = format!(
                "{} was stopped: it still lacks permission after {MAX_QUESTIONS} questions, which is \
                 the limit for one call. The user can grant what it needs with `toolpen grant`.",
                self.tool().name()
            );
            return Outcome::new(Status::Denied, text).into();
        }

        permission.files_meet_network = self.tool().plugin().mixes_files_and_network();
        self.ask(Topic::Permission(permission), None, record).await
    }

    pub async fn ask_about_changes(
        &self,
        proposal: Proposal,
        staged: ProposedChanges,
        record: &mut CallRecord<'_>,
    ) -> Exit {
        self.ask(Topic::Changes(proposal), Some(staged), record)
            .await
    }

    async fn ask(
        &self,
        topic: Topic,
        staged: Option<ProposedChanges>,
        record: &mut CallRecord<'_>,
    ) -> Exit {
        let question = self.question(topic, record.activity.effects.clone());

        match self.store_question(question, staged).await {
            Ok(next) => self
                .exit_for(next, record)
                .expect("a call that asks never just proceeds"),
            Err(fault) => fault.into(),
        }
    }

    async fn store_question(
        &self,
        question: Question,
        staged: Option<ProposedChanges>,
    ) -> Result<Next, Error> {
        let lock = self
            .lock_if_changes_wait(&self.stored_state().await?)
            .await?;
        let can_commit_earlier =
            lock.is_some() && staged.is_none() && self.can_commit_waiting_changes().await?;

        let (call, limits) = (self.identity().to_owned(), self.limits().clone());
        self.caller().note_question();

        let write = self.store().write(move |transaction, _| {
            let next = advance(
                transaction,
                &call,
                CallEvent::Asked {
                    question: question.into(),
                    can_commit_earlier,
                },
            )?;

            if let Next::Wait(question) = &next {
                if let Some(staged) = &staged {
                    transaction.set_proposed_changes(&question.id, staged)?;
                }
                make_room(transaction, &question.caller, &call, &limits)?;
            }
            Ok(next)
        });
        write.await
    }

    /// Reports an event that leaves an idle call idle, and so seldom needs a write.
    async fn report(&self, event: CallEvent, held: Option<&CommitLock>) -> Result<Next, Error> {
        if !self.caller().may_have_asked() {
            return Ok(Next::Proceed);
        }

        Box::pin(async move {
            let state = self.stored_state().await?;
            if matches!(state, CallState::Idle) {
                return Ok(Next::Proceed);
            }

            let _lock = match held {
                Some(_) => None,
                None => self.lock_if_changes_wait(&state).await?,
            };
            let call = self.identity().to_owned();
            self.store()
                .write(move |transaction, _| advance(transaction, &call, event))
                .await
        })
        .await
    }

    async fn stored_state(&self) -> Result<CallState, Error> {
        let store = self.store();

        // Most callers have nothing stored, and then the call's identity need not be computed.
        let caller = self.caller().clone();
        if !store.exists()
            || !store
                .lookup(move |transaction| transaction.has_call_states(caller.id()))
                .await?
        {
            return Ok(CallState::Idle);
        }

        let call = self.identity().to_owned();
        store
            .lookup(move |transaction| transaction.call_state(&call))
            .await
    }

    /// Changes that wait may be in the middle of being committed. The lock lets that finish.
    async fn lock_if_changes_wait(&self, state: &CallState) -> Result<Option<CommitLock>, Error> {
        match state {
            CallState::Waiting(question) if question.is_about_changes() => {
                self.store().lock_commits().await.map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Whether the call has changes waiting that still fit the disk and the plugin's state.
    async fn can_commit_waiting_changes(&self) -> Result<bool, Error> {
        let call = self.identity().to_owned();

        let read = self.store().read(move |transaction| {
            let CallState::Waiting(question) = transaction.call_state(&call)? else {
                return Ok(false);
            };
            let Some(ProposedChanges { mut changes, reply }) =
                transaction.proposed_changes(&question.id)?
            else {
                return Ok(false);
            };

            changes.settle_directories();
            Ok(changes.check().is_ok()
                && reply
                    .state
                    .is_none_or(|state| state.check(transaction).is_ok()))
        });
        read.await
    }

    /// How the attempt ends, unless it goes on.
    fn exit_for(&self, next: Next, record: &mut CallRecord<'_>) -> Option<Exit> {
        Some(match next {
            Next::Proceed | Next::ProceedWhileWaiting | Next::ProceedApproved(_) => return None,
            Next::Wait(question) => Outcome::waiting(*question).into(),
            Next::Restart(question) => Exit::Restart(question),
            Next::Deny(denial) => denied(*denial, record).into(),
            Next::Reply(reply) => already_applied(*reply, record).into(),
        })
    }
}

/// Withdraws the oldest questions of `caller`, but never that of `call`, until it is within its
/// limits.
fn make_room(
    transaction: &dyn Transaction,
    caller: &str,
    call: &str,
    limits: &Limits,
) -> Result<(), Error> {
    let mut waiting = transaction.questions_of(caller)?;
    let mut count = waiting.len();
    let mut bytes: u64 = waiting.iter().map(|question| question.bytes).sum();

    // A diff took work to make, so the other questions go first.
    waiting.sort_by_key(|question| question.bytes > 0);

    for question in waiting.iter().filter(|question| question.call != call) {
        let is_too_many = count > limits.questions.get().into();
        let is_too_large = question.bytes > 0 && bytes > limits.history.as_u64();

        if is_too_many || is_too_large {
            withdraw(transaction, &question.call)?;
            count -= 1;
            bytes -= question.bytes;
        }
    }

    Ok(())
}

fn denied(
    Answered {
        question,
        answer,
        by,
        ..
    }: Answered,
    record: &mut CallRecord<'_>,
) -> Outcome {
    record.decided(Verdict::Deny, vec![by], &[]);

    let mut text = format!(
        "The user denied this call of {}, and nothing was changed. Do not try it again.",
        question.tool
    );
    if let Answer::Deny {
        reason: Some(reason),
    } = answer
    {
        text += &format!(" Their reason: {}", shortened(&reason, 2000));
    }

    Outcome::new(Status::Denied, text)
}

fn already_applied(reply: HeldReply, record: &mut CallRecord<'_>) -> Outcome {
    let mut outcome = record.released(reply);
    outcome.notes.push(
        "This call was already applied when the user approved it, and did not run again.".into(),
    );
    outcome
}
