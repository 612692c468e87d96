//! The second step: gathering the facts for the policy's decision, and acting on it.

use toolpen_policy::{
    ApprovalMode, Capability, Decision, Denial, Facts, Grant, Kind, Source, Want, decide,
};

use super::record::Record;
use super::stored::Stored;
use super::{Exit, Outcome, Status, Validated};
use crate::audit::Verdict;
use crate::services::exec::{CommandApproval, CommandRequest, Runner};
use crate::store::Answered;
use crate::types::error::Error;
use crate::types::question::{Answer, Permission, Topic};
use crate::types::text::shortened;

/// A call that may run, with exactly the capabilities in `access`.
pub(super) struct Authorized<'a> {
    call: Validated<'a>,
    access: Vec<Capability>,
    /// All that the plugin holds, when the store was consulted.
    grants: Vec<Grant>,
    /// What `once` answers gave this call. A further question must not lose it.
    once: Vec<Capability>,
    /// What answers gave its native commands, which a further question must not lose either.
    leaves: Vec<CommandApproval>,
}

impl<'a> Authorized<'a> {
    pub fn decide(call: Validated<'a>, record: &mut Record<'_>) -> Result<Self, Exit> {
        let terms = call.terms();
        let name = call.tool().name();
        let mode = call.host().config.approval;
        let approval = call
            .tool()
            .manifest()
            .approval
            .as_ref()
            .filter(|approval| approval.applies(call.arguments()));

        let is_settled =
            approval.is_none() && mode != ApprovalMode::Always && call.is_settled_without_store();
        let Stored {
            mut grants,
            changed,
            answered,
            reply,
        } = if is_settled {
            Stored::default()
        } else {
            call.consult_store()?
        };

        if let Some(reply) = reply.filter(|reply| reply.witness.holds()) {
            let mut outcome = record.released(reply);
            outcome.notes.push(
                "This call was already applied when the user approved it, and did not run again."
                    .into(),
            );
            return Err(outcome.into());
        }

        let (mut once, mut leaves) = (Vec::new(), Vec::new());
        if let Some(Answered {
            question,
            answer,
            by,
        }) = &answered
        {
            if let Answer::Deny { reason } = answer {
                record.decided(Verdict::Deny, vec![by.clone()], &[]);
                return Err(rejection(name, reason.as_deref()).into());
            }
            if let Topic::Permission(permission) = &question.topic {
                once.clone_from(&permission.carried);
                leaves.extend(
                    permission
                        .carried_leaves
                        .iter()
                        .chain(permission.leave.as_deref())
                        .cloned(),
                );
            }
            if *answer == Answer::Once {
                once.extend(question.granted_by(answer));
            }
            grants.extend(once.iter().map(|capability| Grant {
                capability: capability.clone(),
                source: Source::Answer,
            }));
        }
        if !is_settled {
            grants.extend_from_slice(&terms.grants);
        }

        let decision = decide(&Facts {
            wants: call.wants(),
            grants: if is_settled { &terms.grants } else { &grants },
            denies: &terms.denies,
            mode,
            wants_approval: approval.is_some(),
            bytes_changed: changed.is_some(),
            confirmed: answered.is_some(),
        });
        match decision {
            Decision::Allow { access, sources } => {
                let by = sources
                    .iter()
                    .map(ToString::to_string)
                    .chain(answered.map(|answered| answered.by));
                record.decided(Verdict::Allow, by.collect(), &access);
                Ok(Self {
                    call,
                    access,
                    grants,
                    once,
                    leaves,
                })
            }
            Decision::Ask { missing } => {
                record.decided(Verdict::Ask, Vec::new(), &missing);
                let reason = approval.map(|approval| approval.reason.clone());
                let permission = Permission {
                    capabilities: missing,
                    reason,
                    changed,
                    leave: foreseen_leave(&call)
                        .filter(|leave| !leaves.contains(leave))
                        .map(Box::new),
                    carried: once,
                    carried_leaves: leaves,
                    ..Permission::default()
                };
                Err(call.ask_permission(permission, &[])?.into())
            }
            Decision::Deny(denial) => Err(refusal(name, &denial, changed.is_some(), record).into()),
        }
    }

