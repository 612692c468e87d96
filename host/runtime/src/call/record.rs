//! The audit entry of a call, which is written however the call ends.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use toolpen_policy::{Capability, Places};

use super::Attempt;
use crate::catalog::Tool;
use crate::services::Activity;
use crate::store::audit::AuditLog;
use crate::store::{HeldReply, Receipt};
use crate::types::audit::{AuditEntry, Event, Verdict, logged_path};
use crate::types::error::{CommitFailure, Error};
use crate::types::outcome::{Outcome, Status};
use crate::types::text::shortened;

/// What is known about one attempt so far. Dropping this unfinished logs a cancelled call.
pub(super) struct CallRecord<'a> {
    audit: &'a AuditLog,
    places: &'a Places,
    entry: AuditEntry,
    started: Instant,
    is_start_logged: bool,
    has_committed: bool,
    gate: Option<CommitGate>,
    /// The engine fills this in when the tool has run.
    pub activity: Activity,
}

/// Settles the race between a commit on another thread and the cancelling of its call. Whichever
/// comes first wins, so a call that is logged as cancelled has changed nothing.
#[derive(Clone, Default)]
pub(super) struct CommitGate(Arc<OnceLock<Status>>);

impl CommitGate {
    /// Lets the commit take its last step, unless the call has been cancelled.
    pub fn pass(&self) -> Result<(), CommitFailure> {
        match self.settle(Status::Done) {
            Status::Done => Ok(()),
            _ => Err(CommitFailure::Cancelled),
        }
    }

    fn settle(&self, status: Status) -> Status {
        *self.0.get_or_init(|| status)
    }
}

impl<'a> CallRecord<'a> {
    pub fn new(attempt: Attempt<'a>, tool: &str) -> Self {
        let places = attempt.settings.places();
        let entry = AuditEntry {
            tool: shortened(tool, 100).into_owned(),
            caller: attempt.caller.id().to_owned(),
            workspace: places
                .workspace
                .as_ref()
                .map(|path| path.to_string_lossy().into_owned()),
            ..AuditEntry::new(Event::Call)
        };

        Self {
            audit: attempt.pipeline.store.audit(),
            places,
            entry,
            started: Instant::now(),
            is_start_logged: false,
            has_committed: false,
            gate: None,
            activity: Activity::default(),
        }
    }

    pub fn id(&self) -> &str {
        &self.entry.id
    }

    /// A capability as a person would write it.
    pub fn spell(&self, capability: &Capability) -> String {
        capability.relative(self.places).to_string()
    }

    pub fn found(&mut self, tool: &Tool) {
        self.entry.plugin = tool.plugin().name().to_owned();
        self.entry.digest = tool.plugin().digest().to_owned();
    }

    pub fn decided(&mut self, verdict: Verdict, by: Vec<String>, capabilities: &[Capability]) {
        self.entry.decision = Some(verdict);
        self.entry.by = by;
        self.entry.capabilities = capabilities
            .iter()
            .map(|capability| self.spell(capability))
            .collect();
    }

    /// Notes that the mode `never` refused to ask for `missing`. Returns the flags that would grant
    /// it.
    pub fn denied_by_mode(&mut self, missing: &[Capability]) -> String {
        self.decided(Verdict::Deny, vec!["approval never".into()], missing);

        let flags: Vec<_> = self
            .entry
            .capabilities
            .iter()
            .map(|capability| format!("--allow '{capability}'"))
            .collect();
        flags.join(" ")
    }

    /// Logs that the call is about to have effects, so that they are accounted for even if the
    /// host dies.
    pub fn log_start(&mut self) -> Result<(), Error> {
        self.take_start_entry()
            .map_or(Ok(()), |entry| self.audit.append(&entry))
    }

    /// The entry that [`log_start`](Self::log_start) would write, unless one has been taken before.
    pub fn take_start_entry(&mut self) -> Option<AuditEntry> {
        if std::mem::replace(&mut self.is_start_logged, true) {
            return None;
        }

        Some(AuditEntry {
            event: Event::Start,
            ..self.entry.clone()
        })
    }

    /// The gate that this call's commit must pass inside its last transaction.
    pub fn commit_gate(&mut self) -> CommitGate {
        self.gate.get_or_insert_default().clone()
    }

    /// Notes that the call's state, and its changes to these paths, have landed.
    pub fn committed(&mut self, written: Vec<String>) {
        self.entry.written = written;
        self.has_committed = true;
    }

