//! Adds, updates, removes, signs and publishes Toolpen's plugins.
//!
//! Every change takes three steps. An [`Installer`] prepares an [`Offer`], which fetches, verifies
//! and compiles the plugin but changes nothing. The embedder shows the offer to a person. The
//! installer then commits the accepted offers, all or nothing. This crate prints nothing.
//!
//! ```no_run
//! use toolpen_install::{AddRequest, Installer};
//! use toolpen_runtime::{Home, Host};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let installer = Installer::open(Home::locate()?, Host::builder(), |_progress| {}).await?;
//! let request = AddRequest::new("registry.example.org/acme/notes:1".parse()?);
//! let offer = installer.prepare_add(request).await?;
//!
//! for tool in &offer.plugin().manifest().tools {
//!     println!("{} requests {:?}", tool.name, tool.capabilities);
//! }
//! installer.commit(vec![offer], "my-app").await?;
//! # Ok(())
//! # }
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Add | [`Installer::prepare_add`] |
//! | Update or roll back | [`Installer::prepare_update`], [`Installer::prepare_rollback`] |
//! | Follow a lockfile | [`Lockfile::read`], [`Installer::prepare_sync`] |
//! | Remove | [`Installer::prepare_removal`] |
//! | Publish | [`Publication`], [`SecretKey`], [`KeyFiles`] |
//!
//! A *sidecar* is the `NAME.toml` file beside a plugin's `NAME.wasm`. A sidecar that the user wrote
//! or edited is never deleted or overwritten: see [`UserSidecar`].

mod digest;
mod error;
mod fetch;
mod installer;
mod keys;
mod legacy_journal;
mod links;
mod lockfile;
mod package;
mod progress;
mod publish;
mod source;

pub use digest::DigestMismatch;
pub use error::{Error, Operation, PrepareError};
pub use fetch::{DownloadError, FetchError, FileError, LoginError, RegistryError, TooLarge};
pub use installer::{AddRequest, Handover, Installer, Offer, Prepared, Removal, UserSidecar};
pub use keys::{KeyError, KeyFiles, PublicKey, SecretKey, SignatureError};
pub use legacy_journal::recover_legacy_install;
pub use links::follow_links;
pub use lockfile::{InvalidName, LockMismatch, LockedPlugin, Lockfile, LockfileError};
pub use progress::Progress;
pub use publish::{Publication, PublishError};
pub use source::{Source, SourceError, UnsafeUrl};
