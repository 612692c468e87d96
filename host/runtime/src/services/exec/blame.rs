//! Telling a command that the sandbox stopped from one that failed on its own.

use std::path::Path;

use super::child::Finished;
use super::{Fault, Request, search_path};
use crate::types::text::{shortened, tail};

/// What only the sandbox is likely to cause. Ordinary failing tests print "Permission denied" and
/// "Connection refused", and a masked secret is no reason to offer a way out.
const NO_NETWORK: [&str; 7] = [
    "network is unreachable",
    "enetunreach",
    "temporary failure in name resolution",
    "temporary failure resolving",
    "could not resolve host",
    "couldn't resolve host",
    "eai_again",
];
const READ_ONLY: &str = "read-only file system";
/// How much of the end of each stream goes into the error.
const LAST_WORDS: usize = 8000;

/// Fails when the command never started, or the sandbox seems to be why it failed.
pub(super) fn judge(request: &Request, finished: &Finished, workdir: &Path) -> Result<(), Fault> {
    let Some(code @ 1..) = finished.exit_code else {
        return Ok(());
    };
    let streams = [&finished.stderr, &finished.stdout];
    if let Some(complaint) = streams
        .iter()
        .find_map(|text| text.strip_prefix("bwrap: "))
        .filter(|_| code == 1)
    {
        return Err(not_started(
            request,
            shortened(complaint.trim(), 300).as_ref(),
            workdir,
        ));
    }
    let is_sign = |line: &&str| {
        let line = line.to_ascii_lowercase();
        // Without `write`, the cure for a read-only file system is to ask for that.
        NO_NETWORK.iter().any(|sign| line.contains(sign))
            || (request.writes() && line.contains(READ_ONLY))
    };
    let Some(line) = streams.iter().flat_map(|text| text.lines()).find(is_sign) else {
        return Ok(());
    };
    let [stderr, stdout] = streams.map(|text| tail(text, LAST_WORDS));
    Err(Fault::Confined {
        why: format!(
            "the sandbox seems to be why it failed. It printed: \"{}\"",
            shortened(line.trim(), 300)
        ),
        output: Some(format!(
            "It exited with code {code}. Its output ended:\n{stdout}{stderr}"
        )),
    })
}

fn not_started(request: &Request, complaint: &str, workdir: &Path) -> Fault {
    let confined = |why| Fault::Confined { why, output: None };
    if !complaint.starts_with("execvp ") {
        return confined(format!("the sandbox could not start: \"{complaint}\""));
    }
    let program = request.program();
    if !complaint.ends_with("No such file or directory") {
        return Fault::Failed(format!(
            "{program:?} cannot be run: {}",
            complaint.rsplit(": ").next().unwrap_or_default()
        ));
    }
    let is_installed = if program.contains('/') {
        workdir.join(program).is_file()
    } else {
        search_path()
            .iter()
            .any(|directory| Path::new(directory).join(program).is_file())
    };
    if !is_installed {
        return no_program(request);
    }
    confined(format!(
        "{program:?}, or its interpreter, is not in a directory that the sandbox shows. \
         The user can add one to `read` under [exec] in the config"
    ))
}

pub(super) fn no_program(request: &Request) -> Fault {
    let program = shortened(request.program(), 300);
    let hint = if program.contains(' ') {
        ". `command` is an argv, not a shell line: give each word apart"
    } else {
        ""
    };
    Fault::Failed(format!("the program {program:?} was not found{hint}"))
}

impl Finished {
    /// Whether it failed after trying to write where it could not.
    pub fn met_read_only(&self) -> bool {
        let says_so = |text: &String| text.to_ascii_lowercase().contains(READ_ONLY);
        self.exit_code != Some(0) && (says_so(&self.stderr) || says_so(&self.stdout))
    }
}
