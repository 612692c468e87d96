//! `toolpen dev`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::build;
use crate::options::HostOptions;
use crate::project::Project;
use crate::terminal::{note, print};

/// Sources are few, so looking at them is cheaper than hearing of all that a toolchain writes beside them.
const POLL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Dev {
    /// The plugin's project
    #[arg(default_value = ".")]
    path: PathBuf,
}

impl Dev {
    /// Runs until it is interrupted.
    pub async fn run(self, options: HostOptions) -> Result<()> {
        let project = Project::open(&self.path)?;
        let mut installed = None;
        loop {
            let sources = project.sources();
            match reinstall(&project, &options, installed.as_deref()).await {
                Ok(digest) => installed = Some(digest),
                Err(error) => note(&format!("Not installed: {error:#}")),
            }
            print("Waiting for changes. Ctrl-C stops")?;
            while project.sources() == sources {
                tokio::time::sleep(POLL).await;
            }
        }
    }
}

/// Gives the digest of what it installed. Grants pass only from `previous`, which this same run installed:
/// whatever had the name before that may be another plugin, so a person confirms as for any changed file.
async fn reinstall(
    project: &Project,
    options: &HostOptions,
    previous: Option<&str>,
) -> Result<String> {
    let host = build::host(options)?;
    build::install(&host, &project.name, &build::project(&host, project).await?)?;
    // A host reads the plugins directory when it opens.
    let host = build::host(options)?;
    if let Some(previous) = previous {
        host.carry_grants(&project.name, previous).await?;
    }
    Ok(host.plugin(&project.name).await?.digest().to_owned())
}
