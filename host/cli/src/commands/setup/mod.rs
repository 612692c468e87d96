//! `toolpen setup`: adds Toolpen to an MCP client's config.

mod entry;
mod file;
mod json;
mod toml;

use std::env;
use std::io::{self, Write};
use std::path::{self, PathBuf};

use anyhow::{Context, Result};

use self::entry::Entry;
use crate::commands::serve::ServerFlags;

/// The name that clients list the server under.
const SERVER: &str = "toolpen";

#[derive(clap::Args)]
pub struct Setup {
    /// Whose config to edit: Codex's is in your home, the others' in the current directory
    client: Client,
    /// Print the entry, and write nothing
    #[arg(long)]
    print: bool,
    // Passed on as they were spelled, like the host options.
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
        let entry = Entry::new(self.client)?;
        if self.print {
            return Ok(io::stdout().write_all(self.client.add(&entry, "")?.as_bytes())?);
        }
        let path = self.client.config()?;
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
    fn config(self) -> Result<PathBuf> {
        Ok(path::absolute(match self {
            Self::ClaudeCode => ".mcp.json".into(),
            Self::Codex => codex_home()?.join("config.toml"),
            Self::Cursor => ".cursor/mcp.json".into(),
            Self::Vscode => ".vscode/mcp.json".into(),
            Self::Gemini => ".gemini/settings.json".into(),
        })?)
    }

    /// The text of this client's config once it holds `entry`.
    fn add(self, entry: &Entry, text: &str) -> Result<String> {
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

fn directory_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

fn newline_of(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

fn remote_entry() -> anyhow::Error {
    anyhow::anyhow!("its `{SERVER}` entry connects to a URL: rename or remove that entry first")
}