    pub fn call(&self) -> &Validated<'a> {
        &self.call
    }

    pub fn access(&self) -> &[Capability] {
        &self.access
    }

    pub fn grants(&self) -> &[Grant] {
        &self.grants
    }

    /// What it runs native commands with, if it may run any.
    pub fn runner(&self) -> Option<Box<Runner>> {
        let host = self.call.host();
        self.access
            .iter()
            .any(|capability| capability.kind() == Kind::Exec)
            .then(|| {
                Box::new(Runner {
                    config: host.config.exec.clone(),
                    places: host.places.clone(),
                    approvals: self.leaves.clone(),
                })
            })
    }

    /// After a failure, asks for whatever the sandbox refused that the manifest does request.
    pub fn escalate(&self, record: &Record<'_>) -> Result<Option<Outcome>, Error> {
        let (wants, denies) = (self.call.wants(), &self.call.terms().denies);
        let mut permission = Permission {
            escalated: true,
            leave: record.trace.leave.clone().map(Box::new),
            carried: self.once.clone(),
            carried_leaves: self.leaves.clone(),
            ..Permission::default()
        };
        for cure in record
            .trace
            .refused
            .iter()
            .filter_map(|refusal| refusal.cure.as_ref())
        {
            let is_requested = wants.iter().any(|want| want.covers(cure));
            let is_new = !self
                .access
                .iter()
                .chain(&permission.capabilities)
                .any(|held| held.covers(cure));
            if !is_requested || !is_new || denies.iter().any(|rule| rule.forbids(cure)) {
                continue;
            }
            // `net:*` asks for one origin at a time. Asked URL by URL, a crawler would start over for each.
            if wants
                .iter()
                .any(|want| matches!(want, Want::AnyOrigin) && want.covers(cure))
            {
                permission.attempts.push(cure.clone());
                permission.capabilities.push(cure.widened());
            } else {
                permission.capabilities.push(cure.clone());
            }
        }
        let lacks_nothing = permission.capabilities.is_empty() && permission.leave.is_none();
        if lacks_nothing || self.call.host().config.approval == ApprovalMode::Never {
            return Ok(None);
        }
        self.call
            .ask_permission(permission, &record.trace.effects)
            .map(Some)
    }
}

/// The leave that the call's arguments show it will need, so that one question can ask for everything.
fn foreseen_leave(call: &Validated<'_>) -> Option<CommandApproval> {
    let is_its_command = |leave: &CommandApproval| {
        call.wants()
            .contains(&Want::Exact(Capability::Exec(leave.command.clone())))
    };
    CommandRequest::foreseen_approval(call.arguments())
        .filter(|leave| !call.is_dry_run() && is_its_command(leave))
}

fn rejection(tool: &str, reason: Option<&str>) -> Outcome {
    let reason = reason
        .map(|reason| format!(" Their reason: {}", shortened(reason, 2000)))
        .unwrap_or_default();
    Outcome::new(
        Status::Denied,
        format!(
            "The user denied this call of {tool}, and nothing was changed. Do not try it again.{reason}"
        ),
    )
}

fn refusal(tool: &str, denial: &Denial, bytes_changed: bool, record: &mut Record<'_>) -> Outcome {
    let why = match denial {
        Denial::Rule { wanted, rule } => {
            record.decided(
                Verdict::Deny,
                vec![format!("deny {}", record.spell(rule))],
                std::slice::from_ref(wanted),
            );
            format!(
                "it needs {}, and the user's rules deny {}",
                record.spell(wanted),
                record.spell(rule)
            )
        }
        Denial::WouldAsk { missing } => {
            record.decided(Verdict::Deny, vec!["approval never".into()], missing);
            let flags: Vec<_> = missing
                .iter()
                .map(|capability| format!("--allow '{}'", record.spell(capability)))
                .collect();
            let need = match flags.as_slice() {
                _ if bytes_changed => {
                    "its plugin has changed since it was granted, which a person must confirm"
                        .into()
                }
                [] => "it wants a person's approval for this call".into(),
                flags => format!("it lacks what {} would grant", flags.join(" ")),
            };
            format!("{need}, and approval is set to `never`")
        }
    };
    Outcome::new(
        Status::Denied,
        format!("{tool} was denied and did not run: {why}."),
    )
}
