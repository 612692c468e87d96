//! The library's front: [`Host`], [`Session`], and the shapes of model APIs.

pub(crate) mod api;
mod builder;
mod changes;
mod grants;
mod install;
mod reload;
mod secrets;
mod session;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use tokio::sync::watch;

pub use self::builder::HostBuilder;
pub use self::install::{Installation, PluginChange, Succession};
use self::reload::LiveSettings;
pub use self::session::Session;
use crate::call::approval::{self, GivenAnswer};
use crate::call::{Pipeline, Settings, unmatched_sections};
use crate::catalog::{CHECK_ARGUMENTS, CHECK_OUTPUT, Catalog, Listing, Plugin};
use crate::config::home::Home;
use crate::config::tokens::Token;
use crate::engine::{COMPILE, serve_job};
use crate::store::Store;
use crate::store::audit::LogFilter;
use crate::store::ports::{PortClaim, Ports};
use crate::types::audit::AuditEntry;
use crate::types::caller::Caller;
use crate::types::error::Error;
use crate::types::limits::Limits;
use crate::types::question::{Answer, Question};
use crate::types::text::nearest;

/// A catalog of tools and the sandbox that runs them. Clones are handles to the same host.
///
/// The host follows edits of its config file. Its `async` methods need a Tokio runtime with I/O and
/// time enabled.
#[derive(Clone)]
pub struct Host {
    settings: Arc<LiveSettings>,
    pipeline: Arc<Pipeline>,
    catalog: Arc<Catalog>,
    store: Store,
}

impl Host {
    /// Starts to set up a host.
    pub fn builder() -> HostBuilder {
        HostBuilder::default()
    }

    /// Where the host's own files are.
    pub fn home(&self) -> &Home {
        &self.settings.setup().home
    }

    /// The directory that `.` means to tools, if there is one.
    pub fn workspace(&self) -> Option<&Path> {
        self.settings.setup().places.workspace.as_deref()
    }

    /// The limits, as the config gave them when it was last read.
    pub fn limits(&self) -> Arc<Limits> {
        self.settings.last().config().limits.clone()
    }

    /// The entries under `[tokens]` in the config, by name, for a server to check its callers by.
    pub async fn tokens(&self) -> Arc<BTreeMap<String, Token>> {
        self.settings().await.config().tokens.clone()
    }

    /// What is wrong with the config file, if an edit has broken it. The last good version stays in
    /// force until then.
    pub async fn config_error(&self) -> Option<Arc<Error>> {
        self.settings.current().await.error
    }

    /// Marks `port` as that of a listener of Toolpen's own.
    ///
    /// While the claim lives, no plugin in any process that shares this home can reach that port on
    /// an address that is not public, whatever it holds.
    pub fn claim_port(&self, port: u16) -> Result<PortClaim, Error> {
        Ports::of(self.home()).claim(port)
    }

    /// A new caller. Its `session` answers end when it is dropped.
    pub fn session(&self) -> Session {
        Session::new(self.clone(), Caller::anonymous())
    }

    /// The caller called `name`, which is the same one in every process. Its `session` answers last
    /// an hour.
    pub fn named_session(&self, name: &str) -> Session {
        Session::new(self.clone(), Caller::named(name))
    }

    /// Every tool, plugin and broken file. An unstamped plugin is compiled the first time that it
    /// is seen.
    pub async fn listing(&self) -> Arc<Listing> {
        self.catalog.complete().await
    }

    /// The plugin of this name, or the one that has a tool of this name.
    pub async fn plugin(&self, name: &str) -> Result<Arc<Plugin>, Error> {
        let listing = self.listing().await;
        if let Some(plugin) = listing
            .plugin(name)
            .or_else(|| listing.tool(name).map(|tool| tool.plugin()))
        {
            return Ok(plugin.clone());
        }

        if let Some(broken) = listing.broken().iter().find(|broken| broken.name == name) {
            return Err(Error::BrokenPlugin {
                path: broken.path.clone(),
                reason: broken.reason.clone(),
            });
        }

        let names = listing.plugins().iter().map(|plugin| plugin.name());
        Err(Error::UnknownPlugin {
            name: name.to_owned(),
            nearest: nearest(name, names).map(Into::into),
        })
    }

