//! `toolpen.lock`, which says where each plugin came from and which bytes it has.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use toolpen_runtime::Home;

use crate::digest::{DigestMismatch, check_digest, sha256};
use crate::error::Error;
use crate::keys::PublicKey;
use crate::source::Source;

const FORMAT: u32 = 1;
const HEADER: &str =
    "# Written by Toolpen. `toolpen sync FILE` installs these plugins, and grants them nothing.\n";
const MAX_NAME_BYTES: usize = 100;

/// The contents of a `toolpen.lock` file.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Lockfile {
    format: u32,
    /// The plugins, by the names that they are installed under.
    #[serde(default)]
    pub plugins: BTreeMap<String, LockedPlugin>,
}

/// One version of one plugin, as its source delivered it.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LockedPlugin {
    /// Where an update looks.
    pub source: Source,
    /// Where a sync looks. For a registry, this is the manifest that the tag named.
    pub pinned: Source,
    /// The digest of the `.wasm` file.
    pub sha256: String,
    /// The digest of the source's sidecar. The user's own sidecar is never recorded.
    pub toml_sha256: Option<String>,
    /// The key that every version must be signed with.
    pub key: Option<PublicKey>,
}

/// Why a lockfile cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LockfileError {
    /// The file cannot be opened, or is not text.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The text is not a lockfile.
    #[error(transparent)]
    Syntax(#[from] toml::de::Error),
    /// The lockfile has this unknown format.
    #[error("it has format {0}, and this Toolpen reads format {FORMAT}. Upgrade Toolpen")]
    Format(u32),
    /// An entry's name cannot be a plugin's.
    #[error(transparent)]
    Name(#[from] InvalidName),
}

/// A plugin's files are not those that a lockfile names.
#[derive(Debug, thiserror::Error)]
pub enum LockMismatch {
    /// The `.wasm` file differs.
    #[error(transparent)]
    Wasm(#[from] DigestMismatch),
    /// The `.wasm` file matches, and the sidecar does not.
    #[error("the .toml file beside it is not the one that was locked")]
    Sidecar,
}

/// A text that cannot name a plugin.
#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} cannot name a plugin: use 1 to {MAX_NAME_BYTES} bytes, \
     with no slash and no dot at the start"
)]
pub struct InvalidName(String);

impl Default for Lockfile {
    fn default() -> Self {
        Self {
            format: FORMAT,
            plugins: BTreeMap::new(),
        }
    }
}

impl Lockfile {
    /// Reads the lockfile of `home`, which is empty until a plugin is added.
    pub fn of(home: &Home) -> Result<Self, Error> {
        let path = home.lockfile();
        if path.exists() {
            Self::read(&path)
        } else {
            Ok(Self::default())
        }
    }

    /// Reads the lockfile at `path`.
    pub fn read(path: &Path) -> Result<Self, Error> {
        fs::read_to_string(path)
            .map_err(LockfileError::Io)
            .and_then(|text| Self::parse(&text))
            .map_err(|cause| Error::ReadLockfile(path.to_owned(), cause))
    }

    fn parse(text: &str) -> Result<Self, LockfileError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }

        // The format is read first, because another format may have other fields.
        let Header { format } = toml::from_str(text)?;
        if format != FORMAT {
            return Err(LockfileError::Format(format));
        }

        let lockfile: Self = toml::from_str(text)?;
        for name in lockfile.plugins.keys() {
            check_name(name)?;
        }
        Ok(lockfile)
    }

    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        Ok(format!("{HEADER}{}", toml::to_string(self)?).into_bytes())
    }
}

impl LockedPlugin {
    /// Fails unless these are the files that this entry names.
    pub fn check(&self, wasm: &[u8], sidecar: Option<&[u8]>) -> Result<(), LockMismatch> {
        self.check_wasm(wasm)?;
        if !self.names_sidecar(sidecar) {
            return Err(LockMismatch::Sidecar);
        }
        Ok(())
    }

    pub(crate) fn check_wasm(&self, wasm: &[u8]) -> Result<(), DigestMismatch> {
        check_digest("the plugin", wasm, &self.sha256)
    }

    pub(crate) fn names_sidecar(&self, sidecar: Option<&[u8]>) -> bool {
        sidecar.map(sha256) == self.toml_sha256
    }
}

/// A name becomes a file's stem, so it must not lead out of the plugins directory or hide there.
pub(crate) fn check_name(name: &str) -> Result<(), InvalidName> {
    let is_forbidden = |c: char| c.is_control() || matches!(c, '/' | '\\');
    if name.contains(is_forbidden)
        || name.starts_with('.')
        || !(1..=MAX_NAME_BYTES).contains(&name.len())
    {
        return Err(InvalidName(name.to_owned()));
    }
    Ok(())
}
