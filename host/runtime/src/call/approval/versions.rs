//! Grants belong to a plugin's bytes, and not to its name.
//!
//! A pin in the store ties a name to a digest. The pin with the name of the plugin itself guards
//! its stored grants and its state. [`plugin_pin`] and [`tool_pin`] guard what the config and a
//! server's flags grant. Bytes that meet a pin to other bytes run only after [`hand_over`].

use std::sync::Arc;
use std::sync::atomic::Ordering;

use toolpen_policy::{Grant, Manifest};

use crate::call::Validated;
use crate::call::tool_policy::ToolPolicy;
use crate::store::audit::AuditLog;
use crate::store::{GrantHolder, StoredGrant, Transaction};
use crate::types::audit::{AuditEntry, Event};
use crate::types::error::Error;
use crate::types::plugin::PluginVersion;
use crate::types::question::ChangedPlugin;

/// A person's confirmation that one version of a plugin succeeds another.
pub(crate) struct Handover<'a> {
    pub plugin: &'a str,
    pub from: &'a str,
    pub to: &'a str,
    /// The manifest of the version `to`.
    pub manifest: &'a Manifest,
    /// The pins that move, if they are still on `from`.
    pub pins: &'a [String],
    /// The ids of the stored grants that the person was shown.
    pub shown_grants: &'a [String],
    /// Who confirmed, for the audit log.
    pub by: &'a str,
}

/// How a tool's pins stand to its plugin's present bytes.
enum PinCheck {
    /// None is on other bytes. These are on none yet.
    Unpinned(Vec<String>),
    Changed(ChangedPlugin),
}

/// The name of the pin on what the config and flags grant to a plugin.
pub(crate) fn plugin_pin(plugin: &str) -> String {
    format!("plugin/{plugin}")
}

/// The name of the pin on what the config and flags grant to one tool.
pub(crate) fn tool_pin(tool: &str) -> String {
    format!("tool/{tool}")
}

/// Gives new bytes what the old ones held. Nothing else does. Returns whether any pin moved.
///
/// The new bytes end up with exactly the stored grants that were shown. One that was made since is
/// revoked, because nobody has agreed that they hold it.
pub(crate) fn hand_over(
    transaction: &dyn Transaction,
    audit: &AuditLog,
    handover: &Handover<'_>,
) -> Result<bool, Error> {
    let &Handover {
        plugin,
        from,
        to,
        manifest,
        pins,
        shown_grants,
        by,
    } = handover;

    // If the pin has moved on, the grants were handed over by another confirmation.
    if is_pinned_to(transaction, plugin, from)? {
        for StoredGrant { id, grant, .. } in inheritable_grants(transaction, plugin, from, to)? {
            if shown_grants.contains(&id) {
                transaction.set_grant_digest(&id, to)?;
            } else {
                transaction.remove_grant(&id)?;
                let workspace = grant.workspace.as_deref();
                audit.append(&AuditEntry::about_plugin(
                    Event::Revoke,
                    plugin,
                    workspace,
                    by,
                    &[grant.capability],
                ))?;
            }
        }
    }

    let mut has_moved = false;
    for pin in pins {
        if is_pinned_to(transaction, pin, from)? {
            transaction.set_pin(pin, to, manifest)?;
            has_moved = true;
        }
    }

    Ok(has_moved)
}

/// The stored grants, in every workspace, that the version `to` would have after succeeding `from`.
pub(crate) fn inheritable_grants(
    transaction: &dyn Transaction,
    plugin: &str,
    from: &str,
    to: &str,
) -> Result<Vec<StoredGrant>, Error> {
    let is_owner = is_pinned_to(transaction, plugin, from)?;

    let mut grants = transaction.all_grants()?;
    grants.retain(|stored| {
        stored.grant.plugin == plugin
            && (stored.digest == to || (is_owner && stored.digest == from))
    });
    Ok(grants)
}

/// Puts on `digest` each of `pins` that guards nothing for other bytes. This hands nothing over.
pub(crate) fn claim_pins(
    transaction: &dyn Transaction,
    plugin: &str,
    digest: &str,
    manifest: &Manifest,
    pins: &[String],
) -> Result<(), Error> {
    for pin in pins {
        let guards_nothing = pin == plugin && !transaction.holds_anything(plugin)?;
        if guards_nothing || transaction.pin(pin)?.is_none() {
            transaction.set_pin(pin, digest, manifest)?;
        }
    }

    Ok(())
}