    /// Notes that the call ends with a reply that was held until a person approved its changes.
    pub fn released(&mut self, reply: HeldReply) -> Outcome {
        let Receipt {
            question,
            by,
            written,
        } = reply.receipt;
        self.decided(Verdict::Allow, vec![by], &[]);
        self.entry.question = Some(question);
        self.committed(written);

        reply.outcome
    }

    /// Adds notes on what the sandbox refused, which go with the reply however the guest took it.
    pub fn annotate(&self, outcome: &mut Outcome) {
        let Activity {
            refused,
            refused_count,
            problems,
            effects,
            limits_met,
            ..
        } = &self.activity;
        let has_failed = outcome.is_error() && outcome.question.is_none();
        let notes = &mut outcome.notes;

        for refusal in refused {
            notes.push(format!(
                "The sandbox refused {}: {}.",
                self.spell(&refusal.attempt),
                refusal.reason
            ));
        }
        let unlisted = refused_count.saturating_sub(refused.len() as u64);
        if unlisted > 0 {
            notes.push(format!("The sandbox refused {unlisted} more."));
        }

        notes.extend(problems.iter().map(|problem| format!("{problem}.")));
        if has_failed && !effects.is_empty() {
            notes.push(format!(
                "It had already done this, which stands: {}.",
                effects.join("; ")
            ));
        }
        notes.extend(
            limits_met
                .iter()
                .map(|limit| format!("While it ran, {limit}.")),
        );
    }

    /// Logs the outcome, and adds to it what the sandbox saw.
    pub fn finish(mut self, mut outcome: Outcome) -> Result<Outcome, Error> {
        self.annotate(&mut outcome);
        outcome.console = std::mem::take(&mut self.activity.console);

        if let Some(question) = &outcome.question {
            self.entry.question = Some(question.id.clone());
        }
        self.entry.change.clone_from(&outcome.change);

        match self.write(outcome.status) {
            // What has happened was logged beforehand, and a caller who did not hear of it would
            // do it again.
            Err(fault) if self.has_committed || !self.activity.effects.is_empty() => {
                outcome.notes.push(format!(
                    "This stands, but the end of the call was not logged: {fault}."
                ));
            }
            logged => logged?,
        }

        outcome.id = std::mem::take(&mut self.entry.id);
        Ok(outcome)
    }

    /// Logs that the call ended in `error`, and returns that.
    pub fn fail(mut self, error: Error) -> Error {
        let status = if matches!(error, Error::NoQuestion(_)) {
            Status::Denied
        } else {
            Status::HostFault
        };

        // The first fault is the one to report.
        let _ = self.write(status);
        error
    }

    fn write(&mut self, status: Status) -> Result<(), Error> {
        let workspace = self.places.workspace.as_deref();
        let count_if_cut = |count: u64, listed: usize| (count > listed as u64).then_some(count);
        let activity = &self.activity;

        self.entry.read = activity
            .read
            .iter()
            .map(|path| logged_path(path, workspace))
            .collect();
        self.entry.read_count = count_if_cut(activity.read_count, activity.read.len());
        self.entry.refused = activity
            .refused
            .iter()
            .map(|refusal| self.spell(&refusal.attempt))
            .collect();
        self.entry.refused_count = count_if_cut(activity.refused_count, activity.refused.len());
        self.entry.more_under = activity
            .more_under
            .as_ref()
            .map(|path| logged_path(path, workspace));
        self.entry.activity = std::mem::take(&mut self.activity.facts);

        self.entry.outcome = Some(status);
        self.entry.duration_us = self.started.elapsed().as_micros().try_into().ok();
        self.audit.append(&self.entry)
    }
}

impl Drop for CallRecord<'_> {
    fn drop(&mut self) {
        if self.entry.outcome.is_none() {
            let status = self
                .gate
                .as_ref()
                .map_or(Status::Cancelled, |gate| gate.settle(Status::Cancelled));

            // The caller is gone, so there is nobody to tell if this fails.
            let _ = self.write(status);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_either_cancelled_or_committed() {
        let [cancelled, committed] = [(); 2].map(|()| CommitGate::default());

        assert_eq!(cancelled.settle(Status::Cancelled), Status::Cancelled);
        assert!(cancelled.pass().is_err());

        assert!(committed.pass().is_ok());
        assert_eq!(committed.settle(Status::Cancelled), Status::Done);
    }
}
