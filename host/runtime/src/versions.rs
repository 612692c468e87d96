//! What passes, and what does not, when a plugin's file is replaced or removed.

use std::sync::Arc;

use jiff::Timestamp;
use toolpen_policy::{Capability, Manifest, Source};

use crate::audit::{AuditEntry, Event};
use crate::catalog::{Listing, Plugin};
use crate::grants::HeldGrant;
use crate::host::Host;
use crate::terms::{plugin_pin, tool_pin};
use crate::types::error::Error;

/// Stands for the digest of a file that could not be loaded. No plugin has it.
const UNKNOWN: &str = "unknown";

impl Host {
    /// What `wasm` would be if it were installed as `name`, with `sidecar` as the `.toml` file beside it.
    ///
    /// It is compiled into the cache, ready for its first call. Nothing is installed or granted.
    pub async fn examine(
        &self,
        name: &str,
        wasm: Vec<u8>,
        sidecar: Option<&[u8]>,
    ) -> Result<Arc<Plugin>, Error> {
        let unusable = |reason| Error::Invalid(format!("`{name}` cannot be installed: {reason}"));
        if self
            .listing()
            .await
            .plugins()
            .iter()
            .any(|plugin| plugin.is_built_in() && plugin.name() == name)
        {
            return Err(unusable(
                "a built-in plugin has this name. Choose another".into(),
            ));
        }
        self.shared
            .catalog
            .preview(name, wasm, sidecar)
            .await
            .map_err(unusable)
    }

    /// The grants that are held under the name of `plugin` or of one of its tools, in any workspace.
    pub async fn inheritance(&self, plugin: &Plugin) -> Result<Vec<HeldGrant>, Error> {
        let (config, name) = (&self.shared.config, plugin.name());
        let tools = tool_names(&*self.listing().await, name, Some(plugin));
        let sections = config.tools.iter().filter(|(tool, _)| tools.contains(tool));
        let mut grants = self
            .shared
            .store
            .read(|store| store.all_grants(Timestamp::now()))?;
        grants.retain(|held| held.plugin == name);
        for (holder, section) in sections.chain(config.plugins.get_key_value(name)) {
            grants.extend(section.allow.iter().map(|capability| HeldGrant {
                plugin: holder.clone(),
                capability: capability.clone(),
                source: Source::Config,
                workspace: None,
                session: None,
            }));
        }
        Ok(grants)
    }

    /// Whether any state is stored under the name `plugin`.
    pub fn has_state(&self, plugin: &str) -> Result<bool, Error> {
        Ok(self.shared.store.read(|store| store.state_size(plugin))? > 0)
    }

    /// Ties whatever is granted to `name` to the file that has the name now, even grants that were never used.
    ///
    /// Call it before the file is replaced or removed, so that no successor inherits them unconfirmed.
    pub async fn pin(&self, name: &str) -> Result<(), Error> {
        let listing = self.listing().await;
        let (digest, manifest) = match listing
            .plugins()
            .iter()
            .find(|plugin| plugin.name() == name)
        {
            Some(plugin) => (plugin.digest(), plugin.manifest().clone()),
            None if listing.broken().iter().any(|broken| broken.name == name) => (
                UNKNOWN,
                Manifest {
                    format: 1,
                    version: UNKNOWN.into(),
                    description: String::new(),
                    tools: Vec::new(),
                },
            ),
            None => return Ok(()),
        };
        self.shared.store.write(|store| {
            for pin in pins(&listing, name, None) {
                if store.pin(&pin)?.is_none() {
                    store.set_pin(&pin, digest, &manifest)?;
                }
            }
            Ok(())
        })
    }

    /// Records that `by` has installed `plugin`, which takes over nothing.
    pub fn log_install(&self, plugin: &Plugin, by: &str) -> Result<(), Error> {
        self.log_version(Event::Install, plugin, by)
    }

    fn log_version(&self, event: Event, plugin: &Plugin, by: &str) -> Result<(), Error> {
        let entry = self.grant_entry(event, plugin.name(), &[]);
        self.shared.audit.append(&AuditEntry {
            digest: plugin.digest().to_owned(),
            by: vec![by.to_owned()],
            ..entry
        })
    }

    /// Records that `by` has confirmed each plugin as the successor of the digest beside it, all or none.
    ///
    /// It takes over that version's grants and state with no further question. What any other bytes hold stays theirs.
    pub async fn confirm(&self, successions: &[(&str, &Plugin)], by: &str) -> Result<(), Error> {
        let listing = self.listing().await;
        self.shared.store.write(|store| {
            for &(previous, plugin) in successions {
                let (name, digest) = (plugin.name(), plugin.digest());
                for pin in pins(&listing, name, Some(plugin)) {
                    let guards_nothing =
                        pin == name && !store.holds_anything(name, Timestamp::now())?;
                    if guards_nothing || store.pin(&pin)?.is_some_and(|pin| pin.digest == previous)
                    {
                        store.set_pin(&pin, digest, plugin.manifest())?;
                    }
                }
                store.carry_grants(name, previous, digest)?;
                self.log_version(Event::Update, plugin, by)?;
            }
            Ok(())
        })
    }

    /// Drops the stored grants and waiting questions of a removed plugin, and its state unless that is kept.
    /// Returns what it had been granted.
    ///
    /// Its pins stay, since they are what keeps a later namesake from the config's grants and from kept state.
    pub fn forget(&self, plugin: &str, keep_state: bool) -> Result<Vec<Capability>, Error> {
        let now = Timestamp::now();
        self.shared.store.write(|store| {
            let mut revoked = Vec::new();
            for held in store
                .all_grants(now)?
                .into_iter()
                .filter(|held| held.plugin == plugin)
            {
                store.remove_grant(&held)?;
                revoked.push(held.capability);
            }
            for question in store
                .waiting_questions(now)?
                .iter()
                .filter(|question| question.plugin == plugin)
            {
                store.remove_question(&question.id)?;
            }
            if !keep_state {
                store.delete_state(plugin)?;
            }
            self.shared
                .audit
                .append(&self.grant_entry(Event::Remove, plugin, &revoked))?;
            Ok(revoked)
        })
    }
}

/// The names that the tools of the plugin `name` are listed by, and that those of its `successor` would be.
fn tool_names(listing: &Listing, name: &str, successor: Option<&Plugin>) -> Vec<String> {
    let listed = listing
        .tools()
        .iter()
        .filter(|tool| tool.plugin().name() == name)
        .map(|tool| tool.name().to_owned());
    let coming = successor
        .into_iter()
        .flat_map(|it| it.manifest().tools.iter().map(|tool| it.usual_name(tool)));
    listed.chain(coming).collect()
}

fn pins(listing: &Listing, name: &str, successor: Option<&Plugin>) -> Vec<String> {
    let tools = tool_names(listing, name, successor);
    tools
        .iter()
        .map(|tool| tool_pin(tool))
        .chain([plugin_pin(name), name.to_owned()])
        .collect()
}
