//! The last step: committing what the call staged, or asking about it first. The reply is held
//! until then.

use toolpen_files::ChangeSet;
use toolpen_policy::{Capability, Facts, Review, review};

use super::approval::withdraw;
use super::record::CallRecord;
use super::run::Sealed;
use super::{Authorized, Exit};
use crate::engine::digest_of;
use crate::store::{Commit, ProposedChanges, StateChanges};
use crate::types::change::ChangeRecord;
use crate::types::error::Error;
use crate::types::limits::length;
use crate::types::outcome::{Outcome, Status};
use crate::types::question::Proposal;

/// How much of a diff's text a question holds.
const QUESTION_DIFF_BYTES: usize = 64 << 10;

impl Sealed<'_> {
    pub async fn commit(self, record: &mut CallRecord<'_>) -> Result<Outcome, Exit> {
        let (authorized, staged) = self.into_parts();
        if !staged.changes.is_empty() {
            return Box::pin(authorized.review(staged, record)).await;
        }

        let call = authorized.call();
        let state = staged.reply.state.filter(|_| !call.is_dry_run());

        // A call that was idle and commits nothing has no question to withdraw and no denial to
        // heed.
        let may_have_answer = authorized.is_waiting() || state.is_some();
        if may_have_answer && call.report_success(None, record).await? {
            Box::pin(call.withdraw_question()).await?;
        }

        if let Some(state) = state {
            Box::pin(authorized.commit_state(state, record)).await?;
        }
        Ok(staged.reply.outcome)
    }
}

impl Authorized<'_> {
    /// Lets the policy decide on changes to files, and acts on that.
    async fn review(
        &self,
        mut staged: ProposedChanges,
        record: &mut CallRecord<'_>,
    ) -> Result<Outcome, Exit> {
        let call = self.call();
        if call.is_dry_run() {
            return Ok(self.preview(&staged));
        }

        let facts = Facts {
            grants: self.grants(),
            denies: &call.policy().denies,
            mode: call.settings().approval_mode(),
            ..Facts::default()
        };
        let paths = staged
            .changes
            .changes()
            .iter()
            .map(|change| change.path.as_path());

        match review(paths, call.workspace(), &facts) {
            Review::Waived => self.commit_files(staged, record).await,
            Review::Ask => {
                // The held reply is delivered by a later attempt, which has no activity of its own.
                record.annotate(&mut staged.reply.outcome);
                Err(call
                    .ask_about_changes(self.proposal(&staged.changes), staged, record)
                    .await)
            }
            Review::Deny => {
                let flags = record.denied_by_mode(&self.waivers(&staged.changes));
                let text = format!(
                    "The changes of {} were not written: approval is set to `never`, and they need \
                     a person's, or {flags}.",
                    call.tool().name()
                );
                Ok(Outcome::new(Status::Denied, text))
            }
        }
    }

    fn preview(&self, staged: &ProposedChanges) -> Outcome {
        let call = self.call();
        let diff = staged
            .changes
            .diff(call.workspace(), length(call.limits().result));

        let mut preview = Outcome::new(Status::Done, diff);
        let reply = staged.reply.outcome.text();
        preview.notes.push(format!(
            "This was a dry run: nothing was written. The reply would be: {reply}"
        ));
        preview
    }

    async fn commit_state(
        &self,
        state: StateChanges,
        record: &mut CallRecord<'_>,
    ) -> Result<(), Error> {
        let call = self.call();
        let limit = call.limits().state;
        let start = record.take_start_entry();
        let gate = record.commit_gate();

        // The entry is logged inside the transaction, so state that cannot be logged is not kept.
        let write = call.store().write(move |transaction, audit| {
            state.commit(transaction, limit)?;
            start.iter().try_for_each(|entry| audit.append(entry))?;
            gate.pass()?;

            // Returning the changes keeps the plugin's lock until the transaction has ended.
            Ok(state)
        });
        write.await?;

        record.committed(Vec::new());
        Ok(())
    }

    async fn commit_files(
        &self,
        staged: ProposedChanges,
        record: &mut CallRecord<'_>,
    ) -> Result<Outcome, Exit> {
        let call = self.call();
        let ProposedChanges { changes, reply } = staged;
        let commit = Commit {
            record: ChangeRecord {
                tool: call.tool().name().to_owned(),
                plugin: call.tool().plugin().name().to_owned(),
                caller: call.caller().id().to_owned(),
                session_lifetime: call.caller().session_lifetime(),
                ..ChangeRecord::new(call.workspace())
            },
            changes,
            state: reply.state,
            by: "policy".into(),
            is_undoable: true,
            limits: call.limits().clone(),
        };

        // The lock keeps anyone from answering the call's waiting diff until this has replaced it.
        let lock = call.store().lock_commits().await?;
        let is_waiting = call.report_success(Some(&lock), record).await?;
        let waiting_call = is_waiting.then(|| call.identity().to_owned());

        let mut outcome = reply.outcome;
        let gate = record.commit_gate();
        let landing = call
            .store()
            .commit(lock, commit, move |transaction, _, committed| {
                if let Some(call) = &waiting_call {
                    withdraw(transaction, call)?;
                }
                gate.pass()?;

                committed.record.announce(&mut outcome);
                Ok((outcome, committed.record.paths(committed.changes)))
            });

        let (outcome, written) = landing.await?;
        record.committed(written);
        Ok(outcome)
    }

    fn proposal(&self, changes: &ChangeSet) -> Proposal {
        let workspace = self.call().workspace();

        Proposal {
            digest: digest_of(&changes.to_bytes()),
            files: changes.summary(workspace),
            diff: changes.diff(workspace, QUESTION_DIFF_BYTES),
            waivers: self.waivers(changes),
        }
    }

    /// What would let changes like these land unasked: `commit:` for the workspace, and for each
    /// write grant outside it that they used.
    fn waivers(&self, changes: &ChangeSet) -> Vec<Capability> {
        let workspace = self.call().workspace();
        let outside = self
            .access()
            .iter()
            .filter_map(|capability| match capability {
                Capability::Write(path)
                    if !workspace.is_some_and(|workspace| path.starts_with(workspace)) =>
                {
                    Some(path.as_path())
                }
                _ => None,
            });

        let roots = workspace.into_iter().chain(outside);
        let used = roots.filter(|root| {
            changes
                .changes()
                .iter()
                .any(|change| change.path.starts_with(root))
        });
        used.map(|root| Capability::Commit(root.to_owned()))
            .collect()
    }
}