    /// Follows the plugin directories from now on. The receiver sees each new listing, and is also
    /// woken when an edit of `[toolsets]` is noticed.
    pub fn watch(&self) -> Result<watch::Receiver<Arc<Listing>>, Error> {
        self.catalog.watch()
    }

    /// The questions that wait for an answer, from any process, oldest first.
    pub async fn pending(&self) -> Result<Vec<Question>, Error> {
        let waiting = self
            .store
            .read(|transaction| transaction.waiting_questions())
            .await?;
        Ok(waiting.into_iter().map(|(question, _)| question).collect())
    }

    /// Answers a waiting question, and returns it. `by` says who answered, for the audit log.
    ///
    /// Approved changes are committed at once. If they cannot be, or the config now forbids them,
    /// this fails with
    /// [`Error::NotCommitted`] and grants nothing. The question is then gone if the files have
    /// changed since it was asked, and otherwise still waits.
    pub async fn answer(&self, id: &str, answer: &Answer, by: &str) -> Result<Question, Error> {
        let given = GivenAnswer {
            question: id.to_owned(),
            answer: answer.clone(),
            by: by.to_owned(),
        };
        let mut settings = self.settings().await;

        // Changes are checked against the rules of their own host, whichever host approves them.
        let id = id.to_owned();
        let waiting = self
            .store
            .read(move |transaction| transaction.waiting_question(&id))
            .await?;
        if let Some((question, _)) =
            waiting.filter(|(question, _)| question.is_about_changes() && !answer.is_denial())
        {
            settings = self.settings.of_asker(settings, &question)?;
        }

        let (question, _) = approval::answer(&self.store, &settings, given, None).await?;
        Ok(question)
    }

    /// The newest `limit` entries of the audit log that `keep` accepts, newest first.
    pub fn log(
        &self,
        limit: usize,
        keep: impl FnMut(&AuditEntry) -> bool,
    ) -> Result<Vec<AuditEntry>, Error> {
        self.search_log(&LogFilter::default(), limit, keep)
    }

    /// Like [`log`](Self::log), among only the entries that pass `filter`.
    pub fn search_log(
        &self,
        filter: &LogFilter,
        limit: usize,
        keep: impl FnMut(&AuditEntry) -> bool,
    ) -> Result<Vec<AuditEntry>, Error> {
        self.store.audit().newest(filter, limit, keep)
    }

    /// One message for each `[plugins.NAME]` or `[tools.NAME]` in the config that applies to
    /// nothing.
    pub async fn unmatched_config(&self) -> Vec<String> {
        unmatched_sections(self.settings().await.config(), &*self.listing().await)
    }

    /// Opens the store, creating it if need be, takes its write lock, and reads all of it.
    pub async fn check_store(&self) -> Result<(), Error> {
        self.store.write(|_, _| Ok(())).await?;
        self.store
            .read(|transaction| transaction.check_integrity())
            .await
    }

    /// Starts and ends an OS sandbox like those that native commands run in.
    pub async fn check_os_sandbox(&self) -> Result<(), Error> {
        self.settings().await.services().check_os_sandbox().await
    }

    /// Waits for the writes that dropped calls and sessions have left running, such as a cancelled
    /// commit that is being rolled back.
    ///
    /// Call this before the process exits. Otherwise the next host to start rolls such a commit
    /// back, and what a session left behind stays until it expires.
    pub async fn flush(&self) {
        self.store.flush().await;
    }

    /// The settings in force, after looking for an edit of the config.
    async fn settings(&self) -> Arc<Settings> {
        self.settings.current().await.settings
    }
}

/// Does the work of a program that was named to [`HostBuilder::compiler`] and finds
/// [`COMPILE_COMMAND`](crate::COMPILE_COMMAND) as its first argument. Return the result from
/// `main`.
pub fn compile_child() -> ExitCode {
    serve_job(&[COMPILE, CHECK_ARGUMENTS, CHECK_OUTPUT])
}
