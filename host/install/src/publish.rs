//! Putting a plugin in an OCI registry.

use std::io;
use std::path::{Path, PathBuf};

use oci_client::Reference;

use crate::fetch::{self, FetchError, RegistryError};
use crate::keys::{KeyError, SecretKey};
use crate::package::Package;
use crate::source::{Source, SourceError, parse_reference};

/// A plugin that has been read, and is ready to be signed and pushed.
pub struct Publication {
    file: PathBuf,
    reference: Reference,
    package: Package,
}

/// A plugin cannot be published.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PublishError {
    /// The reference is malformed.
    #[error(transparent)]
    Reference(#[from] SourceError),
    /// The reference names a digest, which only the registry's contents can decide.
    #[error("publish to a tag, not to a digest: HOST/NAME:TAG")]
    DigestReference,
    /// The plugin's path cannot be made absolute.
    #[error(transparent)]
    Path(#[from] io::Error),
    /// The plugin at this path, or its sidecar, cannot be read.
    #[error("cannot read {}", .0.display())]
    Read(PathBuf, #[source] Box<FetchError>),
    /// The plugin at this path cannot be pushed.
    #[error("cannot publish {}", .0.display())]
    Push(PathBuf, #[source] Box<RegistryError>),
}

impl Publication {
    /// Reads the plugin in `file` and its sidecar, to be pushed to `HOST/NAME:TAG`.
    pub fn new(file: &Path, reference: &str) -> Result<Self, PublishError> {
        let reference = parse_reference(reference)?;
        if reference.digest().is_some() {
            return Err(PublishError::DigestReference);
        }

        // Whoever installs a plugin decides how large it may be.
        let file = std::path::absolute(file)?;
        let mut package = fetch::from_path(&file, u64::MAX)
            .map_err(|cause| PublishError::Read(file.clone(), Box::new(cause)))?;

        // A `.minisig` beside the file may be left over from an earlier build.
        package.signature = None;
        Ok(Self {
            file,
            reference,
            package,
        })
    }

    /// Where the plugin will be.
    pub fn reference(&self) -> &Reference {
        &self.reference
    }

    /// Signs the plugin and its sidecar.
    pub fn sign(&mut self, key: &SecretKey) -> Result<(), KeyError> {
        self.package.signature = Some(key.sign(&self.package)?);
        Ok(())
    }

    /// Uploads the plugin with Docker's credentials, and returns the digest of its manifest.
    pub async fn push(self) -> Result<String, PublishError> {
        let name = Source::Path(self.file.clone()).default_name();
        fetch::push(&self.reference, &name, self.package)
            .await
            .map_err(|cause| PublishError::Push(self.file, Box::new(cause)))
    }
}
