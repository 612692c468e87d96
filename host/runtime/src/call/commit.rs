//! The last step: committing what the call staged, or asking about it first. The reply is held until then.

use sha2::{Digest, Sha256};
use toolpen_files::ChangeSet;
use toolpen_policy::{Capability, Facts, Review, review};

use super::record::Record;
use super::run::Sealed;
use super::{Authorized, Exit, Outcome, Status};
use crate::audit::Verdict;
use crate::changes::ChangeRecord;
use crate::store::HeldReply;
use crate::types::error::Error;
use crate::types::limits::length;
use crate::types::question::{Proposal, Topic};

/// How much of a diff's text a question holds.
const QUESTION_DIFF: usize = 64 << 10;

impl Sealed<'_> {
    pub fn commit(self, record: &mut Record<'_>) -> Result<Outcome, Exit> {
        let (authorized, changes, mut reply) = self.into_parts();
        let call = authorized.call();
        let (host, tool) = (call.host(), call.tool());
        let workspace = host.places.workspace.as_deref();
        if changes.is_empty() {
            if let Some(state) = reply.state.filter(|_| !call.is_dry_run()) {
                host.store.write(|store| {
                    state
                        .commit(store, &host.config.limits)
                        .and_then(|()| record.starting())
                })?;
                record.committed(Vec::new());
            }
            return Ok(reply.outcome);
        }
        if call.is_dry_run() {
            let mut preview = Outcome::new(
                Status::Done,
                changes.diff(workspace, length(host.config.limits.result)),
            );
            preview.notes.push(format!(
                "This was a dry run: nothing was written. The reply would be: {}",
                reply.outcome.text()
            ));
            return Ok(preview);
        }

        let facts = Facts {
            grants: authorized.grants(),
            denies: &call.terms().denies,
            mode: host.config.approval,
            ..Facts::default()
        };
        match review(
            changes.changes().iter().map(|change| change.path.as_path()),
            workspace,
            &facts,
        ) {
            Review::Waived => {
                let session = call.session();
                let mut change = ChangeRecord::new(
                    tool.name(),
                    tool.plugin().name(),
                    session.id(),
                    session.answer_lifetime(),
                    workspace,
                );
                record.committed(host.commit(
                    &host.lock()?,
                    &mut change,
                    changes,
                    reply.state,
                    "policy",
                    |_, _, _| Ok(()),
                )?);
                change.announce(&mut reply.outcome);
                Ok(reply.outcome)
            }
            Review::Ask => {
                record.annotate(&mut reply.outcome);
                Ok(authorized.propose(&changes, reply, &record.trace.effects)?)
            }
            Review::Deny => {
                let waivers = authorized.waivers(&changes);
                record.decided(Verdict::Deny, vec!["approval never".into()], &waivers);
                let flags: Vec<_> = waivers
                    .iter()
                    .map(|waiver| format!("--allow '{}'", record.spell(waiver)))
                    .collect();
                let why = format!(
                    "approval is set to `never`, and they need a person's, or {}",
                    flags.join(" ")
                );
                Ok(Outcome::new(
                    Status::Denied,
                    format!("The changes of {} were not written: {why}.", tool.name()),
                ))
            }
        }
    }
}

impl Authorized<'_> {
    fn propose(
        &self,
        changes: &ChangeSet,
        reply: HeldReply,
        effects: &[String],
    ) -> Result<Outcome, Error> {
        let host = self.call().host();
        let workspace = host.places.workspace.as_deref();
        let bytes = changes.to_bytes();
        let proposal = Proposal {
            digest: format!("{:x}", Sha256::digest(&bytes)),
            files: changes.summary(workspace),
            diff: changes.diff(workspace, QUESTION_DIFF),
            waivers: self.waivers(changes),
        };
        let capacity = host.config.limits.history.as_u64();
        self.call()
            .ask(Topic::Changes(proposal), effects, |store, question| {
                store.propose(question, &reply, bytes, capacity)
            })
    }

    /// What would let changes like these land unasked: the workspace, or the write grants outside it that they used.
    fn waivers(&self, changes: &ChangeSet) -> Vec<Capability> {
        let workspace = self.call().host().places.workspace.as_ref();
        let writable = self
            .access()
            .iter()
            .filter_map(|capability| match capability {
                Capability::Write(path)
                    if !workspace.is_some_and(|workspace| path.starts_with(workspace)) =>
                {
                    Some(path)
                }
                _ => None,
            });
        let used = workspace.into_iter().chain(writable).filter(|root| {
            changes
                .changes()
                .iter()
                .any(|change| change.path.starts_with(root))
        });
        used.cloned().map(Capability::Commit).collect()
    }
}
