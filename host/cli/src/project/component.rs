//! Making a component, for toolchains that stop at a core module.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

use super::{Project, write_if_changed};

impl Project {
    /// Makes a component of the core module at `module`, and returns the component's path.
    pub(super) fn componentize(&self, module: &Path) -> Result<PathBuf> {
        let bytes =
            fs::read(module).with_context(|| format!("cannot read {}", module.display()))?;

        let component = self.work_path("component.wasm");
        write_if_changed(&component, &wrap(bytes)?)?;
        Ok(component)
    }
}

/// Wraps a WASI preview 1 reactor that exports `toolpen:plugin/tools@1.0.0` and `cabi_realloc`.
///
/// The module may import any of `plugin.wit`'s imports, and the functions of `wasi:http` and
/// `wasi:io` 0.2.0 that `http.wit` declares. The component imports only what the module uses.
fn wrap(mut module: Vec<u8>) -> Result<Vec<u8>> {
    let mut resolve = Resolve::default();
    resolve.push_str("plugin.wit", include_str!("../../wit/plugin.wit"))?;
    let package = resolve.push_str("http.wit", include_str!("http.wit"))?;
    let world = resolve.select_world(&[package], None)?;
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;

    let encode = || {
        ComponentEncoder::default()
            .module(&module)?
            .adapter(
                WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME,
                WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
            )?
            .validate(true)
            .encode()
    };
    encode().context("cannot make a component of the compiled module. Does it use the SDK?")
}
