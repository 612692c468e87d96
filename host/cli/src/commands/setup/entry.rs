//! How a client is to start the server.

use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use clap::parser::ValueSource;
use clap::{Args, Command, CommandFactory};

use super::{Client, directory_in};
use crate::commands::serve::ServerFlags;
use crate::options::HostOptions;
use crate::{Cli, arguments};

/// Toolpen's entry in a client's list of MCP servers.
pub struct ServerEntry {
    pub command: String,
    pub args: Vec<String>,
    pub env: Vec<(&'static str, String)>,
}

impl ServerEntry {
    pub fn new(client: Client) -> Result<Self> {
        let command = absolute(&env::current_exe().context("cannot find the toolpen program")?)?;

        let mut args = vec!["serve".to_owned()];
        args.extend(server_flags()?);
        // An editor may start its servers anywhere, but fills this variable in.
        if matches!(client, Client::Cursor | Client::Vscode)
            && !args.iter().any(|arg| arg == "--workspace")
        {
            args.extend(["--workspace".into(), "${workspaceFolder}".into()]);
        }

        // `toolpen approve` must find the server's store, and Codex passes few variables on.
        let variables: &[_] = if client == Client::Codex && directory_in("TOOLPEN_HOME").is_none() {
            &["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"]
        } else {
            &["TOOLPEN_HOME"]
        };
        let mut env = Vec::new();
        for &name in variables {
            if let Some(directory) = directory_in(name) {
                env.push((name, absolute(&directory)?));
            }
        }

        Ok(Self { command, args, env })
    }
}

/// The options of this run that `serve` takes too, as they were spelled but with absolute paths.
///
/// They come from the parser's own list, so that a new option cannot be forgotten here.
fn server_flags() -> Result<Vec<String>> {
    let (_, given) = Cli::command()
        .try_get_matches_from(arguments())?
        .remove_subcommand()
        .context("no command")?;
    let serve = ServerFlags::augment_args(HostOptions::augment_args(Command::default()));

    let mut flags = Vec::new();
    for option in serve.get_arguments() {
        let id = option.get_id().as_str();
        let Some(name) = option.get_long() else {
            continue;
        };
        if given.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }

        let is_path = given.try_get_many::<PathBuf>(id).is_ok();
        for value in given.get_raw(id).into_iter().flatten() {
            flags.push(format!("--{name}"));
            if is_path {
                // A client would report this mistake only as a server that failed to start.
                fs::metadata(value).with_context(|| format!("--{name} {}", value.display()))?;
                flags.push(absolute(value.as_ref())?);
            } else if option.get_action().takes_values() {
                flags.push(utf8(value)?);
            }
        }
    }
    Ok(flags)
}

fn absolute(path: &Path) -> Result<String> {
    utf8(path::absolute(path)?.as_os_str())
}

fn utf8(value: &OsStr) -> Result<String> {
    let text = value.to_str().map(str::to_owned);
    text.with_context(|| {
        format!(
            "a client's config cannot hold {}, which is not UTF-8: rename it",
            value.display()
        )
    })
}
