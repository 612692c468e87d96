//! How an operation fails.

use rustix::io::Errno;

/// Why an operation on a [`View`](crate::View) or a [`File`](crate::File) failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The gate refused. The reason goes to the [`AccessLog`](crate::AccessLog), not to the guest.
    #[error("refused by the sandbox")]
    Refused,
    /// The operation would fail outside the sandbox too. The error always has a raw OS code.
    #[error(transparent)]
    Io(std::io::Error),
}

impl From<Errno> for Error {
    fn from(errno: Errno) -> Self {
        Self::Io(errno.into())
    }
}
