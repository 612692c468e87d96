//! `toolpen grants`, `grant` and `revoke`.

use anyhow::{Result, ensure};
use toolpen_runtime::Host;
use toolpen_runtime::policy::Capability;

use crate::terminal::{note, print, print_json, print_table};
use crate::wording::{extent, spell, spell_with_extent};

#[derive(clap::Args)]
pub struct Grants {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Grant {
    /// A plugin, or one of its tools
    plugin: String,
    /// Such as read:docs or net:api.github.com
    #[arg(value_name = "CAP")]
    capability: Capability,
}

#[derive(clap::Args)]
pub struct Revoke {
    /// A plugin, or one of its tools
    plugin: String,
    /// Take back only what this covers [default: everything]
    #[arg(value_name = "CAP")]
    capability: Option<Capability>,
}

impl Grants {
    pub async fn run(self, host: &Host) -> Result<()> {
        let grants = host.grants().await?;
        if self.json {
            print_json(&grants)?;
        } else if grants.is_empty() {
            note("Nothing has been granted.");
        } else {
            let rows = grants
                .iter()
                .map(|grant| [grant.plugin.clone(), spell(grant), extent(grant)]);
            print_table(["PLUGIN", "CAPABILITY", "HOLDS"], rows)?;
        }
        Ok(())
    }
}

impl Grant {
    pub async fn run(self, host: &Host) -> Result<()> {
        host.grant(&self.plugin, &self.capability).await?;

        let Self { plugin, capability } = self;
        let place = match host.workspace() {
            Some(workspace) => format!("in {}", workspace.display()),
            None => "where there is no workspace".into(),
        };
        Ok(print(&format!(
            "Granted {capability} to {plugin} {place}."
        ))?)
    }
}

impl Revoke {
    pub async fn run(self, host: &Host) -> Result<()> {
        let revoked = host.revoke(&self.plugin, self.capability.as_ref()).await?;
        for grant in &revoked {
            print(&format!("Revoked {}.", spell_with_extent(grant)))?;
        }

        for grant in host.grants().await? {
            if grant.plugin == self.plugin {
                note(&format!("It still holds {}.", spell_with_extent(&grant)));
            }
        }

        ensure!(
            !revoked.is_empty(),
            "`{}` has no such stored grant. `toolpen grants` lists them",
            self.plugin
        );
        Ok(())
    }
}