impl Validated<'_> {
    /// The stored grants that bear on this call, and how its plugin has changed if it has.
    ///
    /// Changed bytes get the grants that they would inherit, so that the question about them asks
    /// only for what they would still lack.
    pub async fn stored_grants(&self) -> Result<(Vec<Grant>, Option<ChangedPlugin>), Error> {
        let changed = if self.policy().are_pins_checked.load(Ordering::Relaxed) {
            None
        } else {
            Box::pin(self.check_pins()).await?
        };

        if !self.policy().needs_stored_grants(self.wants()) || !self.store().exists() {
            return Ok((Vec::new(), changed));
        }

        let version = self.tool().plugin().version().clone();
        let caller = self.caller().clone();
        let workspace = self.settings().places().workspace.clone();

        let lookup = self.store().lookup(move |transaction| {
            let grants_of = |digest| {
                let holder = GrantHolder::new(
                    &version.name,
                    digest,
                    version.is_built_in,
                    workspace.as_deref(),
                );
                transaction.grants(&holder, caller.id())
            };

            let mut grants = grants_of(&version.digest)?;
            if let Some(changed) = &changed {
                grants.extend(grants_of(&changed.previous_digest)?);
            }
            Ok((grants, changed))
        });
        lookup.await
    }

    /// Reports a pin to other bytes. Otherwise pins the config's and a server's grants to these
    /// bytes, if this is their first use.
    async fn check_pins(&self) -> Result<Option<ChangedPlugin>, Error> {
        let (store, policy) = (self.store(), self.policy());
        let facts = || (self.tool().plugin().version().clone(), Arc::clone(policy));

        let mut check = PinCheck::Unpinned(policy.pins.clone());
        if store.exists() {
            let (version, policy) = facts();
            check = store
                .lookup(move |transaction| compare_pins(transaction, &version, &policy))
                .await?;
        }

        if matches!(&check, PinCheck::Unpinned(pins) if !pins.is_empty()) {
            let (version, policy) = facts();
            let claim = store.write(move |transaction, _| {
                // Another process may have pinned its own bytes since the lookup.
                let check = compare_pins(transaction, &version, &policy)?;
                if let PinCheck::Unpinned(pins) = &check {
                    claim_pins(
                        transaction,
                        &version.name,
                        &version.digest,
                        &version.manifest,
                        pins,
                    )?;
                }
                Ok(check)
            });
            check = claim.await?;
        }

        match check {
            PinCheck::Changed(changed) => Ok(Some(changed)),
            PinCheck::Unpinned(_) => {
                policy.are_pins_checked.store(true, Ordering::Relaxed);
                Ok(None)
            }
        }
    }
}

fn compare_pins(
    transaction: &dyn Transaction,
    version: &PluginVersion,
    policy: &ToolPolicy,
) -> Result<PinCheck, Error> {
    let own_pin = transaction
        .holds_anything(&version.name)?
        .then_some(&version.name);
    let mut unpinned = Vec::new();

    for name in own_pin.into_iter().chain(&policy.pins) {
        let Some(pin) = transaction.pin(name)? else {
            unpinned.push(name.clone());
            continue;
        };
        if pin.digest == version.digest {
            continue;
        }

        // Confirming hands over the grants of every workspace, so the question must show them all.
        let stored = inheritable_grants(transaction, &version.name, &pin.digest, &version.digest)?;
        let (grant_ids, mut inherits): (Vec<_>, Vec<_>) = stored
            .into_iter()
            .map(|stored| (stored.id, stored.grant.capability))
            .unzip();
        inherits.extend(policy.grants.iter().map(|grant| grant.capability.clone()));

        return Ok(PinCheck::Changed(ChangedPlugin {
            differences: pin.manifest.differences(&version.manifest),
            previous_digest: pin.digest,
            inherits,
            grant_ids,
        }));
    }

    Ok(PinCheck::Unpinned(unpinned))
}

fn is_pinned_to(transaction: &dyn Transaction, pin: &str, digest: &str) -> Result<bool, Error> {
    Ok(transaction
        .pin(pin)?
        .is_some_and(|pin| pin.digest == digest))
}
