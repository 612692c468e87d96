//! What the host does for a guest. Each folder is one service, with its config, its binding to the
//! guest's imports, and the facts that it adds to the audit log.
//!
//! Three structs list the services: [`Services`] for one version of the config, [`CallServices`]
//! for one call, and [`Guest`], which links them. The later layers use only those, and name no
//! service. To add a service, write its folder and add its field to the structs: the compiler
//! then points at the other lines in these three files that need it.

mod bindings;
mod call;
mod context;
mod exec;
mod fs;
mod guest;
mod http_client;
mod model;
mod net;
mod progress;
mod secrets;
mod sql;
mod state;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use toolpen_files::{ChangeSet, Reason};
use toolpen_policy::{Capability, Places, ToolManifest, Want};

pub(crate) use self::bindings::exports::toolpen::plugin::tools::{
    Failure, Part as ReplyPart, Reply,
};
pub(crate) use self::bindings::{Plugin as PluginExports, PluginIndices, provides_import};
pub(crate) use self::call::{CallServices, CallSetup, Staged, StartError};
pub(crate) use self::context::{
    Activity, CallPermissions, Deadline, MAX_HANDLES, MemoryBudget, capacity,
};
pub(crate) use self::guest::Guest;
pub use self::http_client::install_crypto_provider;
pub(crate) use self::model::Budgeted;
pub use self::model::{Generation, Model, Prompt};
pub(crate) use self::net::{CannedResponses, Network};
pub(crate) use self::secrets::Secrets;
pub use self::secrets::{Binding, KnownSecret, SecretError, SecretSource};
use crate::config::ConfigFile;
use crate::config::home::Home;
use crate::store::Store;
use crate::types::error::{ConfigError, Error};
use crate::types::limits::Limits;
use crate::types::question::Permission;

/// What the services are made from besides the config. This lasts as long as the host.
#[derive(Clone)]
pub(crate) struct ServiceSetup {
    pub home: Home,
    pub places: Places,
    /// Toolpen's own files, which no guest may reach.
    pub own_paths: Vec<PathBuf>,
    pub store: Store,
    pub budget: Arc<MemoryBudget>,
    pub network: Network,
    /// The embedder's model, which takes the place of the config's.
    pub model: Option<Budgeted>,
}

/// Every service, as one version of the config sets it up.
pub(crate) struct Services {
    limits: Arc<Limits>,
    budget: Arc<MemoryBudget>,
    exec: exec::Commands,
    fs: fs::Files,
    model: model::Models,
    net: Network,
    secrets: Secrets,
    sql: Arc<sql::Databases>,
    state: state::States,
}

impl Services {
    /// Lets each service take its own table out of `file`.
    pub fn take(
        file: &mut ConfigFile<'_>,
        setup: &ServiceSetup,
        limits: &Arc<Limits>,
    ) -> Result<Self, ConfigError> {
        Ok(Self {
            limits: limits.clone(),
            budget: setup.budget.clone(),
            exec: exec::Commands::take(file, setup)?,
            fs: fs::Files::take(file, setup, limits)?,
            model: model::Models::take(file, setup)?,
            net: setup.network.clone(),
            secrets: Secrets::take(file, setup)?,
            sql: sql::Databases::take(file, limits)?.into(),
            state: state::States::new(setup, limits),
        })
    }

    pub fn limits(&self) -> &Arc<Limits> {
        &self.limits
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// The environment variables that hold a credential, which no plugin may read.
    pub fn credential_variables(&self) -> impl Iterator<Item = &str> {
        // There is no `..` here, so that the author of a new service has to decide.
        let Self {
            limits: _,
            budget: _,
            exec: _,
            fs: _,
            model,
            net: _,
            secrets,
            sql,
            state: _,
        } = self;

        model
            .key_variable()
            .into_iter()
            .chain(secrets.variables())
            .chain(sql.variables())
    }

    /// The first of `changes` that the config or one of `denies` forbids, and why.
    pub fn first_forbidden<'a>(
        &self,
        changes: &'a ChangeSet,
        denies: Vec<Capability>,
    ) -> Option<(&'a Path, Reason)> {
        self.fs.first_forbidden(changes, denies)
    }

    /// Starts and ends an OS sandbox like those that native commands run in.
    pub async fn check_os_sandbox(&self) -> Result<(), Error> {
        self.exec
            .check_sandbox()
            .await
            .map_err(|error| Error::Service(error.into()))
    }
}

/// Drops from `wants` what a call with these arguments can do without, where a rule denies it.
pub(crate) fn narrow_wants(wants: &mut [Want], denies: &[Capability], arguments: &Value) {
    exec::without_denied_writes(wants, denies, arguments);
}

/// Adds to a call's first question what its arguments show that a service will ask for later.
pub(crate) fn add_foreseen_needs(permission: &mut Permission, wants: &[Want], arguments: &Value) {
    exec::add_foreseen_approval(permission, wants, arguments);
}

/// How much of each argument a question must show, if a service acts on long ones.
pub(crate) fn argument_bytes_to_show(tool: &ToolManifest) -> Option<usize> {
    sql::argument_bytes_to_show(tool)
}
