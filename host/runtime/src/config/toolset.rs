//! Toolsets: the part of the catalog that one caller can see and call.

use globset::{Glob, GlobSet};
use serde::Deserialize;

/// One entry under `[toolsets]`.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(crate) struct Toolset {
    patterns: Vec<String>,
    matcher: GlobSet,
}

impl Toolset {
    pub fn has(&self, tool: &str) -> bool {
        self.matcher.is_match(tool)
    }
}

impl PartialEq for Toolset {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

impl TryFrom<Vec<String>> for Toolset {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, globset::Error> {
        let globs = patterns
            .iter()
            .map(|pattern| Glob::new(pattern))
            .collect::<Result<Vec<_>, _>>()?;

        Ok(Self {
            matcher: GlobSet::new(globs)?,
            patterns,
        })
    }
}
