//! What one version of a plugin takes over from another.

use std::path::PathBuf;
use std::sync::Arc;

use crate::call::approval::{Handover, hand_over, inheritable_grants, plugin_pin, tool_pin};
use crate::catalog::{Listing, Plugin};
use crate::host::Host;
use crate::host::grants::BY_COMMAND;
use crate::store::Transaction;
use crate::store::audit::AuditLog;
use crate::types::audit::{AuditEntry, Event};
use crate::types::error::Error;
use crate::types::grant::HeldGrant;

/// What a new version of a plugin would take over, for a person to confirm.
pub struct Succession {
    previous_digest: String,
    plugin: Arc<Plugin>,
    pins: Vec<String>,
    grants: Vec<HeldGrant>,
    /// The ids of the stored ones among `grants`.
    grant_ids: Vec<String>,
    has_state: bool,
}

impl Host {
    /// What `next` would take over from `current`. Exactly that is handed over when the result is
    /// [installed](Self::install).
    pub async fn succession(
        &self,
        current: &Plugin,
        next: Arc<Plugin>,
    ) -> Result<Succession, Error> {
        self.succession_from(current.digest(), next).await
    }

    /// Hands what the build with the digest `previous` was granted, in the store, the config or a
    /// server's flags, to the plugin's present bytes, and asks nobody. What any other bytes were
    /// granted stays theirs.
    ///
    /// The caller guarantees that it built both from one project.
    pub async fn carry_grants(&self, plugin: &str, previous: &str) -> Result<(), Error> {
        let plugin = self.plugin(plugin).await?;
        if plugin.digest() == previous {
            return Ok(());
        }

        let succession = self.succession_from(previous, plugin).await?;
        let workspace = self.workspace().map(PathBuf::from);
        let write = self.store.write(move |transaction, audit| {
            if !succession.confirm(transaction, audit, BY_COMMAND)? {
                return Ok(());
            }

            let plugin = &succession.plugin;
            let entry = AuditEntry::about_plugin(
                Event::Carry,
                plugin.name(),
                workspace.as_deref(),
                BY_COMMAND,
                &[],
            );
            audit.append(&AuditEntry {
                digest: plugin.digest().to_owned(),
                ..entry
            })
        });
        write.await
    }

    async fn succession_from(
        &self,
        previous_digest: &str,
        plugin: Arc<Plugin>,
    ) -> Result<Succession, Error> {
        let name = plugin.name();
        let listing = self.listing().await;

        let (version, from) = (plugin.version().clone(), previous_digest.to_owned());
        let stored = self.store.read(move |transaction| {
            inheritable_grants(transaction, &version.name, &from, &version.digest)
        });
        let (grant_ids, mut grants): (Vec<_>, Vec<_>) = stored
            .await?
            .into_iter()
            .map(|stored| (stored.id, stored.grant))
            .unzip();

        let settings = self.settings().await;
        let config = settings.config();
        let tools = tool_names(&listing, name, Some(&plugin));
        let tool_sections = config.tools.iter().filter(|(tool, _)| tools.contains(tool));
        for (holder, section) in tool_sections.chain(config.plugins.get_key_value(name)) {
            grants.extend(
                section
                    .allow
                    .iter()
                    .map(|capability| HeldGrant::from_config(holder, capability)),
            );
        }

        Ok(Succession {
            previous_digest: previous_digest.to_owned(),
            pins: pins_of(&listing, name, Some(&plugin)),
            has_state: self.has_state(name).await?,
            grants,
            grant_ids,
            plugin,
        })
    }
}

impl Succession {
    /// The new version.
    pub fn plugin(&self) -> &Arc<Plugin> {
        &self.plugin
    }

    /// The grants that the new version would hold, in any workspace, from the store and the config.
    pub fn grants(&self) -> &[HeldGrant] {
        &self.grants
    }

    /// Whether there is stored state for the new version to take over.
    pub fn has_state(&self) -> bool {
        self.has_state
    }

    /// Hands it all over, and says whether anything was pinned to the earlier version.
    pub(super) fn confirm(
        &self,
        transaction: &dyn Transaction,
        audit: &AuditLog,
        by: &str,
    ) -> Result<bool, Error> {
        let handover = Handover {
            plugin: self.plugin.name(),
            from: &self.previous_digest,
            to: self.plugin.digest(),
            manifest: self.plugin.manifest(),
            pins: &self.pins,
            shown_grants: &self.grant_ids,
            by,
        };

        hand_over(transaction, audit, &handover)
    }
}

/// Every pin that can guard something for the plugin `name`, or for its `successor`.
pub(super) fn pins_of(listing: &Listing, name: &str, successor: Option<&Plugin>) -> Vec<String> {
    let tools = tool_names(listing, name, successor);
    tools
        .iter()
        .map(|tool| tool_pin(tool))
        .chain([plugin_pin(name), name.to_owned()])
        .collect()
}

/// The names that the tools of the plugin `name` are listed by, and that those of its `successor`
/// would be.
fn tool_names(listing: &Listing, name: &str, successor: Option<&Plugin>) -> Vec<String> {
    let listed = listing
        .tools()
        .iter()
        .filter(|tool| tool.plugin().name() == name);
    let mut names: Vec<_> = listed.map(|tool| tool.name().to_owned()).collect();

    if let Some(successor) = successor {
        names.extend(
            successor
                .manifest()
                .tools
                .iter()
                .map(|tool| successor.usual_name(tool)),
        );
    }
    names
}
