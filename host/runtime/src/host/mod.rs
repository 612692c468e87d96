//! The host: what sessions, commands and pages all go through.

pub(crate) mod api;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::sync::watch;
use toolpen_policy::Places;

use crate::audit::{Audit, AuditEntry, LogFilter};
use crate::builder::HostBuilder;
use crate::catalog::{Catalog, Listing, Plugin};
use crate::config::Config;
use crate::config::home::Home;
use crate::config::tokens::Token;
use crate::config::toolset::Toolset;
use crate::engine::Sandbox;
use crate::ports::{PortClaim, Ports};
use crate::services::model::Budgeted;
use crate::services::secrets::SecretCache;
use crate::services::sql::Databases;
use crate::session::Session;
use crate::store::Store;
use crate::terms::Flags;
use crate::types::error::Error;
use crate::types::limits::Limits;
use crate::types::text::{nearest, new_id};

/// A catalog of tools and the sandbox that runs them. Clones are handles to the same host.
///
/// Its `async` methods need a Tokio runtime with I/O and time enabled.
#[derive(Clone)]
pub struct Host {
    pub(crate) shared: Arc<Shared>,
}

pub(crate) struct Shared {
    pub home: Home,
    pub config: Config,
    pub flags: Flags,
    /// Set once every deny rule is known to be for a real name.
    pub denials_checked: AtomicBool,
    pub model: Option<Budgeted>,
    pub toolset: Option<Toolset>,
    pub places: Places,
    pub catalog: Arc<Catalog>,
    pub sandbox: Arc<Sandbox>,
    pub store: Store,
    pub secrets: SecretCache,
    pub databases: Arc<Databases>,
    pub audit: Audit,
}

impl Host {
    /// Starts to set up a host.
    pub fn builder() -> HostBuilder {
        HostBuilder::default()
    }

    pub(crate) fn new(shared: Shared) -> Self {
        Self {
            shared: Arc::new(shared),
        }
    }

    /// Where its own files are.
    pub fn home(&self) -> &Home {
        &self.shared.home
    }

    /// The directory that `.` means to tools, if there is one.
    pub fn workspace(&self) -> Option<&Path> {
        self.shared.places.workspace.as_deref()
    }

    /// The limits in force.
    pub fn limits(&self) -> &Limits {
        &self.shared.config.limits
    }

    /// The entries under `[tokens]` in the config, by name.
    #[doc(hidden)]
    pub fn tokens(&self) -> &BTreeMap<String, Token> {
        &self.shared.config.tokens
    }

    /// Marks `port` as that of a listener of Toolpen's own. While the claim lives, no plugin in any
    /// process that shares this home can reach that port on an address that is not public, whatever it holds.
    #[doc(hidden)]
    pub fn claim_port(&self, port: u16) -> Result<PortClaim, Error> {
        Ports::of(self.home()).claim(port)
    }

    /// A new caller. Its `session` answers end when it is dropped.
    pub fn session(&self) -> Session {
        Session::new(self.clone(), new_id(), false)
    }

    /// The caller called `name`, which is the same one in every process. Its `session` answers last an hour.
    pub fn named_session(&self, name: &str) -> Session {
        Session::new(self.clone(), name.to_owned(), true)
    }

    /// Every tool, plugin and broken file. An unstamped plugin is compiled the first time that it is seen.
    pub async fn listing(&self) -> Arc<Listing> {
        self.shared.catalog.complete().await
    }

    /// The plugin of this name, or the one that has a tool of this name.
    pub async fn plugin(&self, name: &str) -> Result<Arc<Plugin>, Error> {
        let listing = self.listing().await;
        let by_name = listing
            .plugins()
            .iter()
            .find(|plugin| plugin.name() == name);
        if let Some(plugin) = by_name.or_else(|| listing.tool(name).map(|tool| tool.plugin())) {
            return Ok(plugin.clone());
        }
        if let Some(broken) = listing.broken().iter().find(|broken| broken.name == name) {
            return Err(Error::Invalid(broken.to_string()));
        }
        let hint = nearest(name, listing.plugins().iter().map(|plugin| plugin.name())).map_or_else(
            || "`toolpen list` shows them".into(),
            |near| format!("Did you mean `{near}`?"),
        );
        Err(Error::Invalid(format!(
            "there is no plugin `{name}`. {hint}"
        )))
    }

    /// Follows the plugin directories from now on. The receiver sees each new listing.
    pub fn watch(&self) -> Result<watch::Receiver<Arc<Listing>>, Error> {
        self.shared.catalog.watch()
    }

    /// The component `wasm` with its manifest stamped in, so that listing it compiles nothing, and what it is.
    ///
    /// The result is compiled into the cache, ready for its first call.
    pub async fn stamp(&self, name: &str, wasm: Vec<u8>) -> Result<(Vec<u8>, Arc<Plugin>), Error> {
        self.shared
            .catalog
            .stamp(name, wasm)
            .await
            .map_err(|reason| Error::Invalid(format!("`{name}`: {reason}")))
    }

    /// The newest `limit` entries of the audit log that `keep` accepts, newest first.
    pub fn log(
        &self,
        limit: usize,
        keep: impl FnMut(&AuditEntry) -> bool,
    ) -> Result<Vec<AuditEntry>, Error> {
        self.search_log(&LogFilter::default(), limit, keep)
    }

    /// The same, among only the entries that fit `clues`.
    pub fn search_log(
        &self,
        clues: &LogFilter,
        limit: usize,
        keep: impl FnMut(&AuditEntry) -> bool,
    ) -> Result<Vec<AuditEntry>, Error> {
        self.shared.audit.newest(clues, limit, keep)
    }
}
