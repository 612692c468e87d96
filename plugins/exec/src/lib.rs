//! The built-in tool `exec_command`.

use toolpen_common::BUDGET;
use toolpen_sdk::process::{self, Options, Output};
use toolpen_sdk::{Failure, Result, tool};

toolpen_sdk::plugin!(exec_command);

/// Runs a program in a sandbox with no network, and gives its exit code and output.
/// The workspace is read-only unless `write` is set. Of output past about 40 KB, it gives the start and the end.
#[tool(capabilities("exec:{command}", "write:."))]
fn exec_command(
    /** The program and its arguments, such as `["git", "status"]`. No shell reads them. */
    #[schemars(length(min = 1))]
    command: Vec<String>,
    /** The directory to start in. The workspace when absent. */
    workdir: Option<String>,
    /** The text of its standard input. */
    stdin: Option<String>,
    /** Runs it in a pseudo-terminal. */
    #[arg(default = false)]
    tty: bool,
    /** Lets it write to the workspace. Its writes are not shown as a diff and cannot be undone. */
    #[arg(default = false)]
    write: bool,
    /** Kills it after this many milliseconds. */
    #[arg(min = 1)]
    timeout_ms: Option<u64>,
) -> Result<String> {
    let output = process::run(
        &command,
        Options {
            workdir,
            stdin,
            tty,
            write,
            timeout_ms,
        },
    )?;
    if output.timed_out {
        Err(Failure::new("timed_out", report(&output)))
    } else {
        Ok(report(&output))
    }
}

fn report(
    Output {
        exit_code,
        stdout,
        stderr,
        truncated,
        timed_out,
    }: &Output,
) -> String {
    let mut text = match exit_code {
        _ if *timed_out => {
            "The command timed out and was killed. Give it less to do, or more time.\n".into()
        }
        Some(code) => format!("Exit code: {code}\n"),
        None => "The command was killed by a signal.\n".into(),
    };
    for (name, stream, other) in [("stdout", stdout, stderr), ("stderr", stderr, stdout)] {
        if !stream.is_empty() {
            // Each stream has half of the room, and what the other leaves of its half.
            let shown = ends(stream, BUDGET - other.len().min(BUDGET / 2));
            text.extend([
                "[",
                name,
                "]\n",
                &shown,
                if shown.ends_with('\n') { "" } else { "\n" },
            ]);
        }
    }
    if *truncated || stdout.len() + stderr.len() > BUDGET {
        text.push_str("[Output was left out. To see it, have the command print less, or filter what it prints.]\n");
    }
    text
}

/// The start and the end of `text`, `room` bytes in all.
fn ends(text: &str, room: usize) -> String {
    if text.len() <= room {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(room / 2)];
    let end = &text[text.ceil_char_boundary(text.len() - room / 2)..];
    format!("{start}\n[…]\n{end}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exited(stdout: &str, stderr: &str) -> String {
        report(&Output {
            exit_code: Some(2),
            stdout: stdout.into(),
            stderr: stderr.into(),
            ..Output::default()
        })
    }

    #[test]
    fn short_output_is_whole() {
        assert_eq!(
            exited("a\n", "b"),
            "Exit code: 2\n[stdout]\na\n[stderr]\nb\n"
        );
        assert_eq!(exited("", ""), "Exit code: 2\n");
    }

    #[test]
    fn long_output_keeps_both_ends_of_both_streams() {
        let long = format!("first{}last", "日".repeat(50_000));
        for (stderr, cut) in [("short", 1), (&*long, 2)] {
            let text = exited(&long, stderr);
            assert!((BUDGET - 20..40_000).contains(&text.len()) && text.contains("left out"));
            assert_eq!(
                ["first", "[…]", "last"].map(|word| text.matches(word).count()),
                [cut; 3]
            );
        }
    }
}
