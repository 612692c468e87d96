//! The audit entry of a call, which is written however the call ends.

use std::time::Instant;

use toolpen_policy::Capability;

use super::{Outcome, Status};
use crate::audit::{AuditEntry, Event, Verdict, logged_path};
use crate::catalog::Tool;
use crate::engine::Trace;
use crate::host::Shared;
use crate::session::Session;
use crate::store::{HeldReply, Receipt};
use crate::types::error::Error;
use crate::types::text::shortened;

pub(super) struct Record<'a> {
    host: &'a Shared,
    entry: AuditEntry,
    started: Instant,
    is_start_logged: bool,
    has_committed: bool,
    pub trace: Trace,
}

impl<'a> Record<'a> {
    pub fn new(session: &'a Session, tool: &str) -> Self {
        let host = &*session.host().shared;
        let entry = AuditEntry {
            tool: shortened(tool, 100).into_owned(),
            caller: session.id().to_owned(),
            workspace: host
                .places
                .workspace
                .as_ref()
                .map(|path| path.to_string_lossy().into_owned()),
            ..AuditEntry::new(Event::Call)
        };
        Self {
            host,
            entry,
            started: Instant::now(),
            is_start_logged: false,
            has_committed: false,
            trace: Trace::default(),
        }
    }

    pub fn id(&self) -> &str {
        &self.entry.id
    }

    pub fn found(&mut self, tool: &Tool) {
        tool.plugin().name().clone_into(&mut self.entry.plugin);
        tool.plugin().digest().clone_into(&mut self.entry.digest);
    }

    pub fn decided(&mut self, verdict: Verdict, by: Vec<String>, capabilities: &[Capability]) {
        self.entry.decision = Some(verdict);
        self.entry.by = by;
        self.entry.capabilities = capabilities
            .iter()
            .map(|capability| self.spell(capability))
            .collect();
    }

    /// Logs, once, that the call is about to have effects, so that they are accounted for even if the host dies.
    pub fn starting(&mut self) -> Result<(), Error> {
        if !self.is_start_logged {
            self.host.audit.append(&AuditEntry {
                event: Event::Start,
                ..self.entry.clone()
            })?;
            self.is_start_logged = true;
        }
        Ok(())
    }

    /// A capability as a person would write it.
    pub fn spell(&self, capability: &Capability) -> String {
        capability.relative(&self.host.places).to_string()
    }

    /// The words on what the sandbox refused, which go with the reply however the guest took it.
    pub fn annotate(&self, outcome: &mut Outcome) {
        for refusal in &self.trace.refused {
            outcome.notes.push(format!(
                "The sandbox refused {}: {}.",
                self.spell(&refusal.attempt),
                refusal.reason
            ));
        }
        let unlisted = self
            .trace
            .refused_count
            .saturating_sub(self.trace.refused.len() as u64);
        if unlisted > 0 {
            outcome
                .notes
                .push(format!("The sandbox refused {unlisted} more."));
        }
        outcome.notes.extend(
            self.trace
                .problems
                .iter()
                .map(|problem| format!("{problem}.")),
        );
        if outcome.is_error() && outcome.question.is_none() && !self.trace.effects.is_empty() {
            outcome.notes.push(format!(
                "It had already done this, which stands: {}.",
                self.trace.effects.join("; ")
            ));
        }
        outcome.notes.extend(
            self.trace
                .limits_met
                .iter()
                .map(|limit| format!("While it ran, {limit}.")),
        );
    }

    /// Notes that its state, and its changes to these paths, have landed.
    pub fn committed(&mut self, written: Vec<String>) {
        self.entry.written = written;
        self.has_committed = true;
    }

    /// The reply that was held until a person approved its changes.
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

    /// Logs the outcome, and adds to it what the sandbox saw.
    pub fn finish(mut self, mut outcome: Outcome) -> Result<Outcome, Error> {
        self.annotate(&mut outcome);
        outcome.console = std::mem::take(&mut self.trace.console);
        if let Some(question) = &outcome.question {
            self.entry.question = Some(question.id.clone());
        }
        self.entry.change.clone_from(&outcome.change);
        match self.write(outcome.status) {
            // What has happened was logged beforehand, and a caller who did not hear of it would do it again.
            Err(fault) if self.has_committed || !self.trace.effects.is_empty() => {
                outcome.notes.push(format!(
                    "This stands, but the end of the call was not logged: {fault}."
                ));
            }
            logged => logged?,
        }
        outcome.id = std::mem::take(&mut self.entry.id);
        Ok(outcome)
    }

    pub fn fault(mut self, error: Error) -> Error {
        // The first fault is the one to report.
        let _ = self.write(if matches!(error, Error::NoQuestion(_)) {
            Status::Denied
        } else {
            Status::HostFault
        });
        error
    }

    fn write(&mut self, status: Status) -> Result<(), Error> {
        let workspace = self.host.places.workspace.as_deref();
        self.entry.read = self
            .trace
            .read
            .iter()
            .map(|path| logged_path(path, workspace))
            .collect();
        self.entry.read_count =
            Some(self.trace.read_count).filter(|&count| count > self.trace.read.len() as u64);
        self.entry.refused = self
            .trace
            .refused
            .iter()
            .map(|refusal| self.spell(&refusal.attempt))
            .collect();
        self.entry.refused_count =
            Some(self.trace.refused_count).filter(|&all| all > self.trace.refused.len() as u64);
        self.entry.more_under = self
            .trace
            .more_under
            .as_ref()
            .map(|path| logged_path(path, workspace));
        self.entry.requests = std::mem::take(&mut self.trace.requests);
        self.entry.commands = std::mem::take(&mut self.trace.commands);
        self.entry.secrets = std::mem::take(&mut self.trace.secrets);
        self.entry.queries = std::mem::take(&mut self.trace.queries);
        self.entry.outcome = Some(status);
        self.entry.duration_us = self.started.elapsed().as_micros().try_into().ok();
        self.host.audit.append(&self.entry)
    }
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        if self.entry.outcome.is_none() {
            // The caller is gone, so there is nobody to tell if this fails.
            let _ = self.write(Status::Cancelled);
        }
    }
}
