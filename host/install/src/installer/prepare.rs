//! Making offers: fetching, verifying and compiling a version, while changing nothing.

use std::sync::Arc;

use toolpen_runtime::Plugin;

use super::local::LocalFiles;
use super::offer::{Handover, Offer, Prepared};
use super::{Installer, Version, exists, previous};
use crate::digest::{check_digest, sha256};
use crate::error::{Error, Operation, PrepareError};
use crate::fetch::{Fetched, fetch};
use crate::keys::PublicKey;
use crate::lockfile::{LockedPlugin, check_name};
use crate::source::Source;

/// Which plugin to add, and what it must prove.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AddRequest {
    /// Where the plugin is.
    pub source: Source,
    /// The name to install it under. The default is [`Source::default_name`].
    pub name: Option<String>,
    /// The key that this version and every update must be signed with. The default is the key that
    /// is pinned for the name already, if any is.
    pub key: Option<PublicKey>,
    /// The SHA-256 that the `.wasm` file must have.
    pub sha256: Option<String>,
}

impl AddRequest {
    /// A request for whatever `source` has, under its default name.
    pub fn new(source: Source) -> Self {
        Self {
            source,
            name: None,
            key: None,
            sha256: None,
        }
    }
}

impl Installer {
    /// Offers the plugin that `request` names. It takes over nothing from a plugin of that name.
    pub async fn prepare_add(&self, request: AddRequest) -> Result<Offer, Error> {
        let name = match &request.name {
            Some(name) => name.clone(),
            None => request.source.default_name(),
        };
        check_name(&name)?;

        let offer = self.offer_addition(&name, request).await;
        offer.map_err(Operation::Add.failed(&name))
    }

    /// Offers what the source of the plugin `name` has now.
    pub async fn prepare_update(&self, name: &str) -> Result<Prepared, Error> {
        let entry = self.entry(name)?;
        let prepare = async {
            let fetched = self.fetch(&entry.source).await?;
            let version = Version::verified(entry.source.clone(), fetched, entry.key.clone())?;
            self.offer_successor(name, version).await
        };
        prepare.await.map_err(Operation::Update.failed(name))
    }

    /// Offers the version that the last update of `name` replaced. This uses no network.
    pub async fn prepare_rollback(&self, name: &str) -> Result<Prepared, Error> {
        self.entry(name)?;
        let prepare = async {
            let version = previous::read(self.host.home(), name)?;
            self.offer_successor(name, version).await
        };
        prepare.await.map_err(Operation::Rollback.failed(name))
    }

    /// Offers exactly the version that a lockfile's entry names. It takes over nothing.
    pub async fn prepare_sync(&self, name: &str, wanted: &LockedPlugin) -> Result<Prepared, Error> {
        check_name(name)?;
        let prepared = self.offer_locked(name, wanted).await;
        prepared.map_err(Operation::Sync.failed(name))
    }

    async fn offer_addition(&self, name: &str, request: AddRequest) -> Result<Offer, PrepareError> {
        let fetched = self.fetch(&request.source).await?;
        if let Some(expected) = &request.sha256 {
            check_digest("the plugin", &fetched.package.wasm, expected)?;
        }

        // Adding a plugin again must not be a way round its pinned key.
        let pinned_key = || self.lockfile.plugins.get(name)?.key.clone();
        let version = Version::verified(request.source, fetched, request.key.or_else(pinned_key))?;
        self.offer(name, version, LocalFiles::read(self, name)?)
            .await
    }

    async fn offer_successor(
        &self,
        name: &str,
        version: Version,
    ) -> Result<Prepared, PrepareError> {
        let local = LocalFiles::read(self, name)?;
        if local.already_match(&version.locked) {
            return Ok(Prepared::UpToDate(local.user_sidecar(&version.locked)));
        }

        let previous = local.to_version();
        let mut offer = self.offer(name, version, local).await?;
        offer.previous = previous;

        // When no installed version loads, there is nothing to compare with or to take over from.
        if let Some(current) = self.loaded_plugin(name).await {
            offer.handover = Some(Handover {
                differences: current.manifest().differences(offer.plugin.manifest()),
                succession: self.host.succession(&current, offer.plugin.clone()).await?,
            });
        }
        Ok(Prepared::Offer(Box::new(offer)))
    }

