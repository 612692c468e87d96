//! `toolpen setup`: adds Toolpen to an MCP client's config.

mod entry;
mod file;
mod json;
mod toml;

use std::env;
use std::io::{self, Write};
use std::path::{self, PathBuf};

use anyhow::{Context, Result, anyhow};

use self::entry::ServerEntry;
use crate::commands::serve::ServerFlags;

/// The name that clients list the server under.
const SERVER_NAME: &str = "toolpen";

#[derive(clap::Args)]
pub struct Setup {
    /// Whose config to edit: Codex's is in your home, the others' in the current directory
    client: Client,
    /// Print the entry, and write nothing
    #[arg(long)]
    print: bool,
    // These flags are passed on to the server as they were spelled, like the host options.
    #[command(flatten)]
    _server: ServerFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Client {
    ClaudeCode,
    Codex,
    Cursor,
    Vscode,
    Gemini,
}

impl Setup {
    pub fn run(self) -> Result<()> {
        let entry = ServerEntry::new(self.client)?;
        if self.print {
            return Ok(io::stdout().write_all(self.client.add(&entry, "")?.as_bytes())?);
        }

        let path = self.client.config_path()?;
        let shown = path.display();
        let changed =
            file::edit(&path, |text| self.client.add(&entry, text)).with_context(|| {
                format!("{shown} is left as it was (`--print` shows the entry to add)")
            })?;

        if changed {
            writeln!(
                io::stdout(),
                "Set up `toolpen {}` in {shown}. Restart the client to load it.",
                entry.args.join(" ")
            )?;
        } else {
            writeln!(io::stdout(), "Toolpen is already set up in {shown}.")?;
        }
        Ok(())
    }
}

impl Client {
    fn config_path(self) -> Result<PathBuf> {
        let path = match self {
            Self::ClaudeCode => ".mcp.json".into(),
            Self::Codex => codex_home()?.join("config.toml"),
            Self::Cursor => ".cursor/mcp.json".into(),
            Self::Vscode => ".vscode/mcp.json".into(),
            Self::Gemini => ".gemini/settings.json".into(),
        };
        Ok(path::absolute(path)?)
    }

    /// The text of this client's config once it holds `entry`.
    fn add(self, entry: &ServerEntry, text: &str) -> Result<String> {
        match self {
            Self::ClaudeCode | Self::Cursor => json::add(text, "mcpServers", Some("stdio"), entry),
            Self::Vscode => json::add(text, "servers", Some("stdio"), entry),
            Self::Gemini => json::add(text, "mcpServers", None, entry),
            Self::Codex => toml::add(text, entry),
        }
    }
}

fn codex_home() -> Result<PathBuf> {
    directory_in("CODEX_HOME")
        .or_else(|| Some(env::home_dir()?.join(".codex")))
        .context("there is no home directory: set CODEX_HOME")
}

/// The directory that an environment variable names, unless the variable is unset or empty.
fn directory_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

fn remote_entry_error() -> anyhow::Error {
    anyhow!("its `{SERVER_NAME}` entry connects to a URL: rename or remove that entry first")
}
