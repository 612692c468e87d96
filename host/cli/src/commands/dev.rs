//! `toolpen dev`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::build;
use crate::options::HostOptions;
use crate::project::Project;
use crate::terminal::{note, print};

/// Sources are few, so polling them is cheaper than watching all that a toolchain writes near them.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Dev {
    /// The plugin's project
    #[arg(default_value = ".")]
    path: PathBuf,
}

impl Dev {
    /// Runs until the user interrupts it.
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
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
    }
}

/// Builds and installs the plugin, and returns its digest.
///
/// Grants pass only from `previous`, which this same run installed. Whatever had the name before
/// that may be another plugin, so a person confirms that change as for any changed file.
async fn reinstall(
    project: &Project,
    options: &HostOptions,
    previous: Option<&str>,
) -> Result<String> {
    let host = build::host(options)?;
    let stamped = build::project(&host, project).await?;
    build::install(&host, &project.name, &stamped)?;

    // A host reads the plugins directory when it opens, so only a new host sees the new file.
    let host = build::host(options)?;
    if let Some(previous) = previous {
        host.carry_grants(&project.name, previous).await?;
        host.flush().await;
    }
    Ok(host.plugin(&project.name).await?.digest().to_owned())
}
