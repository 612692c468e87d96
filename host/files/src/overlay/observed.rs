//! What a call first saw on disk, so that the call cannot overwrite a change that it never read.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Weak};

use rustix::fs::fstat;
use rustix::io::{Result, pread, retry_on_intr};
use sha2::{Digest, Sha256};

use crate::file::{Backing, Inode};
use crate::metadata::hash;
use crate::read_set::Fingerprint;
use crate::{Metadata, ReadSet};

/// Past this many paths, absent ones are not remembered, since a guest can invent any number.
const MAX_ABSENT: usize = 100_000;

#[derive(Debug, Default)]
pub(super) struct Observations {
    /// The key is the hash of the path. A collision can only make a call stale.
    by_path: BTreeMap<u64, Observation>,
    pub read_set: ReadSet,
}

/// What was at a path when the call first looked.
#[derive(Debug)]
struct Observation {
    /// `None` if nothing was there.
    fingerprint: Option<Fingerprint>,
    /// The hash of the contents, if the file's timestamps were too recent to be trusted.
    digest: Option<[u8; 32]>,
    /// The file that the guest has open at the path.
    inode: Weak<Inode>,
}

impl Observations {
    pub fn contains(&self, path: &Path) -> bool {
        self.by_path.contains_key(&key(path))
    }

    /// Records what is at `path`, unless it was observed before. `None` means that it is absent.
    pub fn record(&mut self, path: &Path, fingerprint: Option<Fingerprint>) {
        // A directory's fingerprint follows its entries, which matter only once they are listed.
        if !fingerprint.is_some_and(|found| found.is_directory()) {
            self.read_set.add(path, fingerprint);
        }

        if fingerprint.is_some() || self.by_path.len() < MAX_ABSENT {
            self.get_or_insert(path, fingerprint);
        }
    }

    /// The inode for a `file` just opened at `path`, shared with the other handles to that path.
    /// A file longer than `max_len` can never be staged, so it is never hashed.
    pub fn open(&mut self, path: &Path, file: File, max_len: u64) -> Result<Arc<Inode>> {
        let stat = fstat(&file)?;
        let fingerprint = Fingerprint::of(&stat);
        let metadata = Metadata::of_file(&stat);

        let first = self.get_or_insert(path, Some(fingerprint));
        if let Some(inode) = first.inode.upgrade()
            && inode.metadata()?.identity == metadata.identity
        {
            return Ok(inode);
        }

        if first.digest.is_none() && fingerprint.is_recent() && metadata.len <= max_len {
            first.digest = Some(digest(&file, metadata.len)?);
        }

        let inode = Inode::new(Backing::Disk(file));
        first.inode = Arc::downgrade(&inode);
        Ok(inode)
    }

    /// The inode that the guest has open at `path`.
    pub fn inode(&self, path: &Path) -> Option<Arc<Inode>> {
        self.by_path.get(&key(path))?.inode.upgrade()
    }

    /// Whether `path`, which now has this fingerprint and these bytes, is as it was first observed.
    pub fn is_unchanged(&self, path: &Path, now: Option<Fingerprint>, bytes: &[u8]) -> bool {
        let Some(first) = self.by_path.get(&key(path)) else {
            return true;
        };

        let has_digest = |digest: [u8; 32]| digest[..] == Sha256::digest(bytes)[..];
        match (first.fingerprint, now) {
            (Some(then), Some(now)) if then.is_directory() => now.is_directory(),
            (then, now) => then == now && first.digest.is_none_or(has_digest),
        }
    }

    fn get_or_insert(&mut self, path: &Path, fingerprint: Option<Fingerprint>) -> &mut Observation {
        self.by_path.entry(key(path)).or_insert(Observation {
            fingerprint,
            digest: None,
            inode: Weak::new(),
        })
    }
}

fn key(path: &Path) -> u64 {
    hash(path.as_os_str())
}

fn digest(file: &File, len: u64) -> Result<[u8; 32]> {
    let mut hasher = Sha256::new();
    let mut buffer = [0; 32 * 1024];
    let mut offset = 0;

    while offset < len {
        let count = retry_on_intr(|| pread(file, &mut buffer[..], offset))?;
        if count == 0 {
            break;
        }
        hasher.update(&buffer[..count]);
        offset += count as u64;
    }

    Ok(hasher.finalize().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A second write within one tick of a coarse clock leaves the fingerprint as it was.
    #[test]
    fn a_recent_file_is_compared_by_its_contents() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "one").unwrap();
        let fingerprint = Some(Fingerprint::of(&fstat(&file).unwrap()));

        let mut observed = Observations::default();
        observed
            .open(file.path(), file.reopen().unwrap(), 100)
            .unwrap();

        assert!(observed.is_unchanged(file.path(), fingerprint, b"one"));
        assert!(!observed.is_unchanged(file.path(), fingerprint, b"two"));
    }
}
