//! Minisign keys, and the signatures of plugins.
//!
//! The signed file is the `.wasm` itself, so the `minisign` program can make and check a signature.
//! A sidecar is covered by its digest in the trusted comment, which is signed too.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Cursor, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use minisign::{KeyAlgorithm, KeyPair, PError, SecretKeyBox, SignatureBox};
use serde::{Deserialize, Serialize};

use crate::digest::oci_digest;
use crate::package::Package;

const SIDECAR_FIELD: &str = "sidecar:";

/// A publisher's key. It parses from base64 or from the path of a `.pub` file, and is shown and
/// stored as base64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey(minisign::PublicKey);

/// The key that a publisher signs with.
pub struct SecretKey(minisign::SecretKey);

/// The paths of a key pair that does not exist yet.
#[derive(Debug)]
pub struct KeyFiles {
    secret: PathBuf,
    public: PathBuf,
}

/// A key cannot be read, made or used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// The text is not a public key in base64.
    #[error("it is not a minisign public key: {0}")]
    NotAPublicKey(PError),
    /// The text is neither a public key nor the path of a readable file.
    #[error("it is neither a minisign public key nor a file with one: {0}")]
    NoPublicKeyFile(io::Error),
    /// The secret key's file cannot be read.
    #[error(transparent)]
    Read(io::Error),
    /// The secret key cannot be read without its password.
    #[error("the key needs its password")]
    NeedsPassword,
    /// The secret key would have the same path as the public key.
    #[error("name the secret key's file, such as publisher.key")]
    SamePath,
    /// A new key would replace this file.
    #[error("{} already exists. Choose another name", .0.display())]
    Exists(PathBuf),
    /// This file of a new key pair cannot be written.
    #[error("cannot write {}", .0.display())]
    Write(PathBuf, #[source] io::Error),
    /// Minisign failed, as it does for a wrong password.
    #[error("{0}")]
    Minisign(PError),
}

/// A plugin is not signed by the key that it must be signed by.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SignatureError {
    /// The plugin has no signature, and needs one by this key.
    #[error("it is not signed, and must be by {0}")]
    Missing(PublicKey),
    /// The signature cannot be parsed.
    #[error("its signature is damaged: {0}")]
    Damaged(PError),
    /// The signature is not by this key.
    #[error("its signature is by a different key than {0}")]
    OtherKey(PublicKey),
    /// The signature is of other bytes.
    #[error("its signature does not match its contents: {0}")]
    OtherContents(PError),
    /// The signature covers another sidecar, or none.
    #[error("its .toml file was added, changed or removed after its signature was made")]
    OtherSidecar,
}

impl PublicKey {
    /// Succeeds only if this key signed exactly this plugin, with exactly this sidecar or none.
    pub(crate) fn verify(&self, package: &Package) -> Result<(), SignatureError> {
        let Some(text) = &package.signature else {
            return Err(SignatureError::Missing(self.clone()));
        };
        let signature = SignatureBox::from_string(text).map_err(SignatureError::Damaged)?;
        if signature.keynum() != self.0.keynum() {
            return Err(SignatureError::OtherKey(self.clone()));
        }

        let quiet = true;
        let output = false;
        let allow_legacy = false;
        let wasm = Cursor::new(&package.wasm);
        minisign::verify(&self.0, &signature, wasm, quiet, output, allow_legacy)
            .map_err(SignatureError::OtherContents)?;

        let comment = signature
            .trusted_comment()
            .map_err(SignatureError::Damaged)?;
        let signed_digest = comment
            .split_whitespace()
            .find_map(|field| field.strip_prefix(SIDECAR_FIELD));
        if signed_digest != package.sidecar.as_deref().map(oci_digest).as_deref() {
            return Err(SignatureError::OtherSidecar);
        }
        Ok(())
    }

    fn from_base64(text: &str) -> Result<Self, KeyError> {
        minisign::PublicKey::from_base64(text.trim_start_matches('\u{feff}').trim())
            .map(Self)
            .map_err(KeyError::NotAPublicKey)
    }
}

impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        if let Ok(key) = Self::from_base64(text) {
            return Ok(key);
        }

        let file = fs::read_to_string(text).map_err(KeyError::NoPublicKeyFile)?;
        Self::from_base64(file.trim_end().lines().last().unwrap_or_default())
    }
}

/// This accepts base64 only, so that a lockfile cannot name a file to be read.
impl TryFrom<String> for PublicKey {
    type Error = KeyError;

    fn try_from(base64: String) -> Result<Self, KeyError> {
        Self::from_base64(&base64)
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.to_string()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.to_base64())
    }
}

