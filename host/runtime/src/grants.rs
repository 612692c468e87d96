//! Grants that outlive a call: giving, listing and taking them back.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;
use toolpen_policy::{Capability, Source};

use crate::audit::{AuditEntry, Event};
use crate::host::Host;
use crate::store::Holder;
use crate::terms::{plugin_pin, real, tool_pin};
use crate::types::error::Error;

/// A capability that a plugin holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HeldGrant {
    /// The plugin, or for a `[tools.NAME]` table the tool.
    pub plugin: String,
    /// What it may do.
    pub capability: Capability,
    /// Where it came from.
    pub source: Source,
    /// The workspace that a stored grant holds in.
    pub workspace: Option<PathBuf>,
    /// The session that it ends with, if it does.
    pub session: Option<String>,
}

impl Host {
    /// The grants in the config that hold in this workspace, then every stored one.
    pub fn grants(&self) -> Result<Vec<HeldGrant>, Error> {
        let config = &self.shared.config;
        let mut grants = Vec::new();
        for (name, section) in config.plugins.iter().chain(&config.tools) {
            grants.extend(
                section
                    .allow
                    .iter()
                    .filter(|_| section.holds_in(self.workspace()))
                    .map(|capability| HeldGrant {
                        plugin: name.clone(),
                        capability: capability.clone(),
                        source: Source::Config,
                        workspace: None,
                        session: None,
                    }),
            );
        }
        grants.extend(
            self.shared
                .store
                .read(|store| store.all_grants(Timestamp::now()))?,
        );
        Ok(grants)
    }

    /// Grants a capability to the present bytes of a plugin, in this workspace, until it is revoked.
    pub async fn grant(&self, plugin: &str, capability: &Capability) -> Result<(), Error> {
        let plugin = self.plugin(plugin).await?;
        let capability = self.resolve(capability)?;
        let name = plugin.name();
        self.shared.store.write(|store| {
            if !plugin.is_built_in() {
                let changed = store.pin(name)?.is_some_and(|pin| pin.digest != plugin.digest());
                if changed && store.holds_anything(name, Timestamp::now())? {
                    return Err(Error::Invalid(format!(
                        "`{name}` has changed since it was granted. Call one of its tools, to see what changed and confirm it"
                    )));
                }
                store.set_pin(name, plugin.digest(), plugin.manifest())?;
            }
            let holder = Holder::new(name, plugin.digest(), plugin.is_built_in(), self.workspace());
            store.add_grant(&holder, &capability, Source::Command, None)?;
            let entry = self.grant_entry(Event::Grant, name, &[capability]);
            self.shared.audit.append(&AuditEntry { digest: plugin.digest().to_owned(), ..entry })
        })
    }

    /// Hands what the build with the digest `previous` was granted, in the store, the config or a server's flags,
    /// to the plugin's present bytes, and asks nobody. What any other bytes were granted stays theirs.
    ///
    /// The caller vouches that it built both from one project.
    pub async fn carry_grants(&self, plugin: &str, previous: &str) -> Result<(), Error> {
        let (plugin, listing) = (self.plugin(plugin).await?, self.listing().await);
        let (name, digest) = (plugin.name(), plugin.digest());
        let tools = listing
            .tools()
            .iter()
            .filter(|tool| tool.plugin().name() == name);
        let pins = tools
            .map(|tool| tool_pin(tool.name()))
            .chain([plugin_pin(name), name.to_owned()]);
        self.shared.store.write(|store| {
            let mut is_carried = false;
            for pin in pins {
                if previous != digest && store.pin(&pin)?.is_some_and(|pin| pin.digest == previous)
                {
                    store.set_pin(&pin, digest, plugin.manifest())?;
                    is_carried = true;
                }
            }
            if !is_carried {
                return Ok(());
            }
            store.carry_grants(name, previous, digest)?;
            self.shared.audit.append(&AuditEntry {
                digest: digest.to_owned(),
                ..self.grant_entry(Event::Carry, name, &[])
            })
        })
    }

    /// Takes back a plugin's stored grants and returns them: all of them, in every workspace,
    /// or those that `capability` covers.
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
        self.shared.store.write(|store| {
            let mut revoked = store.all_grants(Timestamp::now())?;
            revoked.retain(|held| {
                held.plugin == name && covering.as_ref().is_none_or(|c| c.covers(&held.capability))
            });
            if !revoked.is_empty() {
                revoked
                    .iter()
                    .try_for_each(|held| store.remove_grant(held))?;
                let capabilities: Vec<_> =
                    revoked.iter().map(|held| held.capability.clone()).collect();
                self.shared
                    .audit
                    .append(&self.grant_entry(Event::Revoke, &name, &capabilities))?;
            }
            Ok(revoked)
        })
    }

    fn resolve(&self, capability: &Capability) -> Result<Capability, Error> {
        let places = &self.shared.places;
        let anchored = capability.anchored(places).ok_or_else(|| {
            Error::Invalid(format!(
                "`{capability}` is relative, and there is no workspace here. Name one with --workspace"
            ))
        })?;
        Ok(real(anchored, places))
    }

    pub(crate) fn grant_entry(
        &self,
        event: Event,
        plugin: &str,
        capabilities: &[Capability],
    ) -> AuditEntry {
        AuditEntry {
            plugin: plugin.to_owned(),
            workspace: self.workspace().map(|path| path.display().to_string()),
            by: vec![Source::Command.to_string()],
            capabilities: capabilities.iter().map(ToString::to_string).collect(),
            ..AuditEntry::new(event)
        }
    }
}
