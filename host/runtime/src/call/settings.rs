//! One version of the config, with the flags, as calls use it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use toolpen_policy::{ApprovalMode, Places};

use super::tool_policy::ToolPolicy;
use crate::catalog::Tool;
use crate::config::flags::Flags;
use crate::config::{Config, ConfigFile};
use crate::services::{ServiceSetup, Services};
use crate::types::error::ConfigError;

/// What the user has set. An attempt keeps one version from its start to its end, and an edit of
/// the config makes a new one.
pub(crate) struct Settings {
    config: Config,
    config_path: PathBuf,
    flags: Arc<Flags>,
    places: Places,
    services: Arc<Services>,
    /// The policy of each tool that has been called, by the tool's name.
    policies: Mutex<HashMap<String, Arc<ToolPolicy>>>,
    are_deny_rules_checked: AtomicBool,
}

impl Settings {
    /// Takes every table out of `file`.
    pub fn take(
        file: &mut ConfigFile<'_>,
        flags: &Arc<Flags>,
        setup: &ServiceSetup,
    ) -> Result<Self, ConfigError> {
        let config = Config::take(file)?;

        Ok(Self {
            services: Services::take(file, setup, &config.limits)?.into(),
            config,
            config_path: file.path().to_owned(),
            flags: flags.clone(),
            places: setup.places.clone(),
            policies: Mutex::default(),
            are_deny_rules_checked: AtomicBool::new(false),
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn config_path(&self) -> &Path {
        &self.config_path
    }

    pub fn flags(&self) -> &Flags {
        &self.flags
    }

    pub fn places(&self) -> &Places {
        &self.places
    }

    pub fn services(&self) -> &Arc<Services> {
        &self.services
    }

    /// Whether a caller that is kept to `toolset` can see `tool`. A toolset that an edit has
    /// removed has no tools.
    pub fn sees(&self, toolset: Option<&str>, tool: &str) -> bool {
        let mut names = toolset.into_iter().chain(self.flags.toolset.as_deref());
        names.all(|name| {
            self.config
                .toolsets
                .get(name)
                .is_some_and(|toolset| toolset.has(tool))
        })
    }

    pub(super) fn approval_mode(&self) -> ApprovalMode {
        self.flags.approval.unwrap_or(self.config.approval)
    }

    pub(super) fn policy(&self, tool: &Arc<Tool>) -> Arc<ToolPolicy> {
        if let Some(policy) = self
            .policies
            .lock()
            .get(tool.name())
            .filter(|policy| policy.is_for(tool))
        {
            return policy.clone();
        }

        let policy = Arc::new(ToolPolicy::new(tool, self));
        self.policies
            .lock()
            .insert(tool.name().to_owned(), policy.clone());
        policy
    }

    /// Whether every deny rule is known to be for a real name.
    pub(super) fn are_deny_rules_checked(&self) -> bool {
        self.are_deny_rules_checked.load(Ordering::Relaxed)
    }

    pub(super) fn note_deny_rules_checked(&self) {
        self.are_deny_rules_checked.store(true, Ordering::Relaxed);
    }
}
