//! Setting up a [`Host`].

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use toolpen_policy::{ApprovalMode, Capability, Places};

use super::Host;
use super::reload::{ErrorListener, LiveSettings, SettingsSource};
use crate::call::Pipeline;
use crate::catalog::Catalog;
use crate::catalog::schema::Checker;
use crate::config::ConfigWatch;
use crate::config::flags::{Flags, Subject};
use crate::config::home::Home;
use crate::engine::cache::Cache;
use crate::engine::{Compiler, Engine, NativeError, NativeReply, NativeTool};
use crate::services::{Budgeted, CannedResponses, Model, Network, ServiceSetup};
use crate::store::ports::Ports;
use crate::store::{Store, StoreThreads};
use crate::types::error::{Error, IoContext};

/// The settings of a [`Host`]. Whatever is not set here comes from the user's config.
#[derive(Default)]
#[must_use]
pub struct HostBuilder {
    home: Option<Home>,
    config: Option<PathBuf>,
    workspace: Option<PathBuf>,
    plugin_directories: Vec<PathBuf>,
    native: Vec<NativeTool>,

    model: Option<Budgeted>,
    flags: Flags,
    compiler: Compiler,
    store_threads: StoreThreads,
    canned: Option<CannedResponses>,
    on_config_error: Option<ErrorListener>,
}

impl HostBuilder {
    /// Uses this home in place of [`Home::locate`].
    pub fn home(mut self, home: Home) -> Self {
        self.home = Some(home);
        self
    }

    /// Reads this config file, which must exist, in place of the home's.
    pub fn config(mut self, file: impl Into<PathBuf>) -> Self {
        self.config = Some(file.into());
        self
    }

    /// Sets the directory that `.` means to tools. The default is the current
    /// directory, unless that is `/` or the user's home: then there is none.
    pub fn workspace(mut self, directory: impl Into<PathBuf>) -> Self {
        self.workspace = Some(directory.into());
        self
    }

    /// Loads plugins from this directory as well as from the home's.
    pub fn plugins(mut self, directory: impl Into<PathBuf>) -> Self {
        self.plugin_directories.push(directory.into());
        self
    }

    /// Adds a trusted tool that runs in this process. `manifest` is one entry of a manifest's
    /// `tools`, which [`open`](Self::open) checks, and `function` takes the arguments once they
    /// have passed its schema.
    ///
    /// Its calls are validated, approved, timed, checked and logged as a plugin's are, and a panic
    /// is a failed call. But nothing confines the function: its `capabilities` are only asked for,
    /// and its effects are neither staged nor undone. A timeout or a cancellation drops its future,
    /// so it must not block.
    pub fn tool<A, R, F>(
        mut self,
        manifest: serde_json::Value,
        function: impl Fn(A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        R: Into<NativeReply>,
        F: Future<Output = Result<R, NativeError>> + Send,
    {
        self.native.push(NativeTool::new(manifest, function));
        self
    }

    /// Sets when to ask.
    pub fn approval(mut self, mode: ApprovalMode) -> Self {
        self.flags.approval = Some(mode);
        self
    }

    /// Limits every session to the tools of this entry under `[toolsets]` in the config.
    pub fn toolset(mut self, name: impl Into<String>) -> Self {
        self.flags.toolset = Some(name.into());
        self
    }

    /// Serves the `model` capability with `model` in place of the config's, up to `tokens` in each
    /// call.
    pub fn model(mut self, model: impl Model, tokens: u64) -> Self {
        self.model = Some(Budgeted::new(model, tokens));
        self
    }

    /// Sets the time limit of every call.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.flags.timeout = Some(timeout);
        self
    }

    /// Grants a capability for as long as the host lives.
    pub fn allow(mut self, subject: Subject, capability: Capability) -> Self {
        self.flags.allow.push((subject, capability));
        self
    }

    /// Forbids a capability, whatever grants it. While `subject` names no plugin or tool, every
    /// call fails.
    pub fn deny(mut self, subject: Subject, capability: Capability) -> Self {
        self.flags.deny.push((subject, capability));
        self
    }

    /// Compiles plugins by running `program` with the argument
    /// [`COMPILE_COMMAND`](crate::COMPILE_COMMAND), on which it must call
    /// [`compile_child`](crate::compile_child). The `toolpen` binary does.
    ///
    /// The program also runs the checks against a plugin's schema that could be slow. Without a
    /// program, both happen on a thread of this process, which can be given up on but neither
    /// stopped nor limited in memory.
    pub fn compiler(mut self, program: impl Into<PathBuf>) -> Self {
        self.compiler.program = Some(program.into());
        self
    }

    /// Calls `notice` with a plugin's name when it starts to compile, and drops what `notice`
    /// returned when the compiling ends.
    pub fn while_compiling<T: Send + 'static>(
        mut self,
        notice: impl Fn(&str) -> T + Send + Sync + 'static,
    ) -> Self {
        self.compiler.notice = Some(Box::new(move |plugin| Box::new(notice(plugin))));
        self
    }

