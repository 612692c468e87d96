//! What every layer needs to know about a plugin.

use serde::{Deserialize, Serialize};
use toolpen_policy::Manifest;

/// How a plugin offers its tools.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PluginKind {
    /// The plugin exports `toolpen:plugin/tools`, and has a manifest of its own.
    Sdk,
    /// The plugin is a component with plain typed exports, each of which is a tool.
    #[default]
    Functions,
    /// The plugin is a WASI command, which is one tool.
    Command,
    /// The plugin is a function given to [`HostBuilder::tool`](crate::HostBuilder::tool), and runs
    /// outside the sandbox.
    Native,
}

impl PluginKind {
    /// Whether the plugin is WebAssembly that was not written for Toolpen.
    pub(crate) fn is_foreign(self) -> bool {
        matches!(self, Self::Functions | Self::Command)
    }
}

/// One version of a plugin. Grants and state belong to a version, and not to a name.
pub(crate) struct PluginVersion {
    pub name: String,
    /// The SHA-256 of the plugin's file and of any `.toml` file beside it, in hex.
    pub digest: String,
    pub manifest: Manifest,
    pub kind: PluginKind,
    pub is_built_in: bool,
}
