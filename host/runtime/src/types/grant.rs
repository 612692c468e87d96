//! Grants that outlive a call.

use std::path::PathBuf;

use serde::Serialize;
use toolpen_policy::{Capability, Source};

/// A capability that a plugin holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HeldGrant {
    /// The plugin, or for a `[tools.NAME]` table the tool.
    pub plugin: String,
    /// What the plugin may do.
    pub capability: Capability,
    /// Where the grant came from.
    pub source: Source,
    /// The workspace that a stored grant holds in.
    pub workspace: Option<PathBuf>,
    /// The session that the grant ends with, if it does.
    pub session: Option<String>,
}

impl HeldGrant {
    /// An entry of `allow` in the config's table for `name`.
    pub(crate) fn from_config(name: &str, capability: &Capability) -> Self {
        Self {
            plugin: name.to_owned(),
            capability: capability.clone(),
            source: Source::Config,
            workspace: None,
            session: None,
        }
    }
}
