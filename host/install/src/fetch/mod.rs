//! Moving a plugin's files between memory and a path, a URL or a registry.

mod download;
mod login;
mod registry;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use http::HeaderMap;
use url::Url;

pub use self::download::{DownloadError, TooLarge};
use self::download::{Downloader, check_size};
pub use self::login::LoginError;
pub use self::registry::RegistryError;
pub(crate) use self::registry::push;
use crate::package::Package;
use crate::progress::OnProgress;
use crate::source::Source;

/// The most bytes that a sidecar or a signature may hold.
pub(crate) const COMPANION_LIMIT: u64 = 1 << 20;

/// A source did not deliver a plugin.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FetchError {
    /// Nothing is at the path.
    #[error("there is no such file. For a registry, write oci://HOST/NAME:TAG")]
    NoFile,
    /// The plugin's file cannot be read.
    #[error(transparent)]
    File(#[from] FileError),
    /// The sidecar or signature at this path cannot be read.
    #[error("{}", .0.display())]
    Companion(PathBuf, #[source] FileError),
    /// The plugin cannot be downloaded.
    #[error(transparent)]
    Download(#[from] DownloadError),
    /// The signature beside the URL cannot be downloaded.
    #[error("its .minisig file")]
    Signature(#[source] DownloadError),
    /// The registry did not deliver the plugin.
    #[error(transparent)]
    Registry(#[from] RegistryError),
}

/// A local file cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The path names a directory, a FIFO or a device.
    #[error("it is not a regular file")]
    NotRegular,
    /// The file is over its limit.
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
}

/// What a source held.
pub(crate) struct Fetched {
    pub package: Package,
    /// For a registry, the reference with its manifest's digest. Otherwise, the source itself.
    pub pinned: Source,
}

/// Reads a plugin of at most `limit` bytes into memory, and writes nothing.
pub(crate) async fn fetch(
    source: &Source,
    limit: u64,
    on_progress: &OnProgress,
) -> Result<Fetched, FetchError> {
    let package = match source {
        Source::Path(path) => from_path(path, limit)?,
        Source::Url(url) => from_url(url, limit, on_progress).await?,
        Source::Oci(reference) => return Ok(registry::pull(reference, limit, on_progress).await?),
    };
    Ok(Fetched {
        package,
        pinned: source.clone(),
    })
}

pub(crate) fn from_path(path: &Path, limit: u64) -> Result<Package, FetchError> {
    let read_companion = |path: PathBuf| {
        read_file(&path, COMPANION_LIMIT).map_err(|cause| FetchError::Companion(path, cause))
    };

    let wasm = read_file(path, limit)?.ok_or(FetchError::NoFile)?;
    let sidecar = read_companion(path.with_extension("toml"))?;
    let signature = read_companion(path.with_added_extension("minisig"))?;
    Ok(Package {
        wasm,
        sidecar,
        signature: signature.as_deref().map(lossy_text),
    })
}

/// Reads a regular file of at most `limit` bytes, if the file exists.
pub(crate) fn read_file(path: &Path, limit: u64) -> Result<Option<Vec<u8>>, FileError> {
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        metadata => metadata?,
    };
    // Opening a FIFO would block.
    if !metadata.is_file() {
        return Err(FileError::NotRegular);
    }
    check_size(metadata.len(), limit)?;

    let mut bytes = Vec::new();
    File::open(path)?
        .take(limit.saturating_add(1))
        .read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64, limit)?;
    Ok(Some(bytes))
}

async fn from_url(url: &Url, limit: u64, on_progress: &OnProgress) -> Result<Package, FetchError> {
    let downloader = Downloader::new(url, HeaderMap::new())?;
    let wasm = downloader
        .get_with_progress(url.clone(), limit, on_progress)
        .await?;

    let mut signature_url = url.clone();
    signature_url.set_path(&format!("{}.minisig", url.path()));
    let signature = match downloader.get(signature_url, COMPANION_LIMIT).await {
        Ok(bytes) => Some(lossy_text(&bytes)),
        // Object stores answer 400 or 403 for a file that they do not have.
        Err(DownloadError::Status(400..=410)) => None,
        Err(error) => return Err(FetchError::Signature(error)),
    };

    Ok(Package {
        wasm,
        sidecar: None,
        signature,
    })
}

fn lossy_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
