//! The committed `.wasm` files are as new as their sources.

use sha2::{Digest, Sha256};

use crate::support::repository;

#[test]
fn committed_plugins_were_built_from_the_present_sources() {
    let sums = std::fs::read_to_string(repository().join("plugins/dist/sources.sha256")).unwrap();
    assert!(sums.contains("plugins/search/src/lib.rs"));
    for (sum, source) in sums.lines().map(|line| line.split_once("  ").unwrap()) {
        let now = std::fs::read(repository().join(source))
            .map(|bytes| format!("{:x}", Sha256::digest(bytes)));
        assert_eq!(
            now.ok().as_deref(),
            Some(sum),
            "{source} has changed: run plugins/build"
        );
    }
}
