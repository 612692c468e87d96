//! `toolpen.lock`: where each plugin came from, and which bytes it is.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use toolpen_runtime::Home;

use super::digest::{check_digest, sha256};
use super::signature::PublicKey;
use super::source::{Fetched, Source};

const FORMAT: u32 = 1;
const HEADER: &str =
    "# Written by Toolpen. `toolpen sync FILE` installs these plugins, and grants them nothing.\n";
const LONGEST_NAME: usize = 100;

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Lockfile {
    format: u32,
    #[serde(default)]
    pub plugins: BTreeMap<String, Locked>,
}

/// One version of one plugin.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Locked {
    /// Where `update` looks.
    pub source: Source,
    /// Where `sync` looks: for a registry, the manifest that the tag named.
    pub pinned: Source,
    pub sha256: String,
    /// Of the `.toml` file beside it.
    pub toml_sha256: Option<String>,
    /// What every version must be signed with.
    pub key: Option<PublicKey>,
}

impl Default for Lockfile {
    fn default() -> Self {
        Self {
            format: FORMAT,
            plugins: BTreeMap::new(),
        }
    }
}

impl Lockfile {
    /// The user's own, which is empty until a plugin is added.
    pub fn of(home: &Home) -> Result<Self> {
        let path = home.lockfile();
        if path.exists() {
            Self::read(&path)
        } else {
            Ok(Self::default())
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let read = || Self::parse(&std::fs::read_to_string(path)?);
        read().with_context(|| format!("cannot read the lockfile {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        let Head { format } = toml::from_str(text)?;
        ensure!(
            format == FORMAT,
            "it has format {format}, and this Toolpen reads format {FORMAT}. Upgrade Toolpen"
        );
        let lockfile: Self = toml::from_str(text)?;
        lockfile
            .plugins
            .keys()
            .try_for_each(|name| check_name(name))?;
        Ok(lockfile)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(format!("{HEADER}{}", toml::to_string(self)?).into_bytes())
    }
}

impl Locked {
    pub fn new(source: Source, fetched: &Fetched, key: Option<PublicKey>) -> Self {
        let (sha256, toml_sha256) = (
            sha256(&fetched.wasm),
            fetched.sidecar.as_deref().map(sha256),
        );
        Self {
            source,
            pinned: fetched.pinned.clone(),
            sha256,
            toml_sha256,
            key,
        }
    }

    /// Fails unless these are the bytes that it names.
    pub fn check(&self, wasm: &[u8], sidecar: Option<&[u8]>) -> Result<()> {
        check_digest("the plugin", wasm, &self.sha256)?;
        ensure!(
            sidecar.map(sha256) == self.toml_sha256,
            "the .toml file beside it is not the one that was locked"
        );
        Ok(())
    }
}

/// A name becomes a file's stem, and must not lead out of the plugins directory or hide in it.
pub fn check_name(name: &str) -> Result<()> {
    let is_plain = name
        .chars()
        .all(|it| !it.is_control() && !matches!(it, '/' | '\\'));
    ensure!(
        is_plain && !name.starts_with('.') && (1..=LONGEST_NAME).contains(&name.len()),
        "{name:?} cannot name a plugin: use 1 to {LONGEST_NAME} bytes, with no slash and no dot at the start"
    );
    Ok(())
}
