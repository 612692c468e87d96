//! `toolpen update`.

use anyhow::{Context, Result};
use toolpen_runtime::{Host, Plugin};

use super::Exit;
use crate::share::consent;
use crate::share::installed::{Installed, Version};
use crate::share::lockfile::Locked;
use crate::terminal::print;
use crate::wording::{extent, spell};

#[derive(clap::Args)]
pub struct Update {
    /// The plugin [default: all that were added]
    name: Option<String>,
    /// Return to the version before the last update, with no network
    #[arg(long, requires = "name")]
    rollback: bool,
    /// Confirm without asking, and so hand the plugin's grants and state to the other version
    #[arg(long, short)]
    yes: bool,
}

impl Update {
    pub async fn run(self, mut installed: Installed) -> Result<Exit> {
        let (verb, done) = if self.rollback {
            ("roll back", "Rolled back")
        } else {
            ("update", "Updated")
        };
        let mut offers = Vec::new();
        for (name, locked) in self.chosen(&installed)? {
            let version = self.offer(&installed, &name, &locked).await;
            let version = version.with_context(|| format!("cannot {verb} `{name}`"))?;
            if installed.matching(&name, &version.locked).is_some() {
                print(&format!("{name} is up to date."))?;
            } else {
                offers.push((installed.examine(&name, &version).await?, version, locked));
            }
        }

        let (mut accepted, mut exit) = (Vec::new(), Exit::Done);
        for (plugin, version, locked) in offers {
            let name = plugin.name();
            let current = installed.plugin(name).await;
            let mut lines = consent::provenance(&plugin, &version.locked);
            lines.extend(match &current {
                Some(current) => succession(&installed.host, current, &plugin).await?,
                None => consent::tools(&plugin),
            });
            consent::show(&lines)?;
            if consent::agrees(self.yes, &format!("Use this version of {name}?")) {
                installed.stage(
                    name,
                    Some(&version),
                    installed.matching(name, &locked).as_ref(),
                )?;
                accepted.push((current, plugin));
            } else {
                exit = Exit::NotApproved;
            }
        }

        let successions: Vec<_> = accepted
            .iter()
            .filter_map(|(current, plugin)| Some((current.as_ref()?.digest(), &**plugin)))
            .collect();
        let by = consent::given_by(self.yes);
        let record = async |host: &Host| {
            // With no version before it that loads, a plugin succeeds nothing.
            for (_, plugin) in accepted.iter().filter(|(current, _)| current.is_none()) {
                host.log_install(plugin, by)?;
            }
            Ok(host.confirm(&successions, by).await?)
        };
        installed.commit(record).await?;
        accepted
            .iter()
            .try_for_each(|(_, plugin)| print(&format!("{done} {}.", plugin.name())))?;
        Ok(exit)
    }

    fn chosen(&self, installed: &Installed) -> Result<Vec<(String, Locked)>> {
        let plugins = &installed.lockfile.plugins;
        let Some(name) = &self.name else {
            return Ok(plugins.clone().into_iter().collect());
        };
        let locked = plugins
            .get(name)
            .with_context(|| format!("`{name}` was not installed by `toolpen add`"))?;
        Ok(vec![(name.clone(), locked.clone())])
    }

    async fn offer(&self, installed: &Installed, name: &str, locked: &Locked) -> Result<Version> {
        if self.rollback {
            return installed.previous(name);
        }
        Version::verified(
            locked.source.clone(),
            installed.fetch(&locked.source).await?,
            locked.key.clone(),
        )
    }
}

/// What changes from `current` to `next`, and what `next` takes over.
async fn succession(host: &Host, current: &Plugin, next: &Plugin) -> Result<Vec<String>> {
    let mut differences = current.manifest().differences(next.manifest());
    if differences.is_empty() {
        differences.push("its code, but none of its tools, descriptions or requests".into());
    }
    let held = host.inheritance(next).await?;
    let mut inherited: Vec<_> = held
        .iter()
        .map(|it| format!("{} ({})", spell(it), extent(it)))
        .collect();
    inherited.extend(
        host.has_state(next.name())?
            .then(|| "its stored state".into()),
    );
    inherited.push("whatever a server's --allow flags give it".into());
    let differences = differences.iter().map(|line| format!("  changed   {line}"));
    Ok(differences
        .chain(inherited.iter().map(|line| format!("  inherits  {line}")))
        .collect())
}
