//! `toolpen build`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toolpen_runtime::{Host, Subject};

use crate::disk;
use crate::options::HostOptions;
use crate::project::Project;
use crate::project::advice::weaknesses;
use crate::terminal::{note, print};

#[derive(clap::Args)]
pub struct Build {
    /// The plugin's project, or a built .wasm file to stamp in place
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Also put it in the plugins directory
    #[arg(long)]
    install: bool,
}

impl Build {
    pub async fn run(self, options: HostOptions) -> Result<()> {
        let host = host(&options)?;
        let (name, stamped) = if self.path.is_file() {
            let stem = self.path.file_stem().unwrap_or_default();
            let name = stem.to_string_lossy().into_owned();
            let stamped = stamp(&host, &name, &self.path, &self.path).await?;
            (name, stamped)
        } else {
            let opened = Project::open(&self.path)?;
            let stamped = project(&host, &opened).await?;
            (opened.name, stamped)
        };

        if self.install {
            install(&host, &name, &stamped)?;
        }
        Ok(())
    }
}

/// Opens a host that only stamps and installs, and so need not watch for changes.
pub fn host(options: &HostOptions) -> Result<Host> {
    let builder = options.clone().builder(&Subject::BuiltIn)?;
    Ok(builder.single_call().open()?)
}

/// Builds a project, leaves the plugin in its folder, and returns the plugin's bytes.
pub async fn project(host: &Host, project: &Project) -> Result<Vec<u8>> {
    stamp(host, &project.name, &project.build()?, &project.output()).await
}

pub fn install(host: &Host, name: &str, stamped: &[u8]) -> Result<()> {
    let installed = host.home().plugins.join(format!("{name}.wasm"));
    replace(&installed, stamped)?;
    Ok(print(&format!("Installed {}", installed.display()))?)
}

/// Writes the plugin in `built` to `output` with its manifest stamped in, and returns those bytes.
async fn stamp(host: &Host, name: &str, built: &Path, output: &Path) -> Result<Vec<u8>> {
    let wasm = std::fs::read(built).with_context(|| format!("cannot read {}", built.display()))?;
    let (stamped, plugin) = host.stamp(name, wasm).await?;
    for weakness in plugin.manifest().tools.iter().flat_map(weaknesses) {
        note(&weakness);
    }

    replace(output, &stamped)?;
    let kilobytes = stamped.len().div_ceil(1000);
    print(&format!("Built {} ({kilobytes} KB)", output.display()))?;
    Ok(stamped)
}

fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    disk::replace(path, bytes, disk::PUBLIC)
        .with_context(|| format!("cannot write {}", path.display()))
}
