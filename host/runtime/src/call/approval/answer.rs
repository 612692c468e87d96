//! The person's side of the state machine: taking an answer, in any process.

use std::sync::Arc;

use toolpen_files::ChangeSet;
use toolpen_policy::{Capability, Source};

use super::machine::CallEvent;
use super::versions::{Handover, claim_pins, hand_over};
use super::{advance, withdraw};
use crate::call::Settings;
use crate::call::record::CommitGate;
use crate::call::tool_policy::deny_rules;
use crate::store::audit::AuditLog;
use crate::store::{
    Commit, CommitLock, Committed, GrantHolder, HeldReply, ProposedChanges, Receipt, Store,
    Transaction,
};
use crate::types::audit::{AuditEntry, Event, Verdict, relative_path};
use crate::types::caller::expiry;
use crate::types::change::ChangeRecord;
use crate::types::error::{CommitFailure, Error};
use crate::types::question::{Answer, Question};

/// A person's answer to the question with some id.
pub(crate) struct GivenAnswer {
    pub question: String,
    pub answer: Answer,
    /// Who answered, for the audit log.
    pub by: String,
}

/// A call that brings the answer to its own question with it.
pub(crate) struct PresentCall {
    pub(super) identity: String,
    pub(super) gate: CommitGate,
}

/// An answer that is being taken.
struct Answering {
    given: GivenAnswer,
    present_call: Option<PresentCall>,
}

/// Answers a waiting question, and returns it. Approved changes are committed at once,
/// unless `settings`, which are those of the question's own workspace, now forbid them.
///
/// With `present_call`, only that call's own question is answered, and the reply that its approved
/// changes release is returned. Without, that reply is kept for the call to collect.
pub(crate) async fn answer(
    store: &Store,
    settings: &Settings,
    given: GivenAnswer,
    present_call: Option<PresentCall>,
) -> Result<(Question, Option<HeldReply>), Error> {
    let answering = Arc::new(Answering {
        given,
        present_call,
    });

    let finding = answering.clone();
    let (question, call) = store
        .read(move |transaction| finding.find(transaction))
        .await?;

    // Answers about changes take turns with commits, so that a denial never meets half of one.
    let lock = if question.is_about_changes() {
        Some(store.lock_commits().await?)
    } else {
        None
    };

    let reply = match lock {
        Some(lock) if !answering.given.answer.is_denial() => {
            answering
                .commit(store, lock, settings, &question, call)
                .await?
        }
        _ => {
            store
                .write(move |transaction, audit| answering.save(transaction, audit))
                .await?;
            None
        }
    };

    Ok((question, reply))
}

impl Answering {
    /// The question, if it still waits, and the call that asked it.
    fn find(&self, transaction: &dyn Transaction) -> Result<(Question, String), Error> {
        let waiting = transaction.waiting_question(&self.given.question)?;
        let is_ours = |(_, call): &(Question, String)| {
            self.present_call
                .as_ref()
                .is_none_or(|present| present.identity == *call)
        };

        waiting
            .filter(is_ours)
            .ok_or_else(|| Error::NoQuestion(self.given.question.clone()))
    }

    /// Stores the answer for the call to collect.
    fn save(&self, transaction: &dyn Transaction, audit: &AuditLog) -> Result<(), Error> {
        let GivenAnswer { answer, by, .. } = &self.given;
        let (question, call) = self.find(transaction)?;

        advance(
            transaction,
            &call,
            CallEvent::Answered {
                answer: answer.clone(),
                by: by.clone(),
            },
        )?;
        if !answer.is_denial() {
            self.remember(transaction, audit, &question)?;
        }

        // This is logged inside the transaction, so an answer that cannot be logged does not count.
        audit.append(&self.answer_entry(&question, &question.granted_by(answer)))
    }

    /// Commits the approved changes. The question goes, and the answer grants, only if they land.
    async fn commit(
        self: Arc<Self>,
        store: &Store,
        lock: CommitLock,
        settings: &Settings,
        question: &Question,
        call: String,
    ) -> Result<Option<HeldReply>, Error> {
        let loading = self.clone();
        let proposed = store.read(move |transaction| {
            let (question, _) = loading.find(transaction)?;
            transaction
                .proposed_changes(&question.id)?
                .ok_or(Error::NoQuestion(question.id))
        });
        let ProposedChanges { changes, mut reply } = proposed.await?;
        check_rules(settings, question, &changes)?;
        store.audit().append(&self.answer_entry(question, &[]))?;

        let commit = Commit {
            record: change_record(question),
            changes,
            state: reply.state.take(),
            by: self.given.by.clone(),
            is_undoable: true,
            limits: settings.config().limits.clone(),
        };
        let (finishing, approved) = (self.clone(), question.clone());
        let landed = store
            .commit(lock, commit, move |transaction, audit, committed| {
                finishing.finish(transaction, audit, &approved, &call, &committed, reply)
            })
            .await;

        // Changes that conflict can never land. After any other failure, such as a full disk, the
        // question can be answered again.
        if matches!(&landed, Err(Error::NotCommitted(failure)) if failure.is_conflict()) {
            let withdrawn = store
                .write(move |transaction, _| withdraw(transaction, &self.find(transaction)?.1));

            // The conflict is the fault to report.
            let _ = withdrawn.await;
        }

        landed
    }

