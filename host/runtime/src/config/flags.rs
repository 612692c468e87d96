//! Settings from the command line or the builder, which outrank the config.

use std::time::Duration;

use toolpen_policy::{ApprovalMode, Capability};

/// Whom an `--allow` or `--deny` flag is for.
#[derive(Clone, Debug)]
pub enum Subject {
    /// Every tool.
    All,
    /// Toolpen's built-in tools. Native tools are not among them.
    BuiltIn,
    /// The plugin, or the tool, of this name.
    Named(String),
}

#[derive(Debug, Default)]
pub(crate) struct Flags {
    pub allow: Vec<(Subject, Capability)>,
    pub deny: Vec<(Subject, Capability)>,
    pub approval: Option<ApprovalMode>,
    pub timeout: Option<Duration>,
    /// The toolset that every session is kept to.
    pub toolset: Option<String>,
    /// Whether the flags were typed for one call, so that no later version of a plugin can
    /// inherit them.
    pub single_call: bool,
}

impl Subject {
    pub(crate) fn name(&self) -> Option<&str> {
        match self {
            Self::Named(name) => Some(name),
            Self::All | Self::BuiltIn => None,
        }
    }
}
