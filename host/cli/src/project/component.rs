//! Making a component, for toolchains that stop at a core module.

use anyhow::{Context, Result};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

/// Wraps a WASI preview 1 reactor that exports `toolpen:plugin/tools@1.0.0` and `cabi_realloc`.
///
/// The module may import any of `plugin.wit`'s imports, and the functions of `wasi:http` and `wasi:io`
/// that `http.wit` declares, at version 0.2.0. The component imports only what the module uses.
pub fn componentize(core_module: &[u8]) -> Result<Vec<u8>> {
    let mut resolve = Resolve::default();
    resolve.push_str("plugin.wit", include_str!("../../wit/plugin.wit"))?;
    let package = resolve.push_str("http.wit", include_str!("http.wit"))?;
    let world = resolve.select_world(&[package], None)?;

    let mut module = core_module.to_vec();
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
    ComponentEncoder::default()
        .module(&module)
        .and_then(|it| {
            it.adapter(
                WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME,
                WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
            )
        })
        .and_then(|it| it.validate(true).encode())
        .context("cannot make a component of the compiled module. Does it use the SDK?")
}
