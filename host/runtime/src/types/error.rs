//! Faults of the host. What a model can act on is an [`Outcome`](crate::Outcome) instead.

use std::io;
use std::path::{Path, PathBuf};

/// The host could not do what it was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or directory of the host's own cannot be used.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        /// What was tried.
        action: &'static str,
        /// What it was tried on.
        path: PathBuf,
        /// What the system answered.
        cause: io::Error,
    },
    /// The config file, or a setting given to the builder, is wrong.
    #[error("{0}")]
    Config(String),
    /// The store cannot be read or written.
    #[error("cannot use the store {}: {cause}", path.display())]
    Store {
        /// The database file.
        path: PathBuf,
        /// What is wrong with it, and what to do.
        cause: String,
    },
    /// No waiting question has this id.
    #[error(
        "no question `{0}` is waiting: it was answered, or it expired. `toolpen pending` lists the ones that are"
    )]
    NoQuestion(String),
    /// An approved change, or an undo, could not be committed. Every file is as it was.
    #[error("nothing was written: {0}")]
    NotCommitted(String),
    /// The request cannot be carried out as it stands. The text says why, and what to do.
    #[error("{0}")]
    Invalid(String),
}

/// Says what an I/O error was about.
pub(crate) trait IoContext<T> {
    fn cannot(self, action: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io {
            action,
            path: path.to_owned(),
            cause,
        })
    }
}
