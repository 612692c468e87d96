//! `toolpen call`.

use std::io::{self, IsTerminal, Read, Write};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};
use toolpen_runtime::{Host, Outcome, Part, Status, Subject, visible_lines};

use super::Exit;
use crate::options::HostOptions;
use crate::progress::ToolProgress;
use crate::prompt::TerminalApprover;
use crate::shutdown::cancellable;
use crate::terminal;

/// Every `toolpen call` is the same caller, so that an answer reaches the next one.
pub const CALLER: &str = "cli";

#[derive(clap::Args)]
pub struct Call {
    /// The tool, as `toolpen list` names it
    tool: String,
    /// One JSON object, `-` to read one from stdin, or key=value pairs
    arguments: Vec<String>,
    /// Answer "once" to this call's questions, unless the plugin's file has changed or an effect
    /// would be repeated
    #[arg(long, short)]
    yes: bool,
    /// Print the diff, commit nothing, and refuse every effect that cannot be staged
    #[arg(long)]
    dry_run: bool,
    /// Print the result in MCP's shape
    #[arg(long)]
    json: bool,
}

impl Call {
    pub async fn run(self, options: HostOptions) -> Result<Exit> {
        let host = options
            .builder(&Subject::Named(self.tool.clone()))?
            .single_call()
            .blocking_store()
            .open()?;

        let arguments = parse_arguments(&self.arguments, &host)?;
        let mut call = toolpen_runtime::Call::new(self.tool, arguments);
        if self.dry_run {
            call = call.dry_run();
        }
        let progress = ToolProgress::default();
        let call = call.on_progress(progress.listener());

        let approver = TerminalApprover {
            yes: self.yes,
            progress: &progress,
        };
        let outcome = cancellable(&host, async {
            let session = host.named_session(CALLER);
            Ok(session.call_with(call, &approver).await?)
        })
        .await?;
        progress.clear();

        // A trap's result quotes the last output already.
        if !outcome.console.is_empty() && outcome.status != Status::Trapped {
            terminal::note(&outcome.console);
        }

        let exit = exit_of(outcome.status);
        if self.json {
            terminal::print_json(&toolpen_mcp::tool_result(outcome))?;
        } else {
            show(&outcome, self.dry_run)?;
        }
        Ok(exit)
    }
}

fn parse_arguments(arguments: &[String], host: &Host) -> Result<Value> {
    let looks_like_json = |text: &str| without_bom(text).trim_start().starts_with(['{', '[']);
    match arguments {
        [dash] if dash == "-" => parse_json(&read_stdin(toolpen_mcp::message_limit(host))?),
        [json] if looks_like_json(json) => parse_json(json),
        pairs => parse_pairs(pairs),
    }
}

fn read_stdin(limit: usize) -> Result<String> {
    let mut text = String::new();
    io::stdin()
        .take(limit as u64 + 1)
        .read_to_string(&mut text)
        .context("stdin must be JSON, in UTF-8")?;

    ensure!(
        text.len() <= limit,
        "stdin is larger than `arguments` under [limits] in the config allows"
    );
    Ok(text)
}

fn parse_json(text: &str) -> Result<Value> {
    serde_json::from_str(without_bom(text)).context("the arguments are not valid JSON")
}

fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// Values stay strings here. The tool's schema says which are numbers, lists or objects.
fn parse_pairs(pairs: &[String]) -> Result<Value> {
    let mut arguments = Map::new();
    for pair in pairs {
        let Some((key, value)) = pair.split_once('=') else {
            bail!(
                "`{pair}` is not key=value. \
                 Give key=value pairs, one JSON object, or `-` for stdin"
            );
        };

        let earlier = arguments.insert(key.into(), value.into());
        ensure!(earlier.is_none(), "`{key}` is given twice");
    }
    Ok(arguments.into())
}

fn exit_of(status: Status) -> Exit {
    match status {
        Status::Done => Exit::Done,
        Status::UnknownTool | Status::InvalidArguments => Exit::Usage,
        Status::Denied | Status::Waiting => Exit::NotApproved,
        Status::Trapped | Status::TimedOut | Status::OverLimit => Exit::Stopped,
        _ => Exit::ToolFailed,
    }
}

/// The reply goes to stdout, byte for byte unless that is a terminal. All else goes to stderr.
fn show(outcome: &Outcome, is_diff: bool) -> io::Result<()> {
    if outcome.is_error() {
        terminal::note(&outcome.text());
        return Ok(());
    }

    let mut output = io::stdout().lock();
    let is_terminal = output.is_terminal();
    for part in &outcome.parts {
        match part {
            Part::Text(text) => {
                if is_terminal && is_diff {
                    output.write_all(terminal::coloured_diff(text).as_bytes())?;
                } else if is_terminal {
                    output.write_all(visible_lines(&text.replace("\r\n", "\n")).as_bytes())?;
                } else {
                    output.write_all(text.as_bytes())?;
                }

                if !text.is_empty() && !text.ends_with('\n') {
                    writeln!(output)?;
                }
            }
            Part::Media { data, .. } if !is_terminal && outcome.parts.len() == 1 => {
                output.write_all(data)?
            }
            Part::Media { media_type, data } => {
                terminal::note(&format!(
                    "[{media_type}, {} bytes: --json prints it]",
                    data.len()
                ));
            }
        }
    }

    for note in &outcome.notes {
        terminal::note(note);
    }
    output.flush()
}
