//! SHA-256 digests, as lockfiles and registries spell them.

use sha2::{Digest, Sha256};

/// Bytes do not have the digest that was expected of them.
#[derive(Debug, thiserror::Error)]
#[error("wrong digest: {subject} has the digest {found}, not {expected}")]
pub struct DigestMismatch {
    subject: &'static str,
    found: String,
    expected: String,
}

/// The digest in hex, as a lockfile spells it.
pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The digest as a registry spells it: `sha256:` and then hex.
pub(crate) fn oci_digest(bytes: &[u8]) -> String {
    format!("sha256:{}", sha256(bytes))
}

/// Compares the digest of `bytes` with `expected`, which may have either spelling.
pub(crate) fn check_digest(
    subject: &'static str,
    bytes: &[u8],
    expected: &str,
) -> Result<(), DigestMismatch> {
    let found = sha256(bytes);
    let expected = expected.trim_start_matches("sha256:");
    if found.eq_ignore_ascii_case(expected) {
        return Ok(());
    }

    Err(DigestMismatch {
        subject,
        found,
        expected: expected.to_owned(),
    })
}
