//! Noticing that the config file has been edited.
//!
//! Each call looks at the file's fingerprint. A notification from the system would cost less, but
//! could arrive after a call that the edit was meant to stop.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::fingerprint::Fingerprint;
use crate::types::error::{Error, IoContext};

/// How many times a read waits for a file that keeps changing, before it takes what is there.
const MAX_WAITS: usize = 20;

/// The config file, and what it held when it was last read.
pub(crate) struct ConfigWatch {
    path: PathBuf,
    /// Whether a missing file is an error. Otherwise it is the same as an empty one.
    is_required: bool,
    /// Whether the file is a pipe or the like, which is empty when it is read again.
    is_stream: bool,
    /// The fingerprint that is known to stand for `contents`.
    fingerprint: Mutex<Option<Fingerprint>>,
    /// Held while an edit is read and applied, so that calls wait for the edit.
    contents: tokio::sync::Mutex<Result<Vec<u8>, ErrorKind>>,
}

impl ConfigWatch {
    /// Reads the file for the first time, and returns its bytes too.
    pub fn open(path: PathBuf, is_required: bool) -> Result<(Self, Vec<u8>), Error> {
        let fingerprint = Some(Fingerprint::of(&path)).filter(Fingerprint::is_settled);
        let bytes = read(&path, is_required).cannot("read", &path)?;

        let contents = Ok(bytes.clone()).into();
        Ok((
            Self {
                is_stream: is_stream(&path),
                path,
                is_required,
                fingerprint: Mutex::new(fingerprint),
                contents,
            },
            bytes,
        ))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the file is certainly as it was last read. This costs one `stat`.
    pub fn is_unchanged(&self) -> bool {
        let now = Some(Fingerprint::of(&self.path));
        self.is_stream || *self.fingerprint.lock() == now
    }

    /// Reads the file again, and gives its bytes to `apply` if they are new.
    pub async fn reread(&self, apply: impl FnOnce(Result<Vec<u8>, Error>)) {
        let mut contents = self.contents.lock().await;

        for waits_left in (0..=MAX_WAITS).rev() {
            let fingerprint = Fingerprint::of(&self.path);
            let is_settled = fingerprint.is_settled();
            let bytes = read(&self.path, self.is_required);

            if bytes.as_ref().map_err(io::Error::kind) != contents.as_ref().map_err(|&kind| kind) {
                // An editor may have just emptied or removed the file, and half a config can lack
                // the deny rules. So new bytes count only once they have stopped changing.
                if waits_left > 0 && !self.stays(&fingerprint).await {
                    continue;
                }

                *contents = bytes.as_ref().cloned().map_err(io::Error::kind);
                apply(bytes.cannot("read", &self.path));
            }

            // A read can fail for a passing reason, so a failed one is tried again next time.
            *self.fingerprint.lock() = (is_settled && contents.is_ok()).then_some(fingerprint);
            return;
        }
    }

    /// Whether the file still has `fingerprint` once a writer has had time to finish.
    async fn stays(&self, fingerprint: &Fingerprint) -> bool {
        if fingerprint.is_absent() || !fingerprint.is_settled() {
            tokio::time::sleep(fingerprint.settling_time()).await;
        }

        Fingerprint::of(&self.path) == *fingerprint
    }
}

/// Whether `path` exists and is not a regular file.
pub(crate) fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

fn read(path: &Path, is_required: bool) -> io::Result<Vec<u8>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound && !is_required => Ok(Vec::new()),
        bytes => bytes,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_file_that_is_being_saved_is_not_applied_halfway() {
        for remove in [false, true] {
            let directory = tempfile::tempdir().unwrap();
            let path = directory.path().join("config.toml");
            fs::write(&path, "old").unwrap();
            let (watch, _) = ConfigWatch::open(path.clone(), false).unwrap();

            if remove {
                fs::remove_file(&path)
            } else {
                fs::write(&path, "")
            }
            .unwrap();
            let mut applied = Vec::new();
            let reread = watch.reread(|bytes| applied.push(bytes.unwrap()));
            tokio::join!(biased; reread, async { fs::write(&path, "new").unwrap() });

            assert_eq!(applied, [b"new"]);
        }
    }
}
