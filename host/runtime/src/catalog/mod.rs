//! The catalog: which plugins exist, what tools they have, and keeping up as their files change.

mod check;
mod listing;
mod load;
mod native;
mod plugin;
pub(crate) mod schema;
mod search;
mod sections;
mod sidecar;
mod watch;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch::Sender;

pub(crate) use self::check::{CHECK_ARGUMENTS, CHECK_OUTPUT, CheckFailure, SchemaCheck};
pub use self::listing::{Broken, Listing, RESERVED_NAMES};
use self::load::{Loader, Prints, State};
pub use self::plugin::{Plugin, Tool};
use crate::engine::Engine;
use crate::engine::NativeTool;
use crate::engine::cache::Cache;
use crate::types::error::Error;

pub(crate) struct Catalog {
    directories: Vec<PathBuf>,
    loader: Loader,
    built_in: Vec<Result<Arc<Plugin>, Broken>>,
    /// What each file was when it was last read, so that an unchanged plugin keeps its compiled code.
    files: Mutex<HashMap<PathBuf, (Prints, State)>>,
    listing: Sender<Arc<Listing>>,
    /// Held while unstamped plugins are described, so that each is described once.
    describing: tokio::sync::Mutex<()>,
    watcher: Mutex<Option<notify::RecommendedWatcher>>,
}

impl Catalog {
    pub fn scan(
        directories: Vec<PathBuf>,
        native: Vec<NativeTool>,
        cache: Cache,
        engine: Arc<Engine>,
    ) -> Result<Arc<Self>, Error> {
        let loader = Loader { cache, engine };
        let mut built_in = loader.built_in();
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

    /// The tool listed as `name`. Plugins that are still to be described delay only names that are not known yet.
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
            let _turn = self.describing.lock().await;
            let files = self.files.lock().clone();
            futures::future::join_all(
                files
                    .into_iter()
                    .map(|(path, file)| self.describe(path, file)),
            )
            .await;
        }
        self.listing.borrow().clone()
    }

    pub async fn stamp(&self, name: &str, wasm: Vec<u8>) -> Result<(Vec<u8>, Arc<Plugin>), String> {
        self.loader.stamp(name, wasm).await
    }

    pub async fn preview(
        &self,
        name: &str,
        wasm: Vec<u8>,
        sidecar: Option<&[u8]>,
    ) -> Result<Arc<Plugin>, String> {
        self.loader.preview(name, wasm, sidecar).await
    }

    async fn describe(&self, path: PathBuf, (prints, state): (Prints, State)) {
        let State::Undescribed(code) = state else {
            return;
        };
        let described = self.loader.describe(code).await;
        let mut files = self.files.lock();
        if let Some(file) = files.get_mut(&path).filter(|file| file.0 == prints) {
            file.1 = described;
            self.publish(&files);
        }
    }

    /// Reads the directories again. This compiles nothing.
    fn rescan(&self) {
        let known = self.files.lock().clone();
        let mut found = HashMap::new();
        for (path, prints) in self
            .directories
            .iter()
            .flat_map(|directory| load::plugin_files(directory))
        {
            let unchanged = known
                .get(&path)
                .filter(|file| file.0 == prints)
                .map(|file| file.1.clone());
            let state = unchanged.unwrap_or_else(|| self.loader.file(&path, &prints));
            found.insert(path, (prints, state));
        }
        let mut files = self.files.lock();
        *files = found;
        self.publish(&files);
    }

    fn publish(&self, files: &HashMap<PathBuf, (Prints, State)>) {
        let files = files.iter().map(|(path, file)| (path.as_path(), &file.1));
        let next = Listing::new(&self.built_in, files, &self.listing.borrow());
        self.listing.send_if_modified(|listing| {
            let previous = std::mem::replace(listing, Arc::new(next));
            !listing.has_same_tools(&previous)
        });
    }
}
