//! Plugins in OCI registries, in the CNCF layout for WebAssembly artifacts.
//!
//! The layout allows one layer, so a sidecar and a signature travel as annotations of the manifest.

use std::collections::BTreeMap;
use std::slice;
use std::string::FromUtf8Error;

use http::header::{ACCEPT, HeaderValue};
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest};
use oci_client::{Client, Reference, RegistryOperation};
use serde_json::json;
use url::Url;
use wit_component::DecodedWasm;

use super::Fetched;
use super::download::{DownloadError, Downloader, IDLE_TIMEOUT, TooLarge, USER_AGENT, check_size};
use super::login::{Login, LoginError};
use crate::digest::{DigestMismatch, check_digest, oci_digest};
use crate::package::Package;
use crate::progress::OnProgress;
use crate::source::{Source, stays_local};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";
/// The layer types that tools wrote before the CNCF layout.
const OLDER_LAYER_TYPES: [&str; 2] = [
    "application/vnd.wasm.content.layer.v1+wasm",
    "application/vnd.module.wasm.content.layer.v1+wasm",
];
const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.oci.image.index.v1+json";
const MANIFEST_LIMIT: u64 = 4 << 20;
const TITLE_ANNOTATION: &str = "org.opencontainers.image.title";
const SIDECAR_ANNOTATION: &str = "toolpen.sidecar";
const SIGNATURE_ANNOTATION: &str = "toolpen.minisig";

