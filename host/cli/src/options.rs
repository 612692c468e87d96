//! The flags that every command shares.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result};
use toolpen_install::Installer;
use toolpen_runtime::policy::{ApprovalMode, Capability, CapabilityError};
use toolpen_runtime::{Error, Home, Host, HostBuilder, Subject};

use crate::progress;
use crate::terminal::note;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Host options")]
pub struct HostOptions {
    /// The directory that tools work in [default: the current one]
    #[arg(long, global = true, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// The config file to use in place of your own
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Offer only the tools of this entry under [toolsets] in the config
    #[arg(long, global = true, value_name = "NAME")]
    toolset: Option<String>,
    /// The time limit of a call, such as 30s or 2m
    #[arg(long, global = true, value_parser = duration)]
    timeout: Option<Duration>,
    /// When to ask: ask, edits, always or never
    #[arg(long, global = true, value_name = "MODE")]
    approval: Option<ApprovalMode>,
    /// Also load the plugins in this directory
    #[arg(long, global = true, value_name = "DIR")]
    plugins: Vec<PathBuf>,
    /// Grant a capability, such as read:docs or net:api.github.com
    #[arg(long, global = true, value_name = "[PLUGIN=]CAP")]
    allow: Vec<RuleFlag>,
    /// Forbid a capability, whatever grants it
    #[arg(long, global = true, value_name = "[PLUGIN=]CAP")]
    deny: Vec<RuleFlag>,
}

/// The value of an `--allow` or a `--deny`.
#[derive(Clone)]
struct RuleFlag {
    plugin: Option<String>,
    capability: Capability,
}

impl HostOptions {
    /// Opens a host with these options, on which a bare `--allow` is for the built-in tools.
    pub fn open(self) -> Result<Host> {
        Ok(self.builder(&Subject::BuiltIn)?.blocking_store().open()?)
    }

    /// The same for a server, whose store must hold up none of its other requests.
    pub fn open_for_server(self) -> Result<Host> {
        Ok(self.builder(&Subject::BuiltIn)?.open()?)
    }

    /// An installer whose host has these options. This waits for other commands that install.
    pub async fn installer(self) -> Result<Installer> {
        let builder = self.builder(&Subject::BuiltIn)?.blocking_store();
        Ok(Installer::open(Home::locate()?, builder, progress::install_listener()).await?)
    }

    /// A builder with these options, on which a bare `--allow` is for `allowed`.
    pub fn builder(self, allowed: &Subject) -> Result<HostBuilder> {
        let mut builder = Host::builder()
            .compiler(this_program()?)
            .while_compiling(progress::compiling)
            .on_config_error(note_config_error);

        if let Some(workspace) = self.workspace {
            builder = builder.workspace(workspace);
        }
        if let Some(config) = self.config {
            builder = builder.config(config);
        }
        if let Some(toolset) = self.toolset {
            builder = builder.toolset(toolset);
        }
        if let Some(timeout) = self.timeout {
            builder = builder.timeout(timeout);
        }
        if let Some(mode) = self.approval {
            builder = builder.approval(mode);
        }
        for directory in self.plugins {
            builder = builder.plugins(directory);
        }

        for rule in self.allow {
            let subject = rule.plugin.map_or_else(|| allowed.clone(), Subject::Named);
            builder = builder.allow(subject, rule.capability);
        }
        for rule in self.deny {
            let subject = rule.plugin.map_or(Subject::All, Subject::Named);
            builder = builder.deny(subject, rule.capability);
        }
        Ok(builder)
    }
}

fn note_config_error(error: &Error) {
    note(&format!(
        "toolpen: the last good config stays in force: {error}"
    ));
}

fn this_program() -> Result<PathBuf> {
    // On Linux, this path still leads to a running server's own binary after an upgrade has
    // replaced the file.
    let own = PathBuf::from("/proc/self/exe");
    if own.exists() {
        Ok(own)
    } else {
        std::env::current_exe().context("cannot find the toolpen program")
    }
}

impl FromStr for RuleFlag {
    type Err = CapabilityError;

    fn from_str(text: &str) -> Result<Self, CapabilityError> {
        // An `=` after the colon belongs to the capability, as in `exec:make CC=cc`.
        let (plugin, capability) = match text.split_once('=') {
            Some((plugin, capability)) if !plugin.contains(':') => (Some(plugin), capability),
            _ => (None, text),
        };

        Ok(Self {
            plugin: plugin.map(Into::into),
            capability: capability.parse()?,
        })
    }
}

/// Parses a duration that is longer than zero.
pub fn duration(text: &str) -> Result<Duration> {
    text.parse::<jiff::SignedDuration>()
        .ok()
        .and_then(|signed| Duration::try_from(signed).ok())
        .filter(|duration| !duration.is_zero())
        .context("expected a time such as 500ms, 30s or 2m")
}
