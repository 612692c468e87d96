//! `toolpen`: the commands, their prompts, and the review page.

mod commands;
mod consent;
mod disk;
mod entries;
mod options;
mod progress;
mod project;
mod prompt;
mod shutdown;
mod terminal;
mod ui;
mod wording;

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use toolpen_runtime::{COMPILE_COMMAND, Error, compile_child};

use crate::commands::{Command, Exit};
use crate::options::HostOptions;
use crate::shutdown::Interrupted;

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
    let first_argument = std::env::args_os().nth(1);
    if first_argument.is_some_and(|argument| argument == COMPILE_COMMAND) {
        return compile_child();
    }

    let Cli { command, options } = Cli::parse_from(arguments());
    let exit = command.run(options).unwrap_or_else(|error| report(&error));
    ExitCode::from(exit as u8)
}

/// Prints the error that ended a command, and chooses the exit code.
fn report(error: &anyhow::Error) -> Exit {
    if error.is::<Interrupted>() {
        return Exit::Interrupted;
    }

    // A closed pipe means that the reader has seen enough, as when it is `head`.
    let io_error = error.downcast_ref::<io::Error>();
    if io_error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return Exit::Done;
    }

    terminal::note(&format!("toolpen: {error:#}"));
    match error.downcast_ref() {
        Some(Error::NotCommitted(_)) => Exit::ToolFailed,
        _ => Exit::Usage,
    }
}

/// The command line, with the command moved ahead of any host options.
///
/// Otherwise clap would let a `--deny` after the command replace those before the command.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();

    let mut position = 1;
    while let Some(flag) = arguments.get(position).map(|flag| flag.as_encoded_bytes())
        && flag.starts_with(b"--")
    {
        // Each host option takes one value, which is attached or is the next argument.
        position += if flag.contains(&b'=') { 1 } else { 2 };
    }

    let command = arguments.get(position).and_then(|name| name.to_str());
    if command.is_some_and(Command::has_subcommand) {
        arguments[1..=position].rotate_right(1);
    }
    arguments
}
