//! From a file to a plugin, compiling only what is unstamped and was never seen.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolpen_policy::Manifest;

use super::sections::{self, Sections};
use super::{Broken, Plugin, sidecar};
use crate::config::fingerprint::Fingerprint;
use crate::engine::cache::Cache;
use crate::engine::{Code, Description, Engine, Origin, command_manifest, digest_of, read_file};
use crate::types::plugin::PluginKind;

/// The name, digest, stamp and bytes of each built-in plugin.
const BUILT_IN: &[(&str, &str, &str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/builtin.rs"));

/// The fingerprints of a plugin's file, and of the `.toml` file beside it.
pub(super) type Prints = [Fingerprint; 2];

#[derive(Clone)]
pub(super) enum State {
    Ready(Arc<Plugin>),
    /// It has no stamp, and must be compiled and asked.
    Undescribed(Arc<Code>),
    Broken(String),
}

/// What a `.wasm` file turned out to be. In the cache, it is found by the file's fingerprint or by its digest.
#[derive(Deserialize, Serialize)]
struct Seen {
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
    pub fn built_in(&self) -> Vec<Result<Arc<Plugin>, Broken>> {
        let load = |&(name, digest, stamp, wasm): &(&str, &str, &str, &'static [u8])| {
            let code = Code::new(
                name,
                digest.to_owned(),
                PluginKind::Sdk,
                Origin::BuiltIn(wasm),
            );
            let plugin = parse(stamp.as_bytes())
                .and_then(|it| Plugin::new(code, digest.to_owned(), it, Vec::new()));
            plugin.map_err(|reason| Broken {
                name: name.into(),
                path: name.into(),
                reason,
            })
        };
        BUILT_IN.iter().map(load).collect()
    }

    pub fn file(&self, path: &Path, prints: &Prints) -> State {
        self.try_file(path, &prints[0])
            .unwrap_or_else(State::Broken)
    }

    fn try_file(&self, path: &Path, fingerprint: &Fingerprint) -> Result<State, String> {
        let code = |digest: &str, kind| {
            Code::new(
                &plugin_name(path),
                digest.into(),
                kind,
                Origin::File(path.into()),
            )
        };
        if let Some(seen) = self.recall(&fingerprint.key()) {
            return assemble(code(&seen.digest, seen.kind), seen).map(State::Ready);
        }
        let settled = fingerprint.is_settled();
        let wasm =
            read_file(path, self.engine.limits().plugin_file).map_err(|error| error.to_string())?;
        let (digest, Sections { kind, stamp, .. }) = (digest_of(&wasm), Sections::read(&wasm)?);
        let manifest = match (kind, stamp) {
            (PluginKind::Sdk, Some((stamp, _))) => Some(parse(stamp)?),
            (PluginKind::Command, _) => Some(parse(command_manifest().to_string().as_bytes())?),
            _ => None,
        };
        let seen = manifest.map(|manifest| Seen {
            digest: digest.clone(),
            kind,
            manifest,
            skipped: Vec::new(),
        });
        let Some(seen) = seen.or_else(|| self.recall(&digest)) else {
            return Ok(State::Undescribed(code(&digest, kind)));
        };
        if settled && Fingerprint::of(path) == *fingerprint {
            self.remember(&fingerprint.key(), &seen);
        }
        assemble(code(&digest, kind), seen).map(State::Ready)
    }

    pub async fn describe(&self, code: Arc<Code>) -> State {
        let seen = self
            .examine(&code)
            .await
            .inspect(|seen| self.remember(&code.digest, seen));
        seen.and_then(|seen| assemble(code, seen))
            .map_or_else(State::Broken, State::Ready)
    }

    /// Compiles a plugin, to learn its manifest.
    async fn examine(&self, code: &Arc<Code>) -> Result<Seen, String> {
        let docs = match code.kind {
            PluginKind::Functions => Sections::read(
                &code
                    .bytes(self.engine.limits().plugin_file)
                    .map_err(|error| error.to_string())?,
            )?
            .docs(),
            _ => Value::Null,
        };
        let Description { manifest, skipped } = self
            .engine
            .describe(code, &docs)
            .await
            .map_err(|error| error.to_string())?;
        Ok(Seen {
            digest: code.digest.clone(),
            kind: code.kind,
            manifest: parse(manifest.as_bytes())?,
            skipped,
        })
    }

    /// A foreign plugin has no manifest of its own to stamp, and comes back as it is.
    pub async fn stamp(
        &self,
        name: &str,
        mut wasm: Vec<u8>,
    ) -> Result<(Vec<u8>, Arc<Plugin>), String> {
        let Sections { kind, stamp, .. } = Sections::read(&wasm)?;
        if let Some((_, extent)) = stamp {
            wasm.drain(extent);
        }
        let code = Code::new(name, digest_of(&wasm), kind, Origin::Memory(wasm.clone()));
        let plugin = assemble(code.clone(), self.examine(&code).await?)?;
        for (index, tool) in plugin.manifest().tools.iter().enumerate() {
            let listed = super::Tool::new(tool.name.clone(), plugin.clone(), index);
            listed.checkers().map_err(|error| {
                format!("a schema of its tool `{}` is wrong: {error}", tool.name)
            })?;
        }
        if kind == PluginKind::Sdk {
            wasm = sections::stamped(
                wasm,
                &serde_json::to_string(plugin.manifest()).map_err(|error| error.to_string())?,
            );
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
    ) -> Result<Arc<Plugin>, String> {
        let Sections { kind, stamp, .. } = Sections::read(&wasm)?;
        let stamped = stamp
            .filter(|_| kind == PluginKind::Sdk)
            .map(|(stamp, _)| parse(stamp))
            .transpose()?;
        let code = Code::new(name, digest_of(&wasm), kind, Origin::Memory(wasm));
        let mut seen = self.examine(&code).await?;
        // Calls are held to the stamp, whatever the code says of itself.
        match stamped {
            Some(manifest) => seen.manifest = manifest,
            None => self.remember(&code.digest, &seen),
        }
        join(code, seen, sidecar)
    }

    fn recall(&self, key: &str) -> Option<Seen> {
        serde_json::from_slice(&self.cache.get(&entry_name(key))?).ok()
    }

    /// Without a cache the plugin works just the same, and is read again at the next start.
    fn remember(&self, key: &str, seen: &Seen) {
        if let Ok(json) = serde_json::to_vec(seen) {
            let _ = self.cache.put(&entry_name(key), &json);
        }
    }
}

fn assemble(code: Arc<Code>, seen: Seen) -> Result<Arc<Plugin>, String> {
    let toml = if let Origin::File(path) = &code.origin {
        sidecar::read(path)?
    } else {
        None
    };
    join(code, seen, toml.as_deref())
}

/// Joins what a file is with the `.toml` file beside it, which is part of what grants are pinned to.
fn join(code: Arc<Code>, seen: Seen, toml: Option<&[u8]>) -> Result<Arc<Plugin>, String> {
    let Seen {
        mut digest,
        mut manifest,
        skipped,
        ..
    } = seen;
    if manifest.tools.is_empty() && code.kind == PluginKind::Functions {
        return Err(skipped
            .into_iter()
            .next()
            .unwrap_or_else(|| "it exports no function, or it is cut short".into()));
    }
    if let Some(toml) = toml {
        digest = digest_of(&[digest.as_bytes(), toml].concat());
        if code.kind != PluginKind::Sdk {
            manifest = sidecar::apply(toml, manifest)?;
        }
    }
    Plugin::new(code, digest, manifest, skipped)
}

fn entry_name(key: &str) -> String {
    format!("{key}-{}.manifest", env!("CARGO_PKG_VERSION"))
}

fn parse(manifest: &[u8]) -> Result<Manifest, String> {
    Manifest::parse(manifest).map_err(|error| format!("its manifest is wrong: {error}"))
}

/// The `.wasm` files in `directory`. Names that start with a dot are what copies and editors leave behind.
pub(super) fn plugin_files(directory: &Path) -> impl Iterator<Item = (PathBuf, Prints)> + use<> {
    let paths = fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    paths
        .filter(|path| {
            path.extension().is_some_and(|it| it == "wasm") && !plugin_name(path).starts_with('.')
        })
        .map(|path| {
            let prints = [
                Fingerprint::of(&path),
                Fingerprint::of(&sidecar::path_beside(&path)),
            ];
            (path, prints)
        })
}

pub(super) fn plugin_name(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
