//! A plugin's bytes.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use bytesize::ByteSize;
use sha2::{Digest, Sha256};
use tokio::sync::{OnceCell, Semaphore};

use super::LoadError;
use super::native::NativeFunction;
use super::program::Program;
use crate::types::plugin::PluginKind;

/// A plugin's bytes, and what the engine has made of them.
pub(crate) struct Code {
    pub name: String,
    /// The SHA-256 of the `.wasm` file alone.
    pub digest: String,
    pub kind: PluginKind,
    pub origin: Origin,
    pub(super) program: OnceCell<Arc<Program>>,
    /// This plugin's share of the calls that may run at once.
    pub(super) share: OnceLock<Arc<Semaphore>>,
}

pub(crate) enum Origin {
    BuiltIn(&'static [u8]),
    File(PathBuf),
    Memory(Vec<u8>),
    Native(NativeFunction),
}

impl Code {
    pub fn new(name: &str, digest: String, kind: PluginKind, origin: Origin) -> Arc<Self> {
        Arc::new(Self {
            name: name.to_owned(),
            digest,
            kind,
            origin,
            program: OnceCell::new(),
            share: OnceLock::new(),
        })
    }

    /// Exactly the bytes that `digest` names.
    pub fn bytes(&self, limit: ByteSize) -> Result<Cow<'_, [u8]>, LoadError> {
        match &self.origin {
            Origin::BuiltIn(bytes) => Ok(Cow::Borrowed(bytes)),
            Origin::Memory(bytes) => Ok(Cow::Borrowed(bytes)),
            Origin::Native(_) => Err(LoadError::Native),
            Origin::File(path) => match read_file(path, limit)? {
                bytes if digest_of(&bytes) == self.digest => Ok(bytes.into()),
                _ => Err(LoadError::Replaced),
            },
        }
    }
}

/// The SHA-256 of `bytes`, in hex.
pub(crate) fn digest_of(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// Reads a regular file that is no larger than `limit`.
pub(crate) fn read_file(path: &Path, limit: ByteSize) -> Result<Vec<u8>, LoadError> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(LoadError::NotAFile);
    }
    if metadata.len() > limit.as_u64() {
        return Err(LoadError::TooLarge(limit));
    }

    Ok(fs::read(path)?)
}
