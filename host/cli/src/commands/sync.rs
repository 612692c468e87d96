//! `toolpen sync`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use toolpen_runtime::Plugin;

use crate::share::installed::{Installed, Version};
use crate::share::lockfile::{Locked, Lockfile};
use crate::terminal::print;

#[derive(clap::Args)]
pub struct Sync {
    /// The lockfile to follow [default: toolpen.lock beside your config]
    file: Option<PathBuf>,
}

impl Sync {
    pub async fn run(self, mut installed: Installed) -> Result<()> {
        let wanted = Lockfile::read(
            &self
                .file
                .unwrap_or_else(|| installed.host.home().lockfile()),
        )?;
        let (mut report, mut staged) = (Vec::new(), Vec::new());
        for (name, locked) in wanted.plugins {
            let plugin = stage(&mut installed, &name, locked)
                .await
                .with_context(|| format!("cannot sync `{name}`"))?;
            report.push(if plugin.is_some() {
                format!("Installed {name}.")
            } else {
                format!("{name} is as locked.")
            });
            staged.extend(plugin);
        }
        installed
            .commit(async |host| {
                Ok(staged
                    .iter()
                    .try_for_each(|plugin| host.log_install(plugin, "toolpen sync"))?)
            })
            .await?;
        Ok(report.iter().try_for_each(|line| print(line))?)
    }
}

/// Fetches, verifies and compiles one plugin, unless it is installed already.
async fn stage(
    installed: &mut Installed,
    name: &str,
    locked: Locked,
) -> Result<Option<Arc<Plugin>>> {
    if let Some(known) = installed.lockfile.plugins.get(name) {
        ensure!(
            known.key.is_none() || known.key == locked.key,
            "the lockfile does not have the key that is pinned here. To drop that key, `toolpen remove {name}` first"
        );
        if *known == locked && installed.matching(name, &locked).is_some() {
            return Ok(None);
        }
    }
    let fetched = installed.fetch(&locked.pinned).await?;
    locked.check(&fetched.wasm, fetched.sidecar.as_deref())?;
    let version = Version::verified(locked.source, fetched, locked.key)?;
    let plugin = installed.examine(name, &version).await?;
    installed.stage(name, Some(&version), None)?;
    Ok(Some(plugin))
}
