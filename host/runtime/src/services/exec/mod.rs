//! Native commands, in an OS sandbox.
//!
//! `layout` works out what a command may see, `bubblewrap` turns that into the sandbox's arguments,
//! and `child` runs the result. `usage` holds the command to its limits. Afterwards a `reaper`
//! kills what is left, even if the host has died, and a `sweep` renames the files that the command
//! was not allowed to create. `runner` takes a command through those steps.

mod binding;
mod bubblewrap;
mod child;
mod config;
mod diagnose;
mod error;
mod git;
mod layout;
mod output;
mod probe;
mod reaper;
mod request;
mod runner;
mod seccomp;
mod sweep;
mod usage;

use std::sync::Arc;

use toolpen_policy::{Kind, Places};

pub(super) use self::binding::add_to_linker;
use self::config::ExecConfig;
use self::error::{CommandError, SandboxError};
use self::probe::ProbeError;
use self::request::CommandRequest;
pub(super) use self::request::{add_foreseen_approval, without_denied_writes};
use self::runner::{Runner, search_path};
use super::fs::Files;
use super::{CallSetup, ServiceSetup};
use crate::config::ConfigFile;
use crate::types::error::ConfigError;

/// The service, as `[exec]` sets it up.
pub(super) struct Commands {
    config: Arc<ExecConfig>,
    places: Places,
}

/// What a call runs commands with, if it may run any.
#[derive(Default)]
pub(super) struct CallCommands(Option<Box<Runner>>);

impl Commands {
    pub fn take(file: &mut ConfigFile<'_>, setup: &ServiceSetup) -> Result<Self, ConfigError> {
        Ok(Self {
            config: file.take("exec")?,
            places: setup.places.clone(),
        })
    }

    pub fn for_call(&self, setup: &CallSetup<'_>, files: &Files) -> CallCommands {
        if !setup
            .permissions
            .allowed
            .iter()
            .any(|capability| capability.kind() == Kind::Exec)
        {
            return CallCommands::default();
        }

        CallCommands(Some(Box::new(Runner {
            config: self.config.clone(),
            places: self.places.clone(),
            files: files.clone(),
            approvals: setup.approved.commands.clone(),
        })))
    }

    pub async fn check_sandbox(&self) -> Result<(), ProbeError> {
        probe::run(self.config.sandbox()?).await
    }
}
