//! Toolsets: the part of the catalog that one caller can see and call.

use globset::{Glob, GlobSet};
use serde::Deserialize;

/// The patterns of one entry under `[toolsets]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(crate) struct Toolset(GlobSet);

impl Toolset {
    pub fn has(&self, tool: &str) -> bool {
        self.0.is_match(tool)
    }
}

impl TryFrom<Vec<String>> for Toolset {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, globset::Error> {
        let globs = patterns
            .iter()
            .map(|pattern| Glob::new(pattern))
            .collect::<Result<Vec<_>, _>>()?;
        GlobSet::new(globs).map(Self)
    }
}
