//! `toolpen remove`.

use anyhow::{Result, ensure};

use super::Exit;
use crate::share::consent;
use crate::share::installed::Installed;
use crate::share::lockfile::check_name;
use crate::terminal::{note, print};

#[derive(clap::Args)]
pub struct Remove {
    /// The plugin
    name: String,
    /// Keep its stored state, for when it is added again
    #[arg(long, conflicts_with = "delete_state")]
    keep_state: bool,
    /// Delete its stored state
    #[arg(long)]
    delete_state: bool,
}

impl Remove {
    pub async fn run(self, mut installed: Installed) -> Result<Exit> {
        let name = &self.name;
        check_name(name)?;
        let has_state = installed.host.has_state(name)?;
        ensure!(
            installed.has_file(name) || installed.lockfile.plugins.contains_key(name) || has_state,
            "there is no plugin `{name}` in {}",
            installed.host.home().plugins.display()
        );
        let keep_state = if has_state && !self.keep_state && !self.delete_state {
            consent::ask(&format!("Keep the state that {name} has stored?"))
        } else {
            Some(self.keep_state)
        };
        let Some(keep_state) = keep_state else {
            note(&format!(
                "Nothing was changed: `{name}` has stored state. Choose --keep-state or --delete-state."
            ));
            return Ok(Exit::NotApproved);
        };

        let host = installed.host.clone();
        installed.stage(name, None, None)?;
        let revoked = installed
            .commit(async |host| Ok(host.forget(name, keep_state)?))
            .await?;
        revoked
            .iter()
            .try_for_each(|capability| print(&format!("Revoked {capability}.")))?;
        if has_state {
            print(if keep_state {
                "Kept its state."
            } else {
                "Deleted its state."
            })?;
        }
        print(&format!("Removed {name}."))?;
        if host.grants()?.iter().any(|held| held.plugin == *name) {
            note(&format!(
                "The config still grants to `{name}`. Another plugin of that name must be confirmed first."
            ));
        }
        Ok(Exit::Done)
    }
}
