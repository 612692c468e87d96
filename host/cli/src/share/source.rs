//! Where a plugin comes from.

use std::fmt;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use oci_client::Reference;
use serde::{Deserialize, Serialize};
use url::Url;

use super::download::{self, Downloader, Refused, check_size};
use super::oci;

/// The most that a sidecar or a signature may hold.
const COMPANION_LIMIT: u64 = 1 << 20;

/// A place to fetch a plugin from. Its text parses back to itself from any directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Source {
    /// Always absolute.
    Path(PathBuf),
    /// HTTPS, or HTTP on loopback, with no credentials.
    Url(Url),
    Oci(Reference),
}

/// What a source held. Nothing has checked that it is a plugin, or who made it.
pub struct Fetched {
    pub wasm: Vec<u8>,
    /// The plugin's `NAME.toml`. A URL has none.
    pub sidecar: Option<Vec<u8>>,
    /// The text of a `.minisig` file.
    pub signature: Option<String>,
    /// For a registry, the reference with its manifest's digest. Otherwise the source itself.
    pub pinned: Source,
}

impl Source {
    /// The file's stem, or the last part of the repository's name. It need not be a valid plugin name.
    pub fn default_name(&self) -> String {
        let path = match self {
            Self::Path(path) => path,
            Self::Url(url) => Path::new(url.path()),
            Self::Oci(reference) => Path::new(reference.repository()),
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.strip_suffix(".wasm").unwrap_or(&name).to_owned()
    }

    /// Reads a plugin of at most `limit` bytes into memory, and writes nothing.
    pub async fn fetch(&self, limit: u64) -> Result<Fetched> {
        match self {
            Self::Path(path) => from_path(path, limit),
            Self::Url(url) => from_url(url, limit).await,
            Self::Oci(reference) => oci::pull(reference, limit).await,
        }
        .with_context(|| format!("cannot fetch {self}"))
    }
}

fn from_path(path: &Path, limit: u64) -> Result<Fetched> {
    let beside =
        |path: PathBuf| read(&path, COMPANION_LIMIT).with_context(|| path.display().to_string());
    Ok(Fetched {
        wasm: read(path, limit)?
            .context("there is no such file. For a registry, write oci://HOST/NAME:TAG")?,
        sidecar: beside(path.with_extension("toml"))?,
        signature: beside(path.with_added_extension("minisig"))?
            .as_deref()
            .map(text),
        pinned: Source::Path(path.to_owned()),
    })
}

fn read(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        metadata => metadata?,
    };
    // Opening a FIFO would block.
    ensure!(metadata.is_file(), "it is not a regular file");
    check_size(metadata.len(), limit)?;
    let mut bytes = Vec::new();
    File::open(path)?
        .take(limit.saturating_add(1))
        .read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64, limit)?;
    Ok(Some(bytes))
}

async fn from_url(url: &Url, limit: u64) -> Result<Fetched> {
    let downloader = Downloader::new(url, Default::default())?;
    let wasm = downloader.get(url.clone(), limit).await?;
    let mut beside = url.clone();
    beside.set_path(&format!("{}.minisig", url.path()));
    let signature = match downloader.get(beside, COMPANION_LIMIT).await {
        Ok(bytes) => Some(text(&bytes)),
        // Object stores answer 400 or 403 for a file that they do not have.
        Err(error) if matches!(error.downcast_ref(), Some(Refused(400..=410))) => None,
        Err(error) => return Err(error.context("its .minisig file")),
    };
    Ok(Fetched {
        wasm,
        sidecar: None,
        signature,
        pinned: Source::Url(url.clone()),
    })
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Goes by spelling alone, so that a file in the current directory cannot stand in for a registry.
fn names_a_registry(text: &str) -> bool {
    let is_host = |first: &str| {
        first == "localhost" || (first.contains(['.', ':']) && !first.starts_with('.'))
    };
    !text.ends_with(".wasm")
        && text
            .split_once('/')
            .is_some_and(|(first, _)| is_host(first))
}

impl FromStr for Source {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.contains("://") && !text.starts_with("oci://") {
            let url = Url::parse(text).context("the URL is not valid")?;
            download::check_url(&url)?;
            Ok(Self::Url(url))
        } else if text.starts_with("oci://") || names_a_registry(text) {
            oci::reference(text).map(Self::Oci)
        } else {
            Ok(Self::Path(std::path::absolute(text)?))
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Url(url) => url.fmt(f),
            Self::Oci(reference) => write!(f, "oci://{reference}"),
        }
    }
}

impl TryFrom<String> for Source {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Source> for String {
    fn from(source: Source) -> Self {
        source.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_name_a_source_and_a_plugin() {
        for (text, shown) in [
            ("example.org/acme/echo:1", "oci://example.org/acme/echo:1"),
            ("localhost:5000/echo", "oci://localhost:5000/echo:latest"),
            (
                "oci://example.org/echo.wasm:1",
                "oci://example.org/echo.wasm:1",
            ),
            (
                "https://example.org/v1/echo.wasm?raw=1",
                "https://example.org/v1/echo.wasm?raw=1",
            ),
            ("http://[::1]:8000/echo.wasm", "http://[::1]:8000/echo.wasm"),
            (
                "v1.2/echo.wasm",
                std::env::current_dir()
                    .unwrap()
                    .join("v1.2/echo.wasm")
                    .to_str()
                    .unwrap(),
            ),
        ] {
            let source: Source = text.parse().unwrap();
            assert_eq!(
                (source.to_string().as_str(), source.default_name().as_str()),
                (shown, "echo")
            );
            assert_eq!(shown.parse::<Source>().unwrap(), source);
        }
    }

    #[test]
    fn plain_http_and_credentials_are_refused() {
        for (text, words) in [
            ("http://example.org/a.wasm", "https"),
            ("http://localhost.example.org/a.wasm", "https"),
            ("ftp://localhost/a.wasm", "https"),
            ("https://me:sesame@example.org/a.wasm", "credentials"),
            ("https://sesame@example.org/a.wasm", "credentials"),
            ("oci://me:sesame@example.org/a", "credentials"),
        ] {
            let error = text.parse::<Source>().unwrap_err().to_string();
            assert!(
                error.contains(words) && !error.contains("sesame"),
                "{text}: {error}"
            );
        }
    }
}