    /// Stores what follows from changes that are in place, and releases their reply.
    fn finish(
        &self,
        transaction: &dyn Transaction,
        audit: &AuditLog,
        question: &Question,
        call: &str,
        Committed { record, changes }: &Committed<'_>,
        mut reply: HeldReply,
    ) -> Result<Option<HeldReply>, Error> {
        if let Some(present) = &self.present_call {
            present.gate.pass()?;
        }

        reply.receipt = Receipt {
            question: question.id.clone(),
            by: self.given.by.clone(),
            written: record.paths(changes),
        };
        record.announce(&mut reply.outcome);

        let (returned, kept) = if self.present_call.is_some() {
            (Some(reply), None)
        } else {
            reply.read_set.update(changes);
            (None, Some(reply.into()))
        };
        advance(transaction, call, CallEvent::Committed { reply: kept })?;

        self.remember(transaction, audit, question)?;
        let granted = question.granted_by(&self.given.answer);
        if !granted.is_empty() {
            audit.append(&self.entry(Event::Grant, question, &granted))?;
        }

        Ok(returned)
    }

    /// Stores what outlives the call in an approval: the confirmation of new bytes, and lasting
    /// grants.
    fn remember(
        &self,
        transaction: &dyn Transaction,
        audit: &AuditLog,
        question: &Question,
    ) -> Result<(), Error> {
        let Question { plugin, digest, .. } = question;

        if let Some((pins, manifest)) = &question.pins {
            if let Some(changed) = question
                .permission()
                .and_then(|permission| permission.changed.as_ref())
            {
                let handover = Handover {
                    plugin,
                    from: &changed.previous_digest,
                    to: digest,
                    manifest,
                    pins,
                    shown_grants: &changed.grant_ids,
                    by: &self.given.by,
                };
                hand_over(transaction, audit, &handover)?;
            }
            claim_pins(transaction, plugin, digest, manifest, pins)?;
        }

        let session = match self.given.answer {
            Answer::Once | Answer::Deny { .. } => return Ok(()),
            Answer::Session { .. } => {
                Some((question.caller.as_str(), expiry(question.session_lifetime)))
            }
            Answer::Always { .. } => None,
        };

        let holder = GrantHolder::new(
            plugin,
            digest,
            question.built_in,
            question.workspace.as_deref(),
        );
        for capability in question.granted_by(&self.given.answer) {
            transaction.add_grant(&holder, &capability, Source::Answer, session)?;
        }

        Ok(())
    }

    fn answer_entry(&self, question: &Question, granted: &[Capability]) -> AuditEntry {
        let answer = &self.given.answer;

        AuditEntry {
            decision: Some(if answer.is_denial() {
                Verdict::Deny
            } else {
                Verdict::Allow
            }),
            answer: Some(answer.clone()),
            ..self.entry(Event::Answer, question, granted)
        }
    }

    fn entry(&self, event: Event, question: &Question, granted: &[Capability]) -> AuditEntry {
        AuditEntry {
            tool: question.tool.clone(),
            digest: question.digest.clone(),
            caller: question.caller.clone(),
            question: Some(question.id.clone()),
            ..AuditEntry::about_plugin(
                event,
                &question.plugin,
                question.workspace.as_deref(),
                &self.given.by,
                granted,
            )
        }
    }
}

/// A deny rule beats an approval, even one that was added while the question waited.
fn check_rules(
    settings: &Settings,
    question: &Question,
    changes: &ChangeSet,
) -> Result<(), CommitFailure> {
    let denies = deny_rules(
        settings,
        &question.plugin,
        &[&question.tool],
        question.built_in,
    );
    let Some((path, reason)) = settings.services().first_forbidden(changes, denies) else {
        return Ok(());
    };

    let path = relative_path(path, question.workspace.as_deref()).to_owned();
    Err(CommitFailure::Forbidden { path, reason })
}

fn change_record(question: &Question) -> ChangeRecord {
    ChangeRecord {
        tool: question.tool.clone(),
        plugin: question.plugin.clone(),
        caller: question.caller.clone(),
        session_lifetime: question.session_lifetime,
        question: Some(question.id.clone()),
        ..ChangeRecord::new(question.workspace.as_deref())
    }
}