    /// Cuts plugins off from the network, for tests. TCP is refused, and each HTTP request that its
    /// grants allow is answered by `reply`, which takes the method and URL. Where that gives
    /// `None`, the request fails.
    pub fn offline(
        mut self,
        reply: impl Fn(&str, &str) -> Option<http::Response<Vec<u8>>> + Send + Sync + 'static,
    ) -> Self {
        self.canned = Some(Box::new(reply));
        self
    }

    /// Prepares for one call and no more. No pool or spare instance is made, and
    /// [`allow`](Self::allow) holds for whatever bytes the plugin has now, unpinned.
    pub fn single_call(mut self) -> Self {
        self.flags.single_call = true;
        self
    }

    /// Does the store's work on the thread that asks for it, which may then block.
    ///
    /// This is for a program that does one thing and exits. It saves starting a thread, and a
    /// commit that has begun always runs to its end.
    pub fn blocking_store(mut self) -> Self {
        self.store_threads = StoreThreads::Callers;
        self
    }

    /// Calls `listener` when an edit breaks the config file. The last good version stays in force.
    pub fn on_config_error(mut self, listener: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        self.on_config_error = Some(Box::new(listener));
        self
    }

    /// Reads the config and the plugin directories. No plugin is compiled or run.
    ///
    /// A commit or an install that a crash interrupted is taken back first.
    pub fn open(self) -> Result<Host, Error> {
        let is_long_lived = !self.flags.single_call;
        if !is_long_lived {
            // Without the thread, the call does the same work itself.
            let _ = std::thread::Builder::new().spawn(Checker::warm_up);
        }

        let home = self.home.map_or_else(Home::locate, Ok)?;
        let config_path = self.config.as_ref().unwrap_or(&home.config);
        let config_path = std::path::absolute(config_path).cannot("find", config_path)?;
        let (watch, config) = ConfigWatch::open(config_path, self.config.is_some())?;

        let places = places(self.workspace.as_deref())?;
        let plugin_directories = plugin_directories(&home, &self.plugin_directories)?;
        let mut own_paths = plugin_directories.clone();
        for path in [
            &home.config,
            &home.lockfile(),
            &home.data,
            &home.cache,
            watch.path(),
        ] {
            own_paths.push(real_path(path)?);
        }

        let cache = Cache::new(home.cache.clone());
        let store = Store::new(home.data.clone(), self.store_threads);
        let setup = ServiceSetup {
            network: Network::new(Ports::of(&home), self.canned),
            store: store.clone(),
            budget: Arc::default(),
            model: self.model,
            home,
            places,
            own_paths,
        };

        let source = SettingsSource {
            watch,
            flags: self.flags.into(),
            setup,
        };
        let settings = source.load(&config)?;
        if let Some(toolset) = &source.flags.toolset {
            settings.config().check_toolset(toolset)?;
        }

        // This comes before the plugins are read, because an interrupted install may restore some.
        store.recover()?;

        let engine = Engine::new(
            settings.services().clone(),
            cache.clone(),
            self.compiler,
            is_long_lived,
        );
        let catalog = Catalog::scan(plugin_directories, self.native, cache, engine.clone())?;
        let settings = LiveSettings::new(
            source,
            settings,
            engine.clone(),
            catalog.clone(),
            self.on_config_error,
        );

        Ok(Host {
            settings: settings.into(),
            pipeline: Pipeline::new(catalog.clone(), engine, store.clone()).into(),
            catalog,
            store,
        })
    }
}

/// The user's home, and the workspace: the one that was named, or else the current directory
/// unless that is the root or the home.
fn places(named: Option<&Path>) -> Result<Places, Error> {
    let home = std::env::home_dir().and_then(|directory| directory.canonicalize().ok());

    let workspace = match named {
        Some(named) => Some(existing_directory(named, "use the workspace")?),
        None => std::env::current_dir()
            .ok()
            .filter(|current| current.parent().is_some() && Some(current) != home.as_ref()),
    };

    Ok(Places { workspace, home })
}

fn plugin_directories(home: &Home, named: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let mut directories = vec![real_path(&home.plugins)?];

    for directory in named {
        let directory = existing_directory(directory, "load plugins from")?;
        if !directories.contains(&directory) {
            directories.push(directory);
        }
    }

    Ok(directories)
}

fn existing_directory(path: &Path, action: &'static str) -> Result<PathBuf, Error> {
    // The final `/` makes the system refuse what is not a directory.
    path.join("").canonicalize().cannot(action, path)
}

fn real_path(path: &Path) -> Result<PathBuf, Error> {
    let absolute = std::path::absolute(path).cannot("find", path)?;
    Ok(toolpen_files::real_path(&absolute, None))
}
