//! What a call first saw on disk, so that it cannot overwrite a change that it never read.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Weak};

use rustix::fs::fstat;
use rustix::io::{Result, pread, retry_on_intr};
use sha2::{Digest, Sha256};

use crate::file::{Body, Inode};
use crate::metadata::hash;
use crate::witness::Fingerprint;
use crate::{Metadata, ReadSet};

/// Past this many paths, absent ones are not remembered: a guest can think of any number of them.
const MAX_ABSENT: usize = 100_000;

#[derive(Debug, Default)]
pub(super) struct Seen {
    /// By the hash of the path. A collision can only make a call stale.
    first: BTreeMap<u64, First>,
    pub witness: ReadSet,
}

#[derive(Debug)]
struct First {
    fingerprint: Option<Fingerprint>,
    /// Of a file whose timestamps were too recent to be trusted when it was first opened.
    digest: Option<[u8; 32]>,
    open: Weak<Inode>,
}

impl Seen {
    pub fn knows(&self, path: &Path) -> bool {
        self.first.contains_key(&key(path))
    }

    /// Notes what is at `path`, unless it was seen before. `None` means nothing.
    pub fn note(&mut self, path: &Path, fingerprint: Option<Fingerprint>) {
        // A directory's fingerprint follows its entries, which matter only once they are listed.
        if !fingerprint.is_some_and(|found| found.is_directory()) {
            self.witness.add(path, fingerprint);
        }
        if fingerprint.is_some() || self.first.len() < MAX_ABSENT {
            self.first.entry(key(path)).or_insert(First {
                fingerprint,
                digest: None,
                open: Weak::new(),
            });
        }
    }

    /// The inode for a `handle` just opened at `path`, shared with the handles that are open there.
    /// A file longer than `max_len` can never be staged.
    pub fn open(&mut self, path: &Path, handle: std::fs::File, max_len: u64) -> Result<Arc<Inode>> {
        let stat = fstat(&handle)?;
        let (fingerprint, metadata) = (Fingerprint::of(&stat), Metadata::of_file(&stat));
        let unseen = First {
            fingerprint: Some(fingerprint),
            digest: None,
            open: Weak::new(),
        };
        let first = self.first.entry(key(path)).or_insert(unseen);
        if let Some(inode) = first.open.upgrade()
            && inode.metadata()?.identity == metadata.identity
        {
            return Ok(inode);
        }
        if first.digest.is_none() && fingerprint.is_recent() && metadata.len <= max_len {
            first.digest = Some(digest(&handle, metadata.len)?);
        }
        let inode = Inode::new(Body::Disk(handle));
        first.open = Arc::downgrade(&inode);
        Ok(inode)
    }

    /// The inode that the guest has open at `path`.
    pub fn inode(&self, path: &Path) -> Option<Arc<Inode>> {
        self.first.get(&key(path))?.open.upgrade()
    }

    /// Whether what is at `path` now, holding `bytes`, is what was first seen there.
    pub fn agrees(&self, path: &Path, now: Option<Fingerprint>, bytes: &[u8]) -> bool {
        self.first
            .get(&key(path))
            .is_none_or(|first| match (first.fingerprint, now) {
                (Some(then), Some(now)) if then.is_directory() => now.is_directory(),
                (then, now) => {
                    then == now
                        && first
                            .digest
                            .is_none_or(|digest| digest[..] == Sha256::digest(bytes)[..])
                }
            })
    }
}

fn key(path: &Path) -> u64 {
    hash(path.as_os_str())
}

fn digest(handle: &std::fs::File, len: u64) -> Result<[u8; 32]> {
    let (mut hasher, mut buffer, mut offset) = (Sha256::new(), [0; 32 * 1024], 0);
    while offset < len
        && let read @ 1.. = retry_on_intr(|| pread(handle, &mut buffer[..], offset))?
    {
        hasher.update(&buffer[..read]);
        offset += read as u64;
    }
    Ok(hasher.finalize().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a second write within one tick of a coarse clock looks like.
    #[test]
    fn equal_fingerprints_do_not_vouch_for_a_recent_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "one").unwrap();
        let fingerprint = Some(Fingerprint::of(&fstat(&file).unwrap()));
        let mut seen = Seen::default();
        seen.open(file.path(), file.reopen().unwrap(), 100).unwrap();
        assert!(seen.agrees(file.path(), fingerprint, b"one"));
        assert!(!seen.agrees(file.path(), fingerprint, b"two"));
    }
}
