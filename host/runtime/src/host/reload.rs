//! Keeping a running host's settings in step with its config file.

use std::sync::Arc;

use parking_lot::RwLock;
use toolpen_files::real_path;

use crate::call::Settings;
use crate::catalog::Catalog;
use crate::config::flags::Flags;
use crate::config::{ConfigFile, ConfigWatch, is_stream};
use crate::engine::Engine;
use crate::services::ServiceSetup;
use crate::types::error::{ConfigError, Error};
use crate::types::question::Question;

pub(super) type ErrorListener = Box<dyn Fn(&Error) + Send + Sync>;

/// All that settings are made from.
pub(super) struct SettingsSource {
    pub watch: ConfigWatch,
    pub flags: Arc<Flags>,
    pub setup: ServiceSetup,
}

/// The settings in force, and the parts of the host that must hear of new ones.
pub(super) struct LiveSettings {
    source: SettingsSource,
    loaded: RwLock<LoadedSettings>,
    engine: Arc<Engine>,
    catalog: Arc<Catalog>,
    on_error: Option<ErrorListener>,
}

#[derive(Clone)]
pub(super) struct LoadedSettings {
    /// The settings of the last config that had no error.
    pub settings: Arc<Settings>,
    /// What is wrong with the file as it is now.
    pub error: Option<Arc<Error>>,
}

impl SettingsSource {
    /// Makes the settings that these bytes of the config give, and applies their limits to what
    /// all versions share.
    pub fn load(&self, bytes: &[u8]) -> Result<Arc<Settings>, Error> {
        let path = self.watch.path();
        if !self.setup.own_paths.contains(&real_path(path, None)) {
            return Err(ConfigError::Moved(path.to_owned()).into());
        }

        let settings = ConfigFile::read(path, bytes, |file| {
            Settings::take(file, &self.flags, &self.setup)
        })?;

        let limits = &settings.config().limits;
        self.setup.budget.set_total(limits.total_memory);
        self.setup.store.audit().set_capacity(limits.audit_log);

        Ok(settings.into())
    }
}

impl LiveSettings {
    pub fn new(
        source: SettingsSource,
        settings: Arc<Settings>,
        engine: Arc<Engine>,
        catalog: Arc<Catalog>,
        on_error: Option<ErrorListener>,
    ) -> Self {
        Self {
            source,
            loaded: RwLock::new(LoadedSettings {
                settings,
                error: None,
            }),
            engine,
            catalog,
            on_error,
        }
    }

    pub fn setup(&self) -> &ServiceSetup {
        &self.source.setup
    }

    /// The settings as they were when the config was last read.
    pub fn last(&self) -> Arc<Settings> {
        self.loaded.read().settings.clone()
    }

    /// The settings, after applying any edit of the config.
    pub async fn current(&self) -> LoadedSettings {
        let watch = &self.source.watch;
        if !watch.is_unchanged() {
            Box::pin(watch.reread(|bytes| self.apply(bytes))).await;
        }

        self.loaded.read().clone()
    }

    /// The settings under the config file and the workspace that `question` was asked with. Those
    /// are usually this host's `own`.
    pub fn of_asker(
        &self,
        own: Arc<Settings>,
        question: &Question,
    ) -> Result<Arc<Settings>, Error> {
        let path = question.config.as_deref().filter(|path| !is_stream(path));
        let path = path.unwrap_or(own.config_path());
        if path == own.config_path() && question.workspace == own.places().workspace {
            return Ok(own);
        }

        let mut setup = self.setup().clone();
        setup.places.workspace.clone_from(&question.workspace);

        let (_, bytes) = ConfigWatch::open(path.to_owned(), false)?;
        let settings = ConfigFile::read(path, &bytes, |file| {
            Settings::take(file, &Arc::default(), &setup)
        })?;
        Ok(settings.into())
    }

    fn apply(&self, bytes: Result<Vec<u8>, Error>) {
        match bytes.and_then(|bytes| self.source.load(&bytes)) {
            Ok(settings) => {
                let has_new_toolsets = settings.config().toolsets != self.last().config().toolsets;
                self.engine.configure(settings.services().clone());
                *self.loaded.write() = LoadedSettings {
                    settings,
                    error: None,
                };

                if has_new_toolsets {
                    self.catalog.notify_watchers();
                }
            }
            Err(error) => {
                if let Some(on_error) = &self.on_error {
                    on_error(&error);
                }
                self.loaded.write().error = Some(error.into());
            }
        }
    }
}
