//! `NAME.toml` beside a foreign plugin: the descriptions and requests that it cannot give itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use serde::Deserialize;
use toolpen_policy::{CapabilityRequest, Manifest};

use super::error::{PluginError, SidecarError};
use crate::engine::read_file;

const MAX_SIZE: ByteSize = ByteSize::mib(1);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sidecar {
    description: Option<String>,
    /// The capabilities that every tool requests.
    #[serde(default)]
    capabilities: Vec<CapabilityRequest>,
    #[serde(default)]
    tools: BTreeMap<String, ToolEntry>,
}

/// A `[tools.NAME]` table.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolEntry {
    description: Option<String>,
    #[serde(default)]
    capabilities: Vec<CapabilityRequest>,
}

pub(super) fn path_beside(plugin: &Path) -> PathBuf {
    plugin.with_extension("toml")
}

/// The contents of the sidecar of the file `plugin`, if it has one.
pub(super) fn read(plugin: &Path) -> Result<Option<Vec<u8>>, PluginError> {
    let path = path_beside(plugin);
    if !path.exists() {
        return Ok(None);
    }

    read_file(&path, MAX_SIZE)
        .map(Some)
        .map_err(|cause| PluginError::UnreadableSidecar { path, cause })
}

/// Puts the sidecar's descriptions and requests into `manifest`.
pub(super) fn apply(toml: &[u8], mut manifest: Manifest) -> Result<Manifest, SidecarError> {
    let mut sidecar: Sidecar = toml::from_slice(toml)?;
    let has_one_tool = manifest.tools.len() == 1;

    for tool in &mut manifest.tools {
        let entry = sidecar.tools.remove(&tool.name).unwrap_or_default();

        // The plugin's description also serves for its tool, if it has only one.
        let fallback = sidecar.description.as_ref().filter(|_| has_one_tool);
        if let Some(description) = entry.description.or_else(|| fallback.cloned()) {
            tool.description = description;
        }

        tool.capabilities = sidecar.capabilities.clone();
        tool.capabilities.extend(entry.capabilities);
    }

    if let Some(name) = sidecar.tools.into_keys().next() {
        let known = manifest.tools.into_iter().map(|tool| tool.name).collect();
        return Err(SidecarError::UnknownTool { name, known });
    }
    manifest.description = sidecar.description.unwrap_or_default();

    // The result is parsed again, so that it gets the checks that every manifest gets.
    Ok(Manifest::parse(&serde_json::to_vec(&manifest)?)?)
}
