//! `toolpen add`.

use anyhow::{Context, Result};

use super::Exit;
use crate::share::consent;
use crate::share::digest::check_digest;
use crate::share::installed::{Installed, Version};
use crate::share::lockfile::check_name;
use crate::share::signature::PublicKey;
use crate::share::source::Source;
use crate::terminal::print;

#[derive(clap::Args)]
pub struct Add {
    /// A .wasm file's path or HTTPS URL, or a reference to it in an OCI registry
    #[arg(value_name = "REF")]
    source: Source,
    /// The name to install it under [default: the last part of REF]
    #[arg(long)]
    name: Option<String>,
    /// The publisher's minisign key, or its .pub file. This version and every update must be signed with it
    #[arg(long)]
    key: Option<PublicKey>,
    /// The SHA-256 that the .wasm file must have
    #[arg(long, value_name = "DIGEST")]
    sha256: Option<String>,
    /// Install without asking
    #[arg(long, short)]
    yes: bool,
}

impl Add {
    pub async fn run(self, mut installed: Installed) -> Result<Exit> {
        let name = self
            .name
            .clone()
            .unwrap_or_else(|| self.source.default_name());
        check_name(&name)?;
        let version = self
            .fetch(&installed, &name)
            .await
            .with_context(|| format!("cannot add `{name}`"))?;
        let plugin = installed.examine(&name, &version).await?;

        let mut lines = consent::provenance(&plugin, &version.locked);
        lines.extend(consent::tools(&plugin));
        if installed.has_file(&name) && installed.matching(&name, &version.locked).is_none() {
            lines.push(format!("It replaces the installed `{name}`, and inherits nothing until you confirm that too."));
        }
        consent::show(&lines)?;
        if !consent::agrees(self.yes, &format!("Install {name}?")) {
            return Ok(Exit::NotApproved);
        }
        installed.stage(&name, Some(&version), None)?;
        installed
            .commit(async |host| Ok(host.log_install(&plugin, consent::given_by(self.yes))?))
            .await?;
        print(&format!("Installed {name}. Installing grants nothing."))?;
        Ok(Exit::Done)
    }

    async fn fetch(&self, installed: &Installed, name: &str) -> Result<Version> {
        let fetched = installed.fetch(&self.source).await?;
        if let Some(expected) = &self.sha256 {
            check_digest("the plugin", &fetched.wasm, expected)?;
        }
        // Adding it again is no way round a pinned key.
        let key = self
            .key
            .clone()
            .or_else(|| installed.lockfile.plugins.get(name)?.key.clone());
        Version::verified(self.source.clone(), fetched, key)
    }
}
