//! Turning a file into a plugin. Only a file with no stamp and no cached manifest is compiled.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolpen_policy::Manifest;

use super::sections::{self, Sections};
use super::{Broken, Plugin, PluginError, Tool, sidecar};
use crate::config::fingerprint::Fingerprint;
use crate::engine::cache::Cache;
use crate::engine::{Code, Description, Engine, Origin, command_manifest, digest_of, read_file};
use crate::types::plugin::PluginKind;

/// The name, digest, stamp and bytes of each built-in plugin.
const BUILT_IN: &[(&str, &str, &str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/builtin.rs"));

/// The fingerprints of a plugin's file, and of the `.toml` file beside it.
#[derive(Clone, PartialEq)]
pub(super) struct Fingerprints {
    wasm: Fingerprint,
    sidecar: Fingerprint,
}

/// How far the loading of a file has come.
#[derive(Clone)]
pub(super) enum LoadState {
    Ready(Arc<Plugin>),
    /// The file has no stamp, so it must be compiled to learn its manifest.
    Undescribed(Arc<Code>),
    Broken(Arc<PluginError>),
}

/// What is known of a `.wasm` file. The cache keeps this under the file's fingerprint or digest.
#[derive(Deserialize, Serialize)]
struct WasmInfo {
    digest: String,
    kind: PluginKind,
    manifest: Manifest,
    skipped: Vec<String>,
}

pub(super) struct Loader {
    pub cache: Cache,
    pub engine: Arc<Engine>,
}

impl Loader {
    pub fn load_built_in(&self) -> Vec<Result<Arc<Plugin>, Broken>> {
        let load = |&(name, digest, stamp, wasm): &(&str, &str, &str, &'static [u8])| {
            let code = Code::new(name, digest.into(), PluginKind::Sdk, Origin::BuiltIn(wasm));

            parse_manifest(stamp.as_bytes())
                .and_then(|manifest| Plugin::new(code, digest.into(), manifest, Vec::new()))
                .map_err(|error| Broken::new(name, Path::new(name), &error))
        };

        BUILT_IN.iter().map(load).collect()
    }

    /// Loads a file as far as is possible without compiling it.
    pub fn load_file(&self, path: &Path, fingerprints: &Fingerprints) -> LoadState {
        self.try_load_file(path, &fingerprints.wasm)
            .unwrap_or_else(|error| LoadState::Broken(error.into()))
    }

    fn try_load_file(
        &self,
        path: &Path,
        fingerprint: &Fingerprint,
    ) -> Result<LoadState, PluginError> {
        let code = |digest: &str, kind| {
            let origin = Origin::File(path.into());
            Code::new(&plugin_name(path), digest.into(), kind, origin)
        };

        if let Some(info) = self.read_cache(&fingerprint.key()) {
            return assemble(code(&info.digest, info.kind), info).map(LoadState::Ready);
        }

        let was_settled = fingerprint.is_settled();
        let wasm = read_file(path, self.engine.limits().plugin_file)?;
        let digest = digest_of(&wasm);
        let Sections { kind, stamp, .. } = Sections::read(&wasm)?;

        let manifest = match (kind, stamp) {
            (PluginKind::Sdk, Some((stamp, _))) => Some(parse_manifest(stamp)?),
            (PluginKind::Command, _) => {
                Some(parse_manifest(command_manifest().to_string().as_bytes())?)
            }
            _ => None,
        };
        let info = manifest.map(|manifest| WasmInfo {
            digest: digest.clone(),
            kind,
            manifest,
            skipped: Vec::new(),
        });
        let Some(info) = info.or_else(|| self.read_cache(&digest)) else {
            return Ok(LoadState::Undescribed(code(&digest, kind)));
        };

        // The fingerprint may stand for these bytes only if the file cannot have changed under it.
        if was_settled && Fingerprint::of(path) == *fingerprint {
            self.write_cache(&fingerprint.key(), &info);
        }

        assemble(code(&digest, kind), info).map(LoadState::Ready)
    }

    /// Finishes loading a file that was [`LoadState::Undescribed`].
    pub async fn describe(&self, code: Arc<Code>) -> LoadState {
        let plugin = self.compile_for_info(&code).await.and_then(|info| {
            self.write_cache(&code.digest, &info);
            assemble(code, info)
        });

        match plugin {
            Ok(plugin) => LoadState::Ready(plugin),
            Err(error) => LoadState::Broken(error.into()),
        }
    }

    /// Compiles a plugin, to learn its manifest.
    async fn compile_for_info(&self, code: &Arc<Code>) -> Result<WasmInfo, PluginError> {
        let docs = if code.kind == PluginKind::Functions {
            let wasm = code.bytes(self.engine.limits().plugin_file)?;
            Sections::read(&wasm)?.docs()
        } else {
            Value::Null
        };
        let Description { manifest, skipped } = self.engine.describe(code, &docs).await?;

        Ok(WasmInfo {
            digest: code.digest.clone(),
            kind: code.kind,
            manifest: parse_manifest(manifest.as_bytes())?,
            skipped,
        })
    }

    /// Returns `wasm` with its manifest stamped in, and the plugin that it is. A foreign plugin has
    /// no manifest of its own, so it gets no stamp.
    pub async fn stamp(
        &self,
        name: &str,
        mut wasm: Vec<u8>,
    ) -> Result<(Vec<u8>, Arc<Plugin>), PluginError> {
        let Sections { kind, stamp, .. } = Sections::read(&wasm)?;
        if let Some((_, extent)) = stamp {
            wasm.drain(extent);
        }

        let code = Code::new(name, digest_of(&wasm), kind, Origin::Memory(wasm.clone()));
        let plugin = assemble(code.clone(), self.compile_for_info(&code).await?)?;
        check_schemas(&plugin)?;

        if kind == PluginKind::Sdk {
            let manifest =
                serde_json::to_string(plugin.manifest()).map_err(PluginError::EncodeStamp)?;
            wasm = sections::stamped(wasm, &manifest);
            self.engine
                .share_compilation(&code.digest, &digest_of(&wasm));
        }

        Ok((wasm, plugin))
    }

    /// What these bytes would load as, from a file with `sidecar` beside it.
    pub async fn preview(
        &self,
        name: &str,
        wasm: Vec<u8>,
        sidecar: Option<&[u8]>,
    ) -> Result<Arc<Plugin>, PluginError> {
        let Sections { kind, stamp, .. } = Sections::read(&wasm)?;
        let stamped = match (kind, stamp) {
            (PluginKind::Sdk, Some((stamp, _))) => Some(parse_manifest(stamp)?),
            _ => None,
        };

        let code = Code::new(name, digest_of(&wasm), kind, Origin::Memory(wasm));
        let mut info = self.compile_for_info(&code).await?;

        // Calls are held to the stamp, whatever the code says of itself.
        match stamped {
            Some(manifest) => info.manifest = manifest,
            None => self.write_cache(&code.digest, &info),
        }

        assemble_with_sidecar(code, info, sidecar)
    }

    fn read_cache(&self, key: &str) -> Option<WasmInfo> {
        serde_json::from_slice(&self.cache.get(&cache_entry(key))?).ok()
    }

    /// A failure is ignored, since it only means that the file is read again at the next start.
    fn write_cache(&self, key: &str, info: &WasmInfo) {
        if let Ok(json) = serde_json::to_vec(info) {
            let _ = self.cache.put(&cache_entry(key), &json);
        }
    }
}

/// Makes a plugin, with the `.toml` file beside its own if there is one.
fn assemble(code: Arc<Code>, info: WasmInfo) -> Result<Arc<Plugin>, PluginError> {
    let toml = match &code.origin {
        Origin::File(path) => sidecar::read(path)?,
        _ => None,
    };

    assemble_with_sidecar(code, info, toml.as_deref())
}

/// Makes a plugin. Its digest covers `toml` too, so that grants are pinned to both files.
fn assemble_with_sidecar(
    code: Arc<Code>,
    info: WasmInfo,
    toml: Option<&[u8]>,
) -> Result<Arc<Plugin>, PluginError> {
    let WasmInfo {
        mut digest,
        mut manifest,
        skipped,
        ..
    } = info;

    if manifest.tools.is_empty() && code.kind == PluginKind::Functions {
        let first_skipped = skipped.into_iter().next();
        return Err(first_skipped.map_or(PluginError::NoExports, PluginError::NoUsableExport));
    }

    if let Some(toml) = toml {
        digest = digest_of(&[digest.as_bytes(), toml].concat());
        if code.kind != PluginKind::Sdk {
            manifest = sidecar::apply(toml, manifest).map_err(PluginError::Sidecar)?;
        }
    }

    Plugin::new(code, digest, manifest, skipped)
}

/// Builds each tool's checkers, which would otherwise wait for the tool's first call.
fn check_schemas(plugin: &Arc<Plugin>) -> Result<(), PluginError> {
    for (index, manifest) in plugin.manifest().tools.iter().enumerate() {
        let tool = Tool::new(manifest.name.clone(), plugin.clone(), index);
        if let Err(error) = tool.checkers() {
            return Err(PluginError::UncheckableSchema {
                tool: manifest.name.clone(),
                cause: error.clone(),
            });
        }
    }

    Ok(())
}

fn cache_entry(key: &str) -> String {
    format!("{key}-{}.manifest", env!("CARGO_PKG_VERSION"))
}

fn parse_manifest(json: &[u8]) -> Result<Manifest, PluginError> {
    Manifest::parse(json).map_err(PluginError::Manifest)
}

/// The plugins' files in `directory`.
pub(super) fn plugin_files(
    directory: &Path,
) -> impl Iterator<Item = (PathBuf, Fingerprints)> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();

    entries
        .map(|entry| entry.path())
        .filter(|path| is_plugin_file(path))
        .map(|path| {
            let fingerprints = Fingerprints {
                wasm: Fingerprint::of(&path),
                sidecar: Fingerprint::of(&sidecar::path_beside(&path)),
            };
            (path, fingerprints)
        })
}

/// Names that start with a dot are left out, because copies and editors leave such files behind.
fn is_plugin_file(path: &Path) -> bool {
    path.extension() == Some("wasm".as_ref()) && !plugin_name(path).starts_with('.')
}

pub(super) fn plugin_name(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
