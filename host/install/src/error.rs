//! Why the installed plugins could not be changed.

use std::path::PathBuf;
use std::{fmt, io};

use crate::digest::DigestMismatch;
use crate::fetch::{FetchError, FileError};
use crate::keys::SignatureError;
use crate::lockfile::{InvalidName, LockMismatch, LockfileError};
use crate::source::Source;

/// An [`Installer`](crate::Installer) failed. The plugins and the lockfile are as they were.
///
/// A message is whole when it is followed by the messages of its sources.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The host failed, or it cannot load the plugin.
    #[error(transparent)]
    Host(#[from] toolpen_runtime::Error),
    /// The name cannot be a plugin's.
    #[error(transparent)]
    Name(#[from] InvalidName),
    /// A lockfile cannot be read.
    #[error("cannot read the lockfile {}", .0.display())]
    ReadLockfile(PathBuf, #[source] LockfileError),
    /// A lockfile cannot be written as TOML.
    #[error("cannot write the lockfile")]
    EncodeLockfile(#[from] toml::ser::Error),
    /// The lockfile has no entry of this name, so there is no source to update from.
    #[error("`{0}` was not installed by `toolpen add`")]
    NotAdded(String),
    /// There is nothing to remove under this name in this directory.
    #[error("there is no plugin `{}` in {}", .0, .1.display())]
    NotInstalled(String, PathBuf),
    /// No offer can be made for the plugin of this name.
    #[error("cannot {0} `{1}`")]
    Prepare(Operation, String, #[source] Box<PrepareError>),
    /// This sidecar is not what it was when the offer or the removal was prepared.
    #[error(
        "{} was changed while this command ran, so nothing was done. Run the command again",
        .0.display()
    )]
    SidecarChanged(PathBuf),
    /// The lockfile at this path is a symbolic link that cannot be followed.
    #[error("cannot write {}", .0.display())]
    LockfileLink(PathBuf, #[source] io::Error),
    /// The change that this journal records cannot be taken back.
    #[error(
        "cannot take back an unfinished install. Delete {}, and run `toolpen sync`",
        .0.display()
    )]
    Recover(PathBuf, #[source] io::Error),
}

/// What an offer was being prepared for.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Operation {
    /// Installing from a source.
    Add,
    /// Moving to what the source has now.
    Update,
    /// Returning to the version before the last update.
    Rollback,
    /// Installing what a lockfile names.
    Sync,
}

/// Why one plugin cannot be offered.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PrepareError {
    /// The source did not deliver the plugin.
    #[error("cannot fetch {0}")]
    Fetch(Box<Source>, #[source] FetchError),
    /// The plugin does not have the digest that the request names.
    #[error(transparent)]
    Digest(#[from] DigestMismatch),
    /// The source no longer has the files that the lockfile names.
    #[error(
        "its source has changed since it was locked, and `toolpen update` moves to the new version"
    )]
    NotAsLocked(#[from] LockMismatch),
    /// The pinned key did not sign the plugin.
    #[error(transparent)]
    Signature(#[from] SignatureError),
    /// Following the lockfile would drop or change the key that is pinned for this name.
    #[error(
        "the lockfile does not have the key that is pinned here. \
         To drop that key, `toolpen remove {0}` first"
    )]
    KeyDropped(String),
    /// No earlier version is kept.
    #[error("there is no earlier version: `toolpen update` keeps one when it replaces it")]
    NoPrevious,
    /// The files of the earlier version are missing, or do not match their record.
    #[error("the earlier version is damaged")]
    PreviousDamaged,
    /// The host cannot load the plugin.
    #[error(transparent)]
    Host(#[from] toolpen_runtime::Error),
    /// The user's sidecar is at this path, and the version brings another.
    #[error(
        "{} is a file that you wrote or edited, and this version brings a different one. \
         Move yours elsewhere, run the command again, and copy your changes into the new file",
        .0.display()
    )]
    SidecarConflict(PathBuf),
    /// The version loads by itself, but not with the user's sidecar at this path.
    #[error(
        "this version does not load with your own {}. Edit that file, or move it elsewhere",
        .0.display()
    )]
    SidecarUnsuitable(PathBuf, #[source] toolpen_runtime::Error),
    /// The sidecar at this path cannot be read, so the plugin would not load.
    #[error("cannot read {}. Fix that file, or move it elsewhere", .0.display())]
    SidecarUnreadable(PathBuf, #[source] FileError),
}

impl Operation {
    /// Makes the argument of `map_err` for a failure to prepare the plugin `name`.
    pub(crate) fn failed(self, name: &str) -> impl FnOnce(PrepareError) -> Error {
        move |cause| Error::Prepare(self, name.to_owned(), Box::new(cause))
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Add => "add",
            Self::Update => "update",
            Self::Rollback => "roll back",
            Self::Sync => "sync",
        })
    }
}
