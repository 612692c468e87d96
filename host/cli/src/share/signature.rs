//! Minisign signatures of plugins.
//!
//! The signed file is the `.wasm` itself, so `minisign` can make and check one. A sidecar is covered
//! by its digest in the trusted comment, which is signed too.

use std::io::Cursor;
use std::str::FromStr;
use std::{fmt, fs};

use anyhow::{Context, Error, Result, anyhow, ensure};
use minisign::{SecretKey, SignatureBox};
use serde::{Deserialize, Serialize};

use super::digest::digest;
use super::source::Fetched;

const SIDECAR_FIELD: &str = "sidecar:";

/// A publisher's key. Parses from base64 or from a `.pub` file's path, and is shown and stored as base64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey(minisign::PublicKey);

impl PublicKey {
    /// Succeeds only if this key signed exactly this plugin, with exactly this sidecar or with none.
    pub fn verify(&self, fetched: &Fetched) -> Result<()> {
        let text = fetched
            .signature
            .as_deref()
            .with_context(|| format!("it is not signed, and must be by {self}"))?;
        let signature = SignatureBox::from_string(text)
            .map_err(|error| anyhow!("its signature is damaged: {error}"))?;
        ensure!(
            signature.keynum() == self.0.keynum(),
            "its signature is by a different key than {self}"
        );
        let (quiet, output, allow_legacy) = (true, false, false);
        minisign::verify(
            &self.0,
            &signature,
            Cursor::new(&fetched.wasm),
            quiet,
            output,
            allow_legacy,
        )
        .map_err(|error| anyhow!("its signature does not match its contents: {error}"))?;
        let comment = signature.trusted_comment()?;
        let signed = comment
            .split_whitespace()
            .find_map(|field| field.strip_prefix(SIDECAR_FIELD));
        ensure!(
            signed == fetched.sidecar.as_deref().map(digest).as_deref(),
            "its .toml file was added, changed or removed after its signature was made"
        );
        Ok(())
    }
}

/// The text of a `.minisig` file that covers the plugin and its sidecar.
pub fn sign(key: &SecretKey, plugin: &Fetched) -> Result<String> {
    let comment = plugin
        .sidecar
        .as_deref()
        .map(|sidecar| format!("{SIDECAR_FIELD}{}", digest(sidecar)));
    Ok(minisign::sign(None, key, plugin.wasm.as_slice(), comment.as_deref(), None)?.into_string())
}

impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::try_from(text.to_owned()).or_else(|_| {
            let file = fs::read_to_string(text).map_err(|error| {
                anyhow!("it is neither a minisign public key nor a file with one: {error}")
            })?;
            Self::try_from(
                file.trim_end()
                    .lines()
                    .last()
                    .unwrap_or_default()
                    .to_owned(),
            )
        })
    }
}

/// From base64 only: a lockfile cannot name a file to be read.
impl TryFrom<String> for PublicKey {
    type Error = Error;

    fn try_from(base64: String) -> Result<Self> {
        let key = minisign::PublicKey::from_base64(base64.trim_start_matches('\u{feff}').trim());
        key.map(Self)
            .map_err(|error| anyhow!("it is not a minisign public key: {error}"))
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

#[cfg(test)]
mod tests {
    use minisign::{KeyAlgorithm, KeyPair};

    use super::*;

    fn plugin(wasm: &str, sidecar: Option<&str>, signature: Option<String>) -> Fetched {
        Fetched {
            wasm: wasm.into(),
            sidecar: sidecar.map(Into::into),
            signature,
            pinned: "/a.wasm".parse().unwrap(),
        }
    }

    #[test]
    fn only_what_the_key_signed_passes() {
        let [ours, theirs] =
            [(); 2].map(|()| KeyPair::generate_unencrypted_keypair(KeyAlgorithm::Ed25519).unwrap());
        let signed = |pair: &KeyPair, sidecar| sign(&pair.sk, &plugin("code", sidecar, None)).ok();
        let key = PublicKey(ours.pk.clone());
        for sidecar in [None, Some("a")] {
            key.verify(&plugin("code", sidecar, signed(&ours, sidecar)))
                .unwrap();
        }
        for (fetched, words) in [
            (plugin("code", None, None), "not signed"),
            (plugin("code", None, Some("nonsense".into())), "damaged"),
            (plugin("code", None, signed(&theirs, None)), "different key"),
            (plugin("other", None, signed(&ours, None)), "does not match"),
            (plugin("code", Some("a"), signed(&ours, None)), ".toml"),
            (plugin("code", Some("b"), signed(&ours, Some("a"))), ".toml"),
            (plugin("code", None, signed(&ours, Some("a"))), ".toml"),
        ] {
            let error = key.verify(&fetched).unwrap_err().to_string();
            assert!(error.contains(words), "{words}: {error}");
        }
    }

    #[test]
    fn a_key_is_read_from_a_file_but_stored_as_itself() {
        let key = PublicKey(
            KeyPair::generate_unencrypted_keypair(KeyAlgorithm::Ed25519)
                .unwrap()
                .pk,
        );
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(
            &file,
            format!("\u{feff}untrusted comment: mine\r\n{key}\r\n"),
        )
        .unwrap();
        let path = file.path().to_str().unwrap();
        assert_eq!(path.parse::<PublicKey>().unwrap(), key);
        assert_eq!(key.to_string().parse::<PublicKey>().unwrap(), key);
        assert!(serde_json::from_value::<PublicKey>(path.into()).is_err());
    }
}
