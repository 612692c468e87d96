//! Plugins in OCI registries, in the CNCF layout for WebAssembly artifacts.
//!
//! The layout allows one layer, so a sidecar and a signature travel as annotations of the manifest.

use std::collections::BTreeMap;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use http::header::{ACCEPT, HeaderValue};
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest};
use oci_client::{Client, Reference, RegistryOperation};
use serde_json::json;
use url::Url;
use wit_component::DecodedWasm;

use super::digest::{check_digest, digest};
use super::download::{Downloader, Refused, STALL, USER_AGENT, check_size, is_loopback};
use super::login::Login;
use super::source::{Fetched, Source};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";
/// What tools wrote before the CNCF layout.
const OLDER_LAYER_TYPES: [&str; 2] = [
    "application/vnd.wasm.content.layer.v1+wasm",
    "application/vnd.module.wasm.content.layer.v1+wasm",
];
const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.oci.image.index.v1+json";
const MANIFEST_LIMIT: u64 = 4 << 20;
const SIDECAR: &str = "toolpen.sidecar";
const SIGNATURE: &str = "toolpen.minisig";

/// Parses `[oci://]HOST/NAME[:TAG][@DIGEST]`.
pub fn reference(text: &str) -> Result<Reference> {
    let text = text.strip_prefix("oci://").unwrap_or(text);
    let (host, _) = text
        .split_once('/')
        .context("a reference must name its registry: HOST/NAME:TAG")?;
    ensure!(
        !host.contains('@'),
        "a reference may not hold credentials. Use `docker login`"
    );
    let reference: Reference = text
        .parse()
        .map_err(|error| anyhow!("{error}. Write HOST/NAME:TAG or HOST/NAME@sha256:DIGEST"))?;
    // The parser takes whatever does not look like a host for an account on Docker Hub.
    ensure!(
        host == "localhost" || host.contains(['.', ':']),
        "a reference must name its registry: HOST/NAME:TAG"
    );
    Ok(reference)
}

/// Fetches a plugin of at most `limit` bytes, and checks every digest on the way to it.
pub async fn pull(reference: &Reference, limit: u64) -> Result<Fetched> {
    Registry::of(reference)?
        .pull(limit)
        .await
        .map_err(|error| explained(error, reference))
}

/// Uploads a plugin with its sidecar and signature, and gives the digest of its manifest.
pub async fn push(reference: &Reference, plugin: Fetched) -> Result<String> {
    Registry::of(reference)?
        .push(plugin)
        .await
        .map_err(|error| explained(error, reference))
}

struct Registry<'a> {
    reference: &'a Reference,
    origin: Url,
}

impl<'a> Registry<'a> {
    fn of(reference: &'a Reference) -> Result<Self> {
        let host = reference.resolve_registry();
        let secure = Url::parse(&format!("https://{host}"))?;
        let origin = if is_loopback(&secure) {
            Url::parse(&format!("http://{host}"))?
        } else {
            secure
        };
        Ok(Self { reference, origin })
    }

    async fn login(&self) -> Result<Login> {
        Login::to(self.reference.resolve_registry(), &self.origin).await
    }

    /// For pulling. oci-client would read a manifest of any size, and follow a redirect anywhere.
    async fn downloader(&self) -> Result<Downloader> {
        let mut headers = self
            .login()
            .await?
            .for_pulling(self.reference.repository())
            .await?;
        headers.insert(ACCEPT, HeaderValue::from_static(MANIFEST_TYPES));
        Downloader::new(&self.origin, headers)
    }

    /// For pushing.
    async fn uploader(&self) -> Result<Client> {
        let login = self.login().await?;
        let mut config = ClientConfig {
            user_agent: USER_AGENT,
            connect_timeout: Some(STALL),
            // This one includes the time that it takes to upload a chunk.
            read_timeout: Some(4 * STALL),
            ..Default::default()
        };
        if is_loopback(&self.origin) {
            config.protocol = ClientProtocol::Http;
            // The environment's proxy would see the password, and only naming another turns it off.
            config.https_proxy = Some(self.origin.to_string());
            config.no_proxy = Some("*".to_owned());
        }
        let client = Client::try_from(config)?;
        client
            .auth(self.reference, &login.credentials, RegistryOperation::Push)
            .await?;
        Ok(client)
    }

    fn url(&self, kind: &str, name: &str) -> Result<Url> {
        Ok(self.origin.join(&format!(
            "/v2/{}/{kind}/{name}",
            self.reference.repository()
        ))?)
    }