impl SecretKey {
    /// Reads a key file. An encrypted key with no `password` gives [`KeyError::NeedsPassword`].
    pub fn read(path: &Path, password: Option<String>) -> Result<Self, KeyError> {
        let text = fs::read_to_string(path).map_err(KeyError::Read)?;
        if let Ok(key) = SecretKeyBox::from(text.clone()).into_unencrypted_secret_key() {
            return Ok(Self(key));
        }

        // Given no password, minisign would prompt for one itself.
        let password = password.ok_or(KeyError::NeedsPassword)?;
        SecretKeyBox::from(text)
            .into_secret_key(Some(password))
            .map(Self)
            .map_err(KeyError::Minisign)
    }

    /// The text of a `.minisig` file that covers the plugin and its sidecar.
    pub(crate) fn sign(&self, package: &Package) -> Result<String, KeyError> {
        let comment = package
            .sidecar
            .as_deref()
            .map(|sidecar| format!("{SIDECAR_FIELD}{}", oci_digest(sidecar)));
        let wasm = package.wasm.as_slice();
        minisign::sign(None, &self.0, wasm, comment.as_deref(), None)
            .map(SignatureBox::into_string)
            .map_err(KeyError::Minisign)
    }
}

impl KeyFiles {
    /// Chooses `NAME.pub` beside `secret` for the public key, and fails if either file exists.
    pub fn new(secret: PathBuf) -> Result<Self, KeyError> {
        let public = secret.with_extension("pub");
        if public == secret {
            return Err(KeyError::SamePath);
        }
        if let Some(taken) = [&secret, &public].into_iter().find(|path| path.exists()) {
            return Err(KeyError::Exists(taken.clone()));
        }
        Ok(Self { secret, public })
    }

    /// The path of the secret key.
    pub fn secret(&self) -> &Path {
        &self.secret
    }

    /// The path of the public key.
    pub fn public(&self) -> &Path {
        &self.public
    }

    /// Makes a key pair and writes both files. An empty password leaves the key unencrypted.
    pub fn generate(&self, password: String) -> Result<PublicKey, KeyError> {
        // Every version of minisign reads Ed25519 keys.
        let pair = if password.is_empty() {
            KeyPair::generate_unencrypted_keypair(KeyAlgorithm::Ed25519)
        } else {
            KeyPair::generate_encrypted_keypair(KeyAlgorithm::Ed25519, Some(password))
        };
        let pair = pair.map_err(KeyError::Minisign)?;
        let secret = pair.sk.to_box(None).map_err(KeyError::Minisign)?;
        let public = pair.pk.to_box().map_err(KeyError::Minisign)?;

        create_new(&self.secret, 0o600, &secret.to_bytes())?;
        create_new(&self.public, 0o644, &public.to_bytes())?;
        Ok(PublicKey(pair.pk))
    }
}

fn create_new(path: &Path, mode: u32, contents: &[u8]) -> Result<(), KeyError> {
    File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)
        .and_then(|mut file| file.write_all(contents))
        .map_err(|cause| KeyError::Write(path.to_owned(), cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn package(wasm: &str, sidecar: Option<&str>, signature: Option<String>) -> Package {
        Package {
            wasm: wasm.into(),
            sidecar: sidecar.map(Into::into),
            signature,
        }
    }

    fn key_pair() -> (SecretKey, PublicKey) {
        let pair = KeyPair::generate_unencrypted_keypair(KeyAlgorithm::Ed25519).unwrap();
        (SecretKey(pair.sk), PublicKey(pair.pk))
    }

    #[test]
    fn only_what_the_key_signed_passes() {
        let (ours, key) = key_pair();
        let (theirs, _) = key_pair();
        let signed = |key: &SecretKey, sidecar| key.sign(&package("code", sidecar, None)).ok();

        for sidecar in [None, Some("a")] {
            key.verify(&package("code", sidecar, signed(&ours, sidecar)))
                .unwrap();
        }

        for (package, expected) in [
            (package("code", None, None), "not signed"),
            (package("code", None, Some("nonsense".into())), "damaged"),
            (
                package("code", None, signed(&theirs, None)),
                "different key",
            ),
            (
                package("other", None, signed(&ours, None)),
                "does not match",
            ),
            (package("code", Some("a"), signed(&ours, None)), ".toml"),
            (
                package("code", Some("b"), signed(&ours, Some("a"))),
                ".toml",
            ),
            (package("code", None, signed(&ours, Some("a"))), ".toml"),
        ] {
            let error = key.verify(&package).unwrap_err().to_string();
            assert!(error.contains(expected), "{expected}: {error}");
        }
    }

    #[test]
    fn a_key_is_read_from_a_file_but_stored_as_itself() {
        let (_, key) = key_pair();
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = format!("\u{feff}untrusted comment: mine\r\n{key}\r\n");
        fs::write(&file, text).unwrap();

        let path = file.path().to_str().unwrap();
        assert_eq!(path.parse::<PublicKey>().unwrap(), key);
        assert_eq!(key.to_string().parse::<PublicKey>().unwrap(), key);
        assert!(serde_json::from_value::<PublicKey>(path.into()).is_err());
    }
}