/// Pulling from a registry, or pushing to one, failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RegistryError {
    /// This registry wants a login, or refused the one that it was given.
    #[error(
        "the registry refused access (401 or 403). \
         Check the name, and log in with `docker login {0}`"
    )]
    Refused(String),
    /// The reference does not make a URL.
    #[error(transparent)]
    Address(#[from] url::ParseError),
    /// Logging in failed for another reason than a refusal.
    #[error(transparent)]
    Login(#[from] LoginError),
    /// The manifest or the layer cannot be downloaded.
    #[error(transparent)]
    Download(#[from] DownloadError),
    /// The manifest announces a layer that is over the limit.
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    /// The manifest or the layer is damaged.
    #[error(transparent)]
    Digest(#[from] DigestMismatch),
    /// The manifest is not an image manifest.
    #[error("it is not a WebAssembly artifact")]
    Manifest(#[from] serde_json::Error),
    /// The manifest has this many WebAssembly layers, and must have one.
    #[error("it is not a WebAssembly artifact: it has {0} layers of type {LAYER_TYPE}, not one")]
    LayerCount(usize),
    /// The layer is named by another kind of digest.
    #[error("its layer's digest is not a SHA-256")]
    LayerDigest,
    /// The file to push is not WebAssembly.
    #[error("it is not a WebAssembly component or module. Build it with `toolpen build`")]
    NotWebAssembly,
    /// The sidecar to push cannot be an annotation.
    #[error("its .toml file is not UTF-8")]
    SidecarEncoding(#[from] FromUtf8Error),
    /// An upload failed.
    #[error(transparent)]
    Upload(Box<OciDistributionError>),
}

/// Fetches a plugin of at most `limit` bytes, and checks every digest on the way to it.
pub(super) async fn pull(
    reference: &Reference,
    limit: u64,
    on_progress: &OnProgress,
) -> Result<Fetched, RegistryError> {
    let pulled = Registry::new(reference)?.pull(limit, on_progress).await;
    pulled.map_err(|error| error.suggest_login(reference))
}

/// Uploads the plugin `name` with its sidecar and signature, and returns its manifest's digest.
pub(crate) async fn push(
    reference: &Reference,
    name: &str,
    package: Package,
) -> Result<String, RegistryError> {
    let pushed = Registry::new(reference)?.push(name, package).await;
    pushed.map_err(|error| error.suggest_login(reference))
}

struct Registry<'a> {
    reference: &'a Reference,
    origin: Url,
}

impl<'a> Registry<'a> {
    fn new(reference: &'a Reference) -> Result<Self, RegistryError> {
        let host = reference.resolve_registry();
        let mut origin = Url::parse(&format!("https://{host}"))?;
        if stays_local(&origin) {
            origin = Url::parse(&format!("http://{host}"))?;
        }
        Ok(Self { reference, origin })
    }

    async fn login(&self) -> Result<Login, LoginError> {
        Login::discover(self.reference.resolve_registry(), &self.origin).await
    }

    /// Pulling avoids oci-client, which reads a manifest of any size and follows any redirect.
    async fn downloader(&self) -> Result<Downloader, RegistryError> {
        let login = self.login().await?;
        let mut headers = login.pull_headers(self.reference.repository()).await?;
        headers.insert(ACCEPT, HeaderValue::from_static(MANIFEST_TYPES));
        Ok(Downloader::new(&self.origin, headers)?)
    }

    async fn uploader(&self) -> Result<Client, RegistryError> {
        let login = self.login().await?;

        let mut config = ClientConfig {
            user_agent: USER_AGENT,
            connect_timeout: Some(IDLE_TIMEOUT),
            // The read timeout includes the time that it takes to upload a chunk.
            read_timeout: Some(4 * IDLE_TIMEOUT),
            ..Default::default()
        };
        if stays_local(&self.origin) {
            config.protocol = ClientProtocol::Http;
            // The environment's proxy would see the password. Only naming another turns it off.
            config.https_proxy = Some(self.origin.to_string());
            config.no_proxy = Some("*".to_owned());
        }

        let client = Client::try_from(config)?;
        client
            .auth(self.reference, &login.credentials, RegistryOperation::Push)
            .await?;
        Ok(client)
    }

    fn url(&self, kind: &str, name: &str) -> Result<Url, url::ParseError> {
        let repository = self.reference.repository();
        self.origin.join(&format!("/v2/{repository}/{kind}/{name}"))
    }

    async fn pull(&self, limit: u64, on_progress: &OnProgress) -> Result<Fetched, RegistryError> {
        let downloader = self.downloader().await?;

        let version = self.reference.digest().or(self.reference.tag());
        let manifest_url = self.url("manifests", version.unwrap_or("latest"))?;
        let manifest = downloader.get(manifest_url, MANIFEST_LIMIT).await?;
        if let Some(expected) = self.reference.digest() {
            check_digest("the manifest", &manifest, expected)?;
        }
        let pinned = Source::Oci(self.reference.clone_with_digest(oci_digest(&manifest)));
        let manifest: OciImageManifest = serde_json::from_slice(&manifest)?;

        let layer = wasm_layer(&manifest)?;
        check_size(layer.size.try_into().unwrap_or(u64::MAX), limit)?;
        let wasm = downloader
            .get_with_progress(self.url("blobs", &layer.digest)?, limit, on_progress)
            .await?;
        check_digest("the layer", &wasm, &layer.digest)?;

        let mut annotations = manifest.annotations.unwrap_or_default();
        let package = Package {
            wasm,
            sidecar: annotations
                .remove(SIDECAR_ANNOTATION)
                .map(String::into_bytes),
            signature: annotations.remove(SIGNATURE_ANNOTATION),
        };
        Ok(Fetched { package, pinned })
    }

    async fn push(&self, name: &str, package: Package) -> Result<String, RegistryError> {
        let config = Config::new(wasm_config(&package.wasm)?, CONFIG_TYPE.to_owned(), None);
        let title = BTreeMap::from([(TITLE_ANNOTATION.to_owned(), format!("{name}.wasm"))]);
        let layer = ImageLayer::new(package.wasm, LAYER_TYPE.to_owned(), Some(title));

        let mut annotations = BTreeMap::new();
        if let Some(sidecar) = package.sidecar {
            annotations.insert(SIDECAR_ANNOTATION.to_owned(), String::from_utf8(sidecar)?);
        }
        if let Some(signature) = package.signature {
            annotations.insert(SIGNATURE_ANNOTATION.to_owned(), signature);
        }
        let mut manifest =
            OciImageManifest::build(slice::from_ref(&layer), &config, Some(annotations));
        manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.to_owned());

        let client = self.uploader().await?;
        client
            .push_blob(self.reference, config.data, &manifest.config.digest)
            .await?;
        client
            .push_blob(self.reference, layer.data, &wasm_layer(&manifest)?.digest)
            .await?;

        // The manifest is sent as bytes, so that its digest need not come from the registry.
        let manifest = serde_json::to_vec(&manifest)?;
        let digest = oci_digest(&manifest);
        let media_type = HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE);
        client
            .push_manifest_raw(self.reference, manifest, media_type)
            .await?;
        Ok(digest)
    }
}

fn wasm_layer(manifest: &OciImageManifest) -> Result<&OciDescriptor, RegistryError> {
    let is_wasm = |layer: &&OciDescriptor| {
        layer.media_type == LAYER_TYPE || OLDER_LAYER_TYPES.contains(&&*layer.media_type)
    };
    let layers: Vec<_> = manifest.layers.iter().filter(is_wasm).collect();
    let [layer] = layers[..] else {
        return Err(RegistryError::LayerCount(layers.len()));
    };

    // The digest becomes part of a URL, so it must be plain hex.
    match layer.digest.strip_prefix("sha256:") {
        Some(hash) if hash.bytes().all(|byte| byte.is_ascii_hexdigit()) => Ok(layer),
        _ => Err(RegistryError::LayerDigest),
    }
}

/// The artifact's config blob, which describes a module or a component to other hosts.
fn wasm_config(wasm: &[u8]) -> Result<Vec<u8>, RegistryError> {
    let mut config = json!({
        "created": jiff::Timestamp::now().to_string(),
        "architecture": "wasm",
        "os": "wasip1",
        "layerDigests": [oci_digest(wasm)],
    });

    let is_module = wasm.starts_with(b"\0asm\x01\0\0\0");
    if !is_module {
        let Ok(DecodedWasm::Component(resolve, world)) = wit_component::decode(wasm) else {
            return Err(RegistryError::NotWebAssembly);
        };
        let world = &resolve.worlds[world];
        let name = |key| resolve.name_world_key(key);
        let imports: Vec<_> = world.imports.keys().map(name).collect();
        let exports: Vec<_> = world.exports.keys().map(name).collect();

        config["os"] = "wasip2".into();
        config["component"] = json!({ "imports": imports, "exports": exports });
    }
    Ok(config.to_string().into_bytes())
}

impl RegistryError {
    /// Turns each of the many ways in which a registry asks for a login into one error.
    fn suggest_login(self, reference: &Reference) -> Self {
        let is_refusal = match &self {
            Self::Download(error) | Self::Login(LoginError::TokenRequest(error)) => {
                matches!(error, DownloadError::Status(401 | 403))
            }
            Self::Upload(error) => is_refused_upload(error),
            _ => false,
        };

        if is_refusal {
            Self::Refused(reference.registry().to_owned())
        } else {
            self
        }
    }
}

fn is_refused_upload(error: &OciDistributionError) -> bool {
    match error {
        OciDistributionError::UnauthorizedError { .. }
        | OciDistributionError::AuthenticationFailure(_) => true,
        OciDistributionError::ServerError { code, .. } => matches!(code, 401 | 403),
        OciDistributionError::RegistryError { envelope, .. } => {
            envelope.errors.iter().any(|error| {
                matches!(
                    error.code,
                    OciErrorCode::Unauthorized | OciErrorCode::Denied
                )
            })
        }
        _ => false,
    }
}

impl From<OciDistributionError> for RegistryError {
    fn from(error: OciDistributionError) -> Self {
        Self::Upload(Box::new(error))
    }
}
