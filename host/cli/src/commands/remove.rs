//! `toolpen remove`.

use anyhow::Result;
use toolpen_install::Installer;

use super::Exit;
use crate::consent;
use crate::shutdown::uncancellable;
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
    pub async fn run(self, installer: Installer) -> Result<Exit> {
        let name = &self.name;
        let host = installer.host().clone();
        let removal = installer.prepare_removal(name).await?;
        let has_state = removal.has_state();
        let kept_sidecar = removal.kept_sidecar().map(ToOwned::to_owned);

        let Some(keep_state) = self.keeps_state(has_state) else {
            note(&format!(
                "Nothing was changed: `{name}` has stored state. \
                 Choose --keep-state or --delete-state."
            ));
            return Ok(Exit::NotApproved);
        };
        let remove = installer.remove(removal, keep_state, "toolpen remove");
        let revoked = uncancellable(&host, remove).await?;

        for capability in revoked {
            print(&format!("Revoked {capability}."))?;
        }
        if has_state {
            let verb = if keep_state { "Kept" } else { "Deleted" };
            print(&format!("{verb} its state."))?;
        }
        if let Some(path) = kept_sidecar {
            print(&format!(
                "Kept your own {}. A plugin that is added as `{name}` will load with it.",
                path.display()
            ))?;
        }
        print(&format!("Removed {name}."))?;

        let grants = host.grants().await?;
        if grants.iter().any(|grant| grant.plugin == *name) {
            note(&format!(
                "The config still grants to `{name}`. \
                 Another plugin of that name must be confirmed first."
            ));
        }
        Ok(Exit::Done)
    }

    /// Takes the choice from the flags, or else asks. Gives `None` if nobody answers.
    fn keeps_state(&self, has_state: bool) -> Option<bool> {
        if has_state && !self.keep_state && !self.delete_state {
            consent::ask(&format!("Keep the state that {} has stored?", self.name))
        } else {
            Some(self.keep_state)
        }
    }
}