    async fn offer_locked(
        &self,
        name: &str,
        wanted: &LockedPlugin,
    ) -> Result<Prepared, PrepareError> {
        let local = LocalFiles::read(self, name)?;
        if let Some(entry) = self.lockfile.plugins.get(name) {
            if entry.key.is_some() && entry.key != wanted.key {
                return Err(PrepareError::KeyDropped(name.to_owned()));
            }
            if entry == wanted && local.already_match(wanted) {
                return Ok(Prepared::UpToDate(local.user_sidecar(wanted)));
            }
        }

        let fetched = self.fetch(&wanted.pinned).await?;
        wanted.check(&fetched.package.wasm, fetched.package.sidecar.as_deref())?;
        let version = Version::verified(wanted.source.clone(), fetched, wanted.key.clone())?;

        let offer = self.offer(name, version, local).await?;
        Ok(Prepared::Offer(Box::new(offer)))
    }

    /// Compiles `version` with the sidecar that it will really have.
    async fn offer(
        &self,
        name: &str,
        version: Version,
        local: LocalFiles,
    ) -> Result<Offer, PrepareError> {
        let examine = |sidecar| self.host.examine(name, version.wasm.clone(), sidecar);
        let user_sidecar = local.user_sidecar(&version.locked);
        let plugin = match (examine(local.sidecar_for(&version)?).await, &user_sidecar) {
            (Err(cause), Some(user_sidecar)) => {
                // The user's file is at fault only if the version loads without it.
                examine(version.sidecar.as_deref()).await?;
                let path = user_sidecar.path.clone();
                return Err(PrepareError::SidecarUnsuitable(path, cause));
            }
            (examined, _) => examined?,
        };

        let has_file = exists(&self.plugin_file(name, "wasm"));
        let wasm_is_known = local.wasm_is_as_locked() || local.wasm_matches(&version.locked);
        Ok(Offer {
            plugin,
            user_sidecar,
            replaces_installed: has_file && !local.already_match(&version.locked),
            overwrites_unlocked_wasm: has_file && !wasm_is_known,
            version,
            local_sidecar: local.sidecar,
            handover: None,
            previous: None,
        })
    }

    fn entry(&self, name: &str) -> Result<&LockedPlugin, Error> {
        let entry = self.lockfile.plugins.get(name);
        entry.ok_or_else(|| Error::NotAdded(name.to_owned()))
    }

    async fn fetch(&self, source: &Source) -> Result<Fetched, PrepareError> {
        let limit = self.host.limits().plugin_file.as_u64();
        let fetched = fetch(source, limit, &self.on_progress).await;
        fetched.map_err(|cause| PrepareError::Fetch(Box::new(source.clone()), cause))
    }

    async fn loaded_plugin(&self, name: &str) -> Option<Arc<Plugin>> {
        let listing = self.host.listing().await;
        let mut plugins = listing.plugins().iter();
        plugins.find(|plugin| plugin.name() == name).cloned()
    }
}

impl Version {
    /// Fails if there is a `key` and it did not sign what was fetched.
    fn verified(
        source: Source,
        fetched: Fetched,
        key: Option<PublicKey>,
    ) -> Result<Self, PrepareError> {
        let Fetched { package, pinned } = fetched;
        if let Some(key) = &key {
            key.verify(&package)?;
        }

        let locked = LockedPlugin {
            source,
            pinned,
            sha256: sha256(&package.wasm),
            toml_sha256: package.sidecar.as_deref().map(sha256),
            key,
        };
        Ok(Self {
            locked,
            wasm: package.wasm,
            sidecar: package.sidecar,
        })
    }
}
