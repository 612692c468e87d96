//! Grants that outlive a call: giving, listing and revoking them.

use std::path::PathBuf;

use toolpen_policy::{Capability, Source};

use super::Host;
use crate::call::approval::claim_pins;
use crate::call::with_real_path;
use crate::store::{GrantHolder, Transaction};
use crate::types::audit::{AuditEntry, Event};
use crate::types::error::Error;
use crate::types::grant::HeldGrant;
use crate::types::plugin::PluginVersion;

/// Who the audit log says gave or took a grant through these methods.
pub(super) const BY_COMMAND: &str = "command";

impl Host {
    /// The grants in the config that hold in this workspace, and then every stored one.
    pub async fn grants(&self) -> Result<Vec<HeldGrant>, Error> {
        let settings = self.settings().await;
        let config = settings.config();

        let mut grants = Vec::new();
        for (name, section) in config.plugins.iter().chain(&config.tools) {
            if section.holds_in(self.workspace()) {
                grants.extend(
                    section
                        .allow
                        .iter()
                        .map(|capability| HeldGrant::from_config(name, capability)),
                );
            }
        }

        let stored = self
            .store
            .read(|transaction| transaction.all_grants())
            .await?;
        grants.extend(stored.into_iter().map(|stored| stored.grant));
        Ok(grants)
    }

    /// Grants a capability to the present bytes of a plugin, in this workspace, until it is
    /// revoked.
    pub async fn grant(&self, plugin: &str, capability: &Capability) -> Result<(), Error> {
        let version = self.plugin(plugin).await?.version().clone();
        let capability = self.resolve(capability)?;
        let workspace = self.workspace().map(PathBuf::from);

        let write = self.store.write(move |transaction, audit| {
            let PluginVersion { name, digest, .. } = &*version;
            if !version.is_built_in {
                claim_pins(
                    transaction,
                    name,
                    digest,
                    &version.manifest,
                    std::slice::from_ref(name),
                )?;
                if transaction
                    .pin(name)?
                    .is_some_and(|pin| pin.digest != *digest)
                {
                    return Err(Error::PluginChanged(name.clone()));
                }
            }

            let holder = GrantHolder::new(name, digest, version.is_built_in, workspace.as_deref());
            transaction.add_grant(&holder, &capability, Source::Command, None)?;

            let entry = AuditEntry::about_plugin(
                Event::Grant,
                name,
                workspace.as_deref(),
                BY_COMMAND,
                &[capability],
            );
            audit.append(&AuditEntry {
                digest: digest.clone(),
                ..entry
            })
        });
        write.await
    }

    /// Revokes a plugin's stored grants in every workspace, and returns them: all of them, or those
    /// that `capability` covers.
    pub async fn revoke(
        &self,
        plugin: &str,
        capability: Option<&Capability>,
    ) -> Result<Vec<HeldGrant>, Error> {
        // The grants of a plugin whose file is gone can be revoked too.
        let name = self
            .plugin(plugin)
            .await
            .map_or_else(|_| plugin.to_owned(), |found| found.name().to_owned());
        let covering = capability
            .map(|capability| self.resolve(capability))
            .transpose()?;
        let workspace = self.workspace().map(PathBuf::from);

        let write = self.store.write(move |transaction, audit| {
            let revoked = remove_grants(transaction, &name, covering.as_ref())?;

            if !revoked.is_empty() {
                let capabilities: Vec<_> =
                    revoked.iter().map(|held| held.capability.clone()).collect();
                audit.append(&AuditEntry::about_plugin(
                    Event::Revoke,
                    &name,
                    workspace.as_deref(),
                    BY_COMMAND,
                    &capabilities,
                ))?;
            }
            Ok(revoked)
        });
        write.await
    }

    fn resolve(&self, capability: &Capability) -> Result<Capability, Error> {
        let places = &self.settings.setup().places;
        let anchored = capability
            .anchored(places)
            .ok_or_else(|| Error::NoWorkspace(capability.clone().into()))?;

        Ok(with_real_path(anchored, places))
    }
}

/// Removes the stored grants of `plugin`, or those of them that `covering` covers, and returns
/// them.
pub(super) fn remove_grants(
    transaction: &dyn Transaction,
    plugin: &str,
    covering: Option<&Capability>,
) -> Result<Vec<HeldGrant>, Error> {
    let mut removed = Vec::new();

    for stored in transaction.all_grants()? {
        let is_covered = covering.is_none_or(|covering| covering.covers(&stored.grant.capability));
        if stored.grant.plugin == plugin && is_covered {
            transaction.remove_grant(&stored.id)?;
            removed.push(stored.grant);
        }
    }

    Ok(removed)
}
