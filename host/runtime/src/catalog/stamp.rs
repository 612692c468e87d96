//! The name of a plugin's stamp. The build script compiles this file too.

/// The custom section that holds a plugin's manifest.
pub(super) const STAMP_SECTION: &str = "toolpen-manifest";
