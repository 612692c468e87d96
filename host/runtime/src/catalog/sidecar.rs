//! `NAME.toml` beside a foreign plugin: the descriptions and requests that it cannot give itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use serde::Deserialize;
use toolpen_policy::{CapabilityRequest, Manifest};

const SIZE: ByteSize = ByteSize::mib(1);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sidecar {
    description: Option<String>,
    /// Requested by every tool.
    #[serde(default)]
    capabilities: Vec<CapabilityRequest>,
    #[serde(default)]
    tools: BTreeMap<String, ToolEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolEntry {
    description: Option<String>,
    #[serde(default)]
    capabilities: Vec<CapabilityRequest>,
}

pub(super) fn path_beside(plugin: &Path) -> PathBuf {
    plugin.with_extension("toml")
}

pub(super) fn read(plugin: &Path) -> Result<Option<Vec<u8>>, String> {
    let path = Some(path_beside(plugin)).filter(|path| path.exists());
    path.map(|path| {
        crate::engine::read_file(&path, SIZE).map_err(|why| format!("{}: {why}", path.display()))
    })
    .transpose()
}

pub(super) fn apply(toml: &[u8], mut manifest: Manifest) -> Result<Manifest, String> {
    let wrong = |why: String| format!("the .toml file beside it is wrong: {why}");
    let mut sidecar: Sidecar = toml::from_slice(toml).map_err(|error| wrong(error.to_string()))?;
    let only_description = sidecar
        .description
        .clone()
        .filter(|_| manifest.tools.len() == 1);
    for tool in &mut manifest.tools {
        let (description, capabilities) = sidecar
            .tools
            .remove(&tool.name)
            .map(|it| (it.description, it.capabilities))
            .unzip();
        if let Some(description) = description.flatten().or_else(|| only_description.clone()) {
            tool.description = description;
        }
        tool.capabilities = sidecar
            .capabilities
            .iter()
            .cloned()
            .chain(capabilities.into_iter().flatten())
            .collect();
    }
    if let Some(unknown) = sidecar.tools.keys().next() {
        let names: Vec<_> = manifest
            .tools
            .iter()
            .map(|tool| tool.name.as_str())
            .collect();
        return Err(wrong(format!(
            "there is no tool `{unknown}`, only {}",
            names.join(", ")
        )));
    }
    manifest.description = sidecar.description.unwrap_or_default();
    // Parsed again, for the checks that every manifest gets.
    let json = serde_json::to_vec(&manifest).map_err(|error| wrong(error.to_string()))?;
    Manifest::parse(&json).map_err(|error| wrong(error.to_string()))
}
