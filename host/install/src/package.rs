//! The files that make up one version of a plugin.

/// A plugin as it travels. Nothing has checked that it is a plugin, or who made it.
pub(crate) struct Package {
    pub wasm: Vec<u8>,
    /// The plugin's `NAME.toml`. A plugin from a URL has none.
    pub sidecar: Option<Vec<u8>>,
    /// The text of a `.minisig` file.
    pub signature: Option<String>,
}