    async fn pull(&self, limit: u64) -> Result<Fetched> {
        let downloader = self.downloader().await?;
        let version = self
            .reference
            .digest()
            .or(self.reference.tag())
            .unwrap_or("latest");
        let manifest = downloader
            .get(self.url("manifests", version)?, MANIFEST_LIMIT)
            .await?;
        if let Some(expected) = self.reference.digest() {
            check_digest("the manifest", &manifest, expected)?;
        }
        let pinned = Source::Oci(self.reference.clone_with_digest(digest(&manifest)));
        let manifest: OciImageManifest =
            serde_json::from_slice(&manifest).context("it is not a WebAssembly artifact")?;

        let layer = wasm_layer(&manifest)?;
        check_size(layer.size.try_into().unwrap_or(u64::MAX), limit)?;
        let wasm = downloader
            .get(self.url("blobs", &layer.digest)?, limit)
            .await?;
        check_digest("the layer", &wasm, &layer.digest)?;

        let mut annotations = manifest.annotations.unwrap_or_default();
        let sidecar = annotations.remove(SIDECAR).map(String::into_bytes);
        Ok(Fetched {
            wasm,
            sidecar,
            signature: annotations.remove(SIGNATURE),
            pinned,
        })
    }

    async fn push(&self, plugin: Fetched) -> Result<String> {
        let config = Config::new(wasm_config(&plugin.wasm)?, CONFIG_TYPE.to_owned(), None);
        let title = (
            "org.opencontainers.image.title".to_owned(),
            format!("{}.wasm", plugin.pinned.default_name()),
        );
        let layer = ImageLayer::new(plugin.wasm, LAYER_TYPE.to_owned(), Some([title].into()));
        let sidecar = plugin
            .sidecar
            .map(String::from_utf8)
            .transpose()
            .context("its .toml file is not UTF-8")?;
        let annotations: BTreeMap<_, _> = [(SIDECAR, sidecar), (SIGNATURE, plugin.signature)]
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?)))
            .collect();
        let mut manifest =
            OciImageManifest::build(std::slice::from_ref(&layer), &config, Some(annotations));
        manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.to_owned());

        let client = self.uploader().await?;
        client
            .push_blob(self.reference, config.data, &manifest.config.digest)
            .await?;
        client
            .push_blob(self.reference, layer.data, &wasm_layer(&manifest)?.digest)
            .await?;
        // Sent raw, so that the digest is of bytes that we hold rather than the registry's word.
        let manifest = serde_json::to_vec(&manifest)?;
        let digest = digest(&manifest);
        client
            .push_manifest_raw(
                self.reference,
                manifest,
                HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE),
            )
            .await?;
        Ok(digest)
    }
}

fn wasm_layer(manifest: &OciImageManifest) -> Result<&OciDescriptor> {
    let is_wasm = |layer: &&OciDescriptor| {
        layer.media_type == LAYER_TYPE || OLDER_LAYER_TYPES.contains(&&*layer.media_type)
    };
    let layers: Vec<_> = manifest.layers.iter().filter(is_wasm).collect();
    let [layer] = layers[..] else {
        bail!(
            "it is not a WebAssembly artifact: it has {} layers of type {LAYER_TYPE}, not one",
            layers.len()
        );
    };
    // The digest becomes part of a URL.
    let is_hex = |hash: &str| hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    ensure!(
        layer.digest.strip_prefix("sha256:").is_some_and(is_hex),
        "its layer's digest is not a SHA-256"
    );
    Ok(layer)
}

fn wasm_config(wasm: &[u8]) -> Result<Vec<u8>> {
    let created = jiff::Timestamp::now().to_string();
    let mut config = json!({"created": created, "architecture": "wasm", "os": "wasip1", "layerDigests": [digest(wasm)]});
    let is_module = wasm.starts_with(b"\0asm\x01\0\0\0");
    if !is_module {
        let Ok(DecodedWasm::Component(resolve, world)) = wit_component::decode(wasm) else {
            bail!("it is not a WebAssembly component or module. Build it with `toolpen build`");
        };
        let world = &resolve.worlds[world];
        let [imports, exports] = [&world.imports, &world.exports].map(|items| {
            items
                .keys()
                .map(|key| resolve.name_world_key(key))
                .collect::<Vec<_>>()
        });
        config["os"] = "wasip2".into();
        config["component"] = json!({"imports": imports, "exports": exports});
    }
    Ok(serde_json::to_vec(&config)?)
}

/// Rewords the many ways in which a registry asks for a login.
fn explained(error: Error, reference: &Reference) -> Error {
    let needs_login = match error.downcast_ref() {
        Some(
            OciDistributionError::UnauthorizedError { .. }
            | OciDistributionError::AuthenticationFailure(_),
        ) => true,
        Some(OciDistributionError::ServerError { code, .. }) => matches!(code, 401 | 403),
        Some(OciDistributionError::RegistryError { envelope, .. }) => envelope
            .errors
            .iter()
            .any(|it| matches!(it.code, OciErrorCode::Unauthorized | OciErrorCode::Denied)),
        _ => matches!(error.downcast_ref(), Some(Refused(401 | 403))),
    };
    if !needs_login {
        return error;
    }
    let host = reference.registry();
    anyhow!(
        "the registry refused access (401 or 403). Check the name, and log in with `docker login {host}`"
    )
}
