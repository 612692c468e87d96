//! `toolpen update`.

use anyhow::Result;
use toolpen_install::{Installer, Offer, Prepared};

use super::Exit;
use crate::consent;
use crate::shutdown::uncancellable;
use crate::terminal::{print, print_lines};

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
    pub async fn run(self, installer: Installer) -> Result<Exit> {
        let done = if self.rollback {
            "Rolled back"
        } else {
            "Updated"
        };

        let mut accepted = Vec::new();
        let mut report = Vec::new();
        let mut exit = Exit::Done;
        for offer in self.prepare(&installer).await? {
            let name = offer.plugin().name();
            consent::show(&offer)?;
            if consent::agrees(self.yes, &format!("Use this version of {name}?")) {
                report.push(format!("{done} {name}."));
                accepted.push(offer);
            } else {
                exit = Exit::NotApproved;
            }
        }

        let by = consent::given_by(self.yes);
        let host = installer.host().clone();
        uncancellable(&host, installer.commit(accepted, by)).await?;
        print_lines(&report)?;
        Ok(exit)
    }

    /// Prepares every offer before the first question, so that a failure wastes no answer.
    async fn prepare(&self, installer: &Installer) -> Result<Vec<Offer>> {
        let names: Vec<_> = match &self.name {
            Some(name) => vec![name],
            None => installer.lockfile().plugins.keys().collect(),
        };

        let mut offers = Vec::new();
        for name in names {
            let prepared = if self.rollback {
                installer.prepare_rollback(name).await?
            } else {
                installer.prepare_update(name).await?
            };
            match prepared {
                Prepared::Offer(offer) => offers.push(*offer),
                Prepared::UpToDate(sidecar) => {
                    print(&format!("{name} is up to date."))?;
                    consent::note_user_sidecar(name, sidecar.as_ref());
                }
            }
        }
        Ok(offers)
    }
}
