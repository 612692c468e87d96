//! The catalog: which plugins exist and what tools they have. It follows changes to their files.

mod check;
mod error;
mod listing;
mod load;
mod native;
mod plugin;
pub(crate) mod schema;
mod search;
mod sections;
mod sidecar;
mod stamp;
mod watch;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch::Sender;

pub(crate) use self::check::{CHECK_ARGUMENTS, CHECK_OUTPUT, CheckFailure, SchemaCheck};
pub(crate) use self::error::PluginError;
pub use self::listing::{Broken, Listing, RESERVED_NAMES};
use self::load::{Fingerprints, LoadState, Loader};
pub use self::plugin::{Plugin, Tool};
use crate::engine::cache::Cache;
use crate::engine::{Engine, NativeTool};
use crate::types::error::Error;

pub(crate) struct Catalog {
    directories: Vec<PathBuf>,
    loader: Loader,
    built_in: Vec<Result<Arc<Plugin>, Broken>>,
    /// Each file as it was last read, so that an unchanged plugin keeps its compiled code.
    files: Mutex<HashMap<PathBuf, PluginFile>>,
    listing: Sender<Arc<Listing>>,
    /// This is held while unstamped plugins are described, so that each is described once.
    describing: tokio::sync::Mutex<()>,
    watcher: Mutex<Option<notify::RecommendedWatcher>>,
}

#[derive(Clone)]
struct PluginFile {
    fingerprints: Fingerprints,
    state: LoadState,
}

impl Catalog {
    /// Lists the built-in plugins, the native tools and the plugins in `directories`.
    pub fn scan(
        directories: Vec<PathBuf>,
        native: Vec<NativeTool>,
        cache: Cache,
        engine: Arc<Engine>,
    ) -> Result<Arc<Self>, Error> {
        let loader = Loader { cache, engine };
        let mut built_in = loader.load_built_in();
        native::add(&mut built_in, native)?;

        let catalog = Self {
            directories,
            built_in,
            loader,
            files: Mutex::default(),
            listing: Sender::default(),
            describing: tokio::sync::Mutex::default(),
            watcher: Mutex::default(),
        };
        catalog.rescan();

        Ok(Arc::new(catalog))
    }

    /// The tool listed as `name`. Only a name that is not known yet waits for unstamped plugins to
    /// be described.
    pub async fn find(&self, name: &str) -> Option<Arc<Tool>> {
        let known = self.listing.borrow().tool(name).cloned();
        if known.is_some() {
            known
        } else {
            self.complete().await.tool(name).cloned()
        }
    }

    /// Wakes whoever watches the listing, although it is the same, because callers now see other
    /// parts of it.
    pub fn notify_watchers(&self) {
        self.listing.send_modify(|_| {});
    }

    /// The listing, once every unstamped plugin has been described.
    pub async fn complete(&self) -> Arc<Listing> {
        if !self.listing.borrow().is_complete() {
            let _guard = self.describing.lock().await;
            let files = self.files.lock().clone();
            let descriptions = files
                .into_iter()
                .map(|(path, file)| self.describe(path, file));
            futures::future::join_all(descriptions).await;
        }

        self.listing.borrow().clone()
    }

    /// See [`Loader::stamp`].
    pub async fn stamp(
        &self,
        name: &str,
        wasm: Vec<u8>,
    ) -> Result<(Vec<u8>, Arc<Plugin>), PluginError> {
        self.loader.stamp(name, wasm).await
    }

    /// See [`Loader::preview`].
    pub async fn preview(
        &self,
        name: &str,
        wasm: Vec<u8>,
        sidecar: Option<&[u8]>,
    ) -> Result<Arc<Plugin>, PluginError> {
        self.loader.preview(name, wasm, sidecar).await
    }

    async fn describe(&self, path: PathBuf, file: PluginFile) {
        let LoadState::Undescribed(code) = file.state else {
            return;
        };
        let described = self.loader.describe(code).await;

        // The file may have been replaced while it was being compiled.
        let mut files = self.files.lock();
        if let Some(current) = files.get_mut(&path)
            && current.fingerprints == file.fingerprints
        {
            current.state = described;
            self.publish(&files);
        }
    }

    /// Reads the directories again. This compiles nothing.
    fn rescan(&self) {
        let known = self.files.lock().clone();

        let mut found = HashMap::new();
        for directory in &self.directories {
            for (path, fingerprints) in load::plugin_files(directory) {
                let state = match known.get(&path) {
                    Some(file) if file.fingerprints == fingerprints => file.state.clone(),
                    _ => self.loader.load_file(&path, &fingerprints),
                };
                found.insert(
                    path,
                    PluginFile {
                        fingerprints,
                        state,
                    },
                );
            }
        }

        let mut files = self.files.lock();
        *files = found;
        self.publish(&files);
    }

    /// Replaces the listing. Its watchers are woken only if the tools have changed.
    fn publish(&self, files: &HashMap<PathBuf, PluginFile>) {
        let files = files
            .iter()
            .map(|(path, file)| (path.as_path(), &file.state));
        let next = Listing::new(&self.built_in, files, &self.listing.borrow());

        self.listing.send_if_modified(|listing| {
            let previous = std::mem::replace(listing, Arc::new(next));
            !listing.has_same_tools(&previous)
        });
    }
}
