//! `toolpen add`.

use anyhow::Result;
use toolpen_install::{AddRequest, Installer, PublicKey, Source};

use super::Exit;
use crate::consent;
use crate::shutdown::uncancellable;
use crate::terminal::print;

#[derive(clap::Args)]
pub struct Add {
    /// A .wasm file's path or HTTPS URL, or a reference to it in an OCI registry
    #[arg(value_name = "REF")]
    source: Source,
    /// The name to install it under [default: the last part of REF]
    #[arg(long)]
    name: Option<String>,
    /// The publisher's minisign key, or its .pub file. This version and every update must be
    /// signed with it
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
    pub async fn run(self, installer: Installer) -> Result<Exit> {
        let mut request = AddRequest::new(self.source);
        request.name = self.name;
        request.key = self.key;
        request.sha256 = self.sha256;
        let offer = installer.prepare_add(request).await?;
        let name = offer.plugin().name().to_owned();

        consent::show(&offer)?;
        if offer.replaces_installed() {
            print(&format!(
                "It replaces the installed `{name}`, \
                 and inherits nothing until you confirm that too."
            ))?;
        }
        if !consent::agrees(self.yes, &format!("Install {name}?")) {
            return Ok(Exit::NotApproved);
        }

        let by = consent::given_by(self.yes);
        let host = installer.host().clone();
        uncancellable(&host, installer.commit(vec![offer], by)).await?;
        print(&format!("Installed {name}. Installing grants nothing."))?;
        Ok(Exit::Done)
    }
}
