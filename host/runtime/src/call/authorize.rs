//! The second step: gathering the facts for the policy's decision, and acting on it.

use toolpen_policy::{
    ApprovalMode, Capability, Decision, Denial, Facts, Grant, Source, Want, decide,
};

use super::approval::Approval;
use super::record::CallRecord;
use super::{Exit, Validated};
use crate::services::{self, Activity};
use crate::types::audit::Verdict;
use crate::types::outcome::{Outcome, Status};
use crate::types::question::{EarlierAnswers, Permission};

/// A call that may run, with exactly the capabilities in `access`.
pub(super) struct Authorized<'a> {
    call: Validated<'a>,
    access: Vec<Capability>,
    /// All that the plugin holds, if that is more than its policy's grants.
    grants: Option<Vec<Grant>>,
    approved: EarlierAnswers,
    is_waiting: bool,
}

impl<'a> Authorized<'a> {
    pub async fn decide(call: Validated<'a>, record: &mut CallRecord<'_>) -> Result<Self, Exit> {
        // An answer is stored together with what it grants, so it is collected before the grants
        // are read.
        let Approval {
            by: approved_by,
            given: approved,
            is_waiting,
        } = call.collect_answer(record).await?;
        let (mut grants, changed) = call.stored_grants().await?;

        let policy = call.policy();
        let once = approved.capabilities.iter().cloned();
        grants.extend(once.map(|capability| Grant {
            capability,
            source: Source::Answer,
        }));
        let grants = (!grants.is_empty()).then(|| [grants, policy.grants.clone()].concat());

        let manifest_approval = call
            .tool()
            .manifest()
            .approval
            .as_ref()
            .filter(|approval| approval.applies(call.arguments()));
        let decision = decide(&Facts {
            wants: call.wants(),
            grants: grants.as_ref().unwrap_or(&policy.grants),
            denies: &policy.denies,
            mode: call.settings().approval_mode(),
            wants_approval: manifest_approval.is_some(),
            bytes_changed: changed.is_some(),
            confirmed: approved_by.is_some(),
        });

        match decision {
            Decision::Allow { access, sources } => {
                let by = sources.iter().map(ToString::to_string).chain(approved_by);
                record.decided(Verdict::Allow, by.collect(), &access);
                Ok(Self {
                    call,
                    access,
                    grants,
                    approved,
                    is_waiting,
                })
            }
            Decision::Ask { missing } => {
                record.decided(Verdict::Ask, Vec::new(), &missing);

                let mut permission = Permission {
                    capabilities: missing,
                    reason: manifest_approval.map(|approval| approval.reason.clone()),
                    changed,
                    earlier: approved,
                    ..Permission::default()
                };
                if !call.is_dry_run() {
                    services::add_foreseen_needs(&mut permission, call.wants(), call.arguments());
                }

                Err(Box::pin(call.ask_permission(permission, record)).await)
            }
            Decision::Deny(denial) => {
                Err(refusal(call.tool().name(), &denial, changed.is_some(), record).into())
            }
        }
    }

    pub fn call(&self) -> &Validated<'a> {
        &self.call
    }

    pub fn access(&self) -> &[Capability] {
        &self.access
    }

    /// All that the plugin holds, whether or not this call wants it.
    pub fn grants(&self) -> &[Grant] {
        self.grants.as_ref().unwrap_or(&self.call.policy().grants)
    }

    pub fn approved(&self) -> &EarlierAnswers {
        &self.approved
    }

    /// Whether a question of this call was waiting when the attempt began.
    pub fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    /// What to ask for after a failure: whatever the sandbox refused that the manifest does
    /// request.
    pub fn escalation(&self, activity: &Activity) -> Option<Permission> {
        if self.call.settings().approval_mode() == ApprovalMode::Never {
            return None;
        }

        let mut permission = Permission {
            escalated: true,
            earlier: self.approved.clone(),
            ..activity.needs.as_deref().cloned().unwrap_or_default()
        };

        for missing in activity
            .refused
            .iter()
            .filter_map(|refusal| refusal.missing_grant.as_ref())
        {
            if !self.would_help(missing)
                || permission
                    .capabilities
                    .iter()
                    .any(|asked| asked.covers(missing))
            {
                continue;
            }

            // `net:*` asks for one origin at a time. Asked URL by URL, a crawler would start over
            // for each.
            if self
                .call
                .wants()
                .iter()
                .any(|want| matches!(want, Want::AnyOrigin) && want.covers(missing))
            {
                permission.attempts.push(missing.clone());
                permission.capabilities.push(missing.widened());
            } else {
                permission.capabilities.push(missing.clone());
            }
        }

        permission.adds_anything().then_some(permission)
    }

    /// Whether granting `missing` would give the call anything.
    fn would_help(&self, missing: &Capability) -> bool {
        let is_requested = self.call.wants().iter().any(|want| want.covers(missing));
        let is_held = self
            .grants()
            .iter()
            .any(|grant| grant.capability.covers(missing));
        let is_denied = self
            .call
            .policy()
            .denies
            .iter()
            .any(|rule| rule.forbids(missing));

        is_requested && !is_held && !is_denied
    }
}

fn refusal(
    tool: &str,
    denial: &Denial,
    bytes_changed: bool,
    record: &mut CallRecord<'_>,
) -> Outcome {
    let reason = match denial {
        Denial::Rule { wanted, rule } => {
            let rule = record.spell(rule);
            record.decided(
                Verdict::Deny,
                vec![format!("deny {rule}")],
                std::slice::from_ref(wanted),
            );
            format!(
                "it needs {}, and the user's rules deny {rule}",
                record.spell(wanted)
            )
        }
        Denial::WouldAsk { missing } => {
            let flags = record.denied_by_mode(missing);
            let need = if bytes_changed {
                "its plugin has changed since it was granted, which a person must confirm".into()
            } else if missing.is_empty() {
                "it wants a person's approval for this call".into()
            } else {
                format!("it lacks what {flags} would grant")
            };
            format!("{need}, and approval is set to `never`")
        }
    };

    Outcome::new(
        Status::Denied,
        format!("{tool} was denied and did not run: {reason}."),
    )
}
