//! Checks of a host's setup, for faults that no call would report until it is too late.

use std::process::Stdio;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::process::Command;

use crate::catalog::Listing;
use crate::config::Section;
use crate::host::Host;
use crate::terms::{Subject, plugin_pin, tool_pin};
use crate::types::error::Error;
use crate::types::text::nearest;

const SANDBOX_PATIENCE: Duration = Duration::from_secs(10);

/// Where rules are given under a name.
#[derive(Clone, Copy, PartialEq)]
enum Heading {
    Plugin,
    Tool,
    /// `--deny NAME=CAP`, which takes either.
    Flag,
}

/// Why rules under a name apply to nothing.
struct Mismatch {
    words: String,
    has_lookalike: bool,
}

impl Host {
    /// One message for each `[plugins.NAME]` or `[tools.NAME]` in the config that applies to nothing.
    pub async fn unmatched_config(&self) -> Vec<String> {
        let listing = self.listing().await;
        self.sections()
            .filter_map(|(heading, name, _)| heading.mismatch(name, &listing))
            .map(|it| it.words)
            .collect()
    }

    /// Fails while a deny rule seems to misname a plugin or tool, which would then run without it.
    pub(crate) async fn check_denials(&self) -> Result<(), Error> {
        let sections = self
            .sections()
            .filter(|(_, _, section)| !section.deny.is_empty());
        let flags = self
            .shared
            .flags
            .deny
            .iter()
            .filter_map(|(subject, _)| match subject {
                Subject::Named(name) => Some((Heading::Flag, name.as_str())),
                Subject::All | Subject::BuiltIn => None,
            });
        let rules: Vec<_> = sections
            .map(|(heading, name, _)| (heading, name))
            .chain(flags)
            .collect();
        for (heading, name) in rules {
            let Some(mismatch) = heading.mismatch(name, &*self.listing().await) else {
                continue;
            };
            // One config serves hosts that load different plugins.
            if heading != Heading::Flag && !mismatch.has_lookalike {
                continue;
            }
            // The pins of a plugin outlive its removal.
            let pin = if heading == Heading::Tool {
                tool_pin(name)
            } else {
                plugin_pin(name)
            };
            if self.shared.store.read(|store| store.pin(&pin))?.is_none() {
                return Err(Error::Config(format!(
                    "no tool runs while a deny rule is for an unknown name. {}",
                    mismatch.words
                )));
            }
        }
        self.shared.denials_checked.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn sections(&self) -> impl Iterator<Item = (Heading, &str, &Section)> {
        let config = &self.shared.config;
        let plugins = config
            .plugins
            .iter()
            .map(|(name, section)| (Heading::Plugin, name.as_str(), section));
        plugins.chain(
            config
                .tools
                .iter()
                .map(|(name, section)| (Heading::Tool, name.as_str(), section)),
        )
    }

    /// Opens the store, creating it if need be, takes its write lock, and reads all of it.
    pub fn check_store(&self) -> Result<(), Error> {
        self.shared.store.write(|_| Ok(()))?;
        self.shared.store.read(|store| store.check_integrity())
    }

    /// Starts and ends an OS sandbox like those that native commands run in.
    pub async fn check_os_sandbox(&self) -> Result<(), Error> {
        let program = self
            .shared
            .config
            .exec
            .sandbox()
            .map_err(|error| Error::Invalid(error.to_string()))?;
        let mut command = Command::new(&program);
        command.args([
            "--unshare-all",
            "--die-with-parent",
            "--ro-bind",
            "/",
            "/",
            "--proc",
            "/proc",
        ]);
        command
            .args(["--size", "4096", "--tmpfs", "/dev", "/bin/sh", "-c", ":"])
            .env_clear()
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let why = match tokio::time::timeout(SANDBOX_PATIENCE, command.output()).await {
            Ok(Ok(output)) if output.status.success() => return Ok(()),
            Ok(Ok(output)) => format!(
                "{} {}",
                output.status,
                String::from_utf8_lossy(&output.stderr)
            ),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it did not finish".into(),
        };
        Err(Error::Invalid(format!(
            "{} cannot make a sandbox ({}). Allow it to create user namespaces, and check that it is 0.7 or later",
            program.display(),
            why.trim_end()
        )))
    }
}

impl Heading {
    fn mismatch(self, name: &str, listing: &Listing) -> Option<Mismatch> {
        let loaded = listing.plugins().iter().map(|plugin| plugin.name());
        let plugins: Vec<_> = loaded
            .chain(listing.broken().iter().map(|broken| broken.name.as_str()))
            .collect();
        let tools: Vec<_> = listing.tools().iter().map(|tool| tool.name()).collect();
        let is_plugin = plugins.contains(&name);
        let is_tool = tools.contains(&name)
            || listing.tools().iter().any(|tool| tool.usual_name() == name)
            || listing.broken().iter().any(|broken| broken.would_own(name));
        let (spelling, known) = match self {
            Self::Plugin if !is_plugin => (format!("[plugins.{name}] matches no plugin"), plugins),
            Self::Tool if !is_tool => (format!("[tools.{name}] matches no tool"), tools),
            Self::Flag if !is_plugin && !is_tool => (
                format!("`--deny {name}=` matches no plugin or tool"),
                [plugins, tools].concat(),
            ),
            _ => return None,
        };
        let near = nearest(name, known);
        let fix = match near {
            _ if is_tool => format!("It is a tool: write [tools.{name}]"),
            _ if is_plugin => format!("It is a plugin: write [plugins.{name}]"),
            Some(near) => format!("Did you mean `{near}`?"),
            None => "Correct or remove it. `toolpen list` shows the names".into(),
        };
        let words = format!("{spelling}, so its rules do nothing. {fix}");
        Some(Mismatch {
            words,
            has_lookalike: is_tool || is_plugin || near.is_some(),
        })
    }
}
