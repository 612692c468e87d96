//! SHA-256, as lockfiles and registries spell it.

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};

/// In hex.
pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// `sha256:` and the hash in hex.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", sha256(bytes))
}

/// `expected` is in either spelling.
pub fn check_digest(what: &str, bytes: &[u8], expected: &str) -> Result<()> {
    let (found, expected) = (sha256(bytes), expected.trim_start_matches("sha256:"));
    ensure!(
        found.eq_ignore_ascii_case(expected),
        "wrong digest: {what} has the digest {found}, not {expected}"
    );
    Ok(())
}
