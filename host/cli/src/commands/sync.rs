//! `toolpen sync`.

use std::path::PathBuf;

use anyhow::Result;
use toolpen_install::{Installer, Lockfile, Prepared};

use crate::consent::note_user_sidecar;
use crate::shutdown::uncancellable;
use crate::terminal::{note, print_lines};

#[derive(clap::Args)]
pub struct Sync {
    /// The lockfile to follow [default: toolpen.lock beside your config]
    file: Option<PathBuf>,
}

impl Sync {
    pub async fn run(self, installer: Installer) -> Result<()> {
        let host = installer.host().clone();
        let own_lockfile = host.home().lockfile();
        let wanted = Lockfile::read(&self.file.unwrap_or(own_lockfile))?;

        let mut offers = Vec::new();
        let mut report = Vec::new();
        let mut overwritten = Vec::new();
        for (name, locked) in &wanted.plugins {
            match installer.prepare_sync(name, locked).await? {
                Prepared::UpToDate(sidecar) => {
                    note_user_sidecar(name, sidecar.as_ref());
                    report.push(format!("{name} is as locked."));
                }
                Prepared::Offer(offer) => {
                    note_user_sidecar(name, offer.user_sidecar());
                    report.push(format!("Installed {name}."));
                    if offer.overwrites_unlocked_wasm() {
                        overwritten.push(name);
                    }
                    offers.push(*offer);
                }
            }
        }

        uncancellable(&host, installer.commit(offers, "toolpen sync")).await?;
        for name in overwritten {
            note(&format!(
                "Replaced {name}.wasm, which was not the locked file."
            ));
        }
        Ok(print_lines(&report)?)
    }
}
