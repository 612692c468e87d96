//! `toolpen`: the command line, and the MCP server.

mod commands;
mod consent;
mod disk;
mod entries;
mod options;
mod progress;
mod project;
mod prompt;
mod terminal;
mod ui;
mod wording;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use toolpen_runtime::{COMPILE_COMMAND, Error, compile_child, visible_lines};

use crate::commands::{Command, Exit};
use crate::options::HostOptions;

/// Runs AI agents' tools as WebAssembly plugins that can touch only what you approve.
#[derive(Parser)]
#[command(name = "toolpen", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: HostOptions,
}

fn main() -> ExitCode {
    if std::env::args_os()
        .nth(1)
        .is_some_and(|argument| argument == COMPILE_COMMAND)
    {
        return compile_child();
    }
    let Cli { command, options } = Cli::parse_from(arguments());
    let exit = command.run(options).unwrap_or_else(|error| {
        // Whoever reads our output has seen enough, as `head` does.
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
        {
            return Exit::Done;
        }
        let _ = writeln!(
            io::stderr(),
            "toolpen: {}",
            visible_lines(format!("{error:#}").trim_end())
        );
        if matches!(error.downcast_ref(), Some(Error::NotCommitted(_))) {
            Exit::ToolFailed
        } else {
            Exit::Usage
        }
    });
    ExitCode::from(exit as u8)
}

/// The command line, with the command moved ahead of any host options. Otherwise clap would let a `--deny` after the
/// command replace those before it.
fn arguments() -> Vec<OsString> {
    let mut words: Vec<_> = std::env::args_os().collect();
    let mut at = 1;
    while let Some(flag) = words
        .get(at)
        .map(|word| word.as_encoded_bytes())
        .filter(|word| word.starts_with(b"--"))
    {
        // Each host option takes one value.
        at += if flag.contains(&b'=') { 1 } else { 2 };
    }
    if words
        .get(at)
        .and_then(|word| word.to_str())
        .is_some_and(Command::has_subcommand)
    {
        words[1..=at].rotate_right(1);
    }
    words
}
