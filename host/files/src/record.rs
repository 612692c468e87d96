//! What a call read and was refused, for its result and the audit log.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::metadata::hash;

const MAX_READS: usize = 100;
const MAX_REFUSALS: usize = 32;

/// What one call did with its view.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AccessLog {
    /// The first 100 distinct files opened and directories listed, resolved.
    pub read: Vec<PathBuf>,
    /// How many distinct paths were read in all.
    pub read_count: u64,
    /// The first 32 distinct refusals.
    pub refused: Vec<Refusal>,
    /// How many refusals there were in all, not counting repeats of those in `refused`.
    pub refused_count: u64,
    /// The deepest path that covers every path that `read` and `refused` had no room for.
    pub more_under: Option<PathBuf>,
}

/// One thing that the gate refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The absolute path that the guest gave if it led through a link, and otherwise `resolved`.
    pub path: PathBuf,
    /// The path that was checked, which a grant would have to cover.
    pub resolved: PathBuf,
    /// Whether the guest meant to change the path.
    pub write: bool,
    /// Why the gate refused.
    pub reason: Reason,
}

/// Why a path was refused. A reason displays as a phrase that says what would allow the access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// No grant covers the path.
    NotGranted,
    /// A deny rule covers the path.
    Denied,
    /// The path is on the hidden list.
    Hidden,
    /// The path is on the unwritable list.
    Unwritable,
    /// The path belongs to Toolpen itself.
    Own,
    /// The path is a special file or lies in `/proc`, `/sys` or `/dev`, or the change is not
    /// supported.
    Special,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotGranted => {
                "not granted; the user can allow it with `--allow` or `toolpen grant`"
            }
            Self::Denied => "denied by a `deny` rule, which only the user can remove",
            Self::Hidden => {
                "hidden, as it may hold secrets; the user can list it in `show` under [files]"
            }
            Self::Unwritable => {
                "protected, as it can make programs run commands; the user can list it in \
                 `unprotect` under [files]"
            }
            Self::Own => "part of Toolpen's own files, which nothing can grant",
            Self::Special => "a special file or an unsupported change, which nothing can grant",
        })
    }
}

/// Builds a [`AccessLog`]. Its memory grows with the files that exist, never with what a guest
/// asks.
#[derive(Debug, Default)]
pub(crate) struct Recorder {
    record: AccessLog,
    /// The hashes of the paths that were read.
    seen: BTreeSet<u64>,
}

impl Recorder {
    pub fn record(&self) -> &AccessLog {
        &self.record
    }

    pub fn read(&mut self, path: &Path) {
        if !self.seen.insert(hash(path.as_os_str())) {
            return;
        }

        self.record.read_count += 1;
        if self.record.read.len() < MAX_READS {
            self.record.read.push(path.to_owned());
        } else {
            self.leave_out(path);
        }
    }

    pub fn refused(&mut self, refusal: Refusal) {
        if self.record.refused.contains(&refusal) {
            return;
        }

        self.record.refused_count += 1;
        if self.record.refused.len() < MAX_REFUSALS {
            self.record.refused.push(refusal);
        } else {
            self.leave_out(&refusal.path);
        }
    }

    /// Widens `more_under` until it covers `path`.
    fn leave_out(&mut self, path: &Path) {
        let more_under = &mut self.record.more_under;
        let ancestor = more_under.get_or_insert_with(|| path.to_owned());
        while !path.starts_with(&*ancestor) && ancestor.pop() {}
    }
}
