//! What an installer reports while it works.

/// Something that a person who waits for an [`Installer`](crate::Installer) may want to see.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Progress {
    /// Another process is changing the plugins, and this installer waits for it.
    Waiting,
    /// A killed command of Toolpen 0.1.0 had left a change half done, which was taken back.
    Recovered,
    /// A download has begun, or has advanced.
    Downloading {
        /// How many bytes have arrived.
        received: u64,
        /// How many bytes the server announced.
        total: Option<u64>,
    },
    /// The download is over, whether or not it succeeded.
    DownloadEnded,
}

/// The embedder's callback.
pub(crate) type OnProgress = dyn Fn(Progress) + Send + Sync;
