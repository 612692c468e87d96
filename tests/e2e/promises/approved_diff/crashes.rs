//! Kills the real process, or fills its disk, at each system call by which a commit or an undo changes anything.

use std::collections::HashMap;
use std::fs;
use std::process::Command;

use crate::support::writes::{Tree, every_kind_of_change};
use crate::support::{Pen, Run, binary};

/// A kill at any other call leaves the disk as a kill at the next of these does.
const EFFECTS: &str =
    "trace=/^(openat|p?write|ftruncate|f(data)?sync|syncfs|rename|unlink|mkdir|rmdir|fch(mod|own))";

/// A command that can be run again and again from the same files and store.
struct Rehearsal {
    pen: Pen,
    arguments: [String; 2],
    before: Tree,
    history: usize,
}

impl Rehearsal {
    fn of_commit() -> Self {
        let pen = Pen::project();
        Self::new(
            ["approve".into(), pen.propose(&every_kind_of_change())],
            pen,
        )
    }

    fn of_undo() -> Self {
        let pen = Pen::project();
        Self::new(["undo".into(), pen.commit(&every_kind_of_change())], pen)
    }

    fn new(arguments: [String; 2], pen: Pen) -> Self {
        let rehearsal = Self {
            arguments,
            before: pen.snapshot(),
            history: pen.history().len(),
            pen,
        };
        rehearsal.shell("mkdir saved && cp -a home work saved");
        rehearsal
    }

    fn shell(&self, script: &str) {
        Run::of(
            Command::new("sh")
                .args(["-c", script])
                .current_dir(&self.pen.root),
            b"",
        )
        .ok();
    }

    /// Gives the run, and its trace.
    fn traced(&self, flags: &[&str]) -> (Run, String) {
        self.shell("rm -r home work && cp -a saved/home saved/work .");
        let mut strace = Command::new("strace");
        strace
            .args(["-y", "-o", "../trace", "-e", EFFECTS])
            .args(flags);
        strace.arg(binary()).args(&self.arguments);
        let run = Run::of(
            strace
                .current_dir(&self.pen.workspace)
                .env("TOOLPEN_HOME", &self.pen.home),
            b"",
        );
        (
            run,
            fs::read_to_string(self.pen.root.join("trace")).unwrap(),
        )
    }

    /// Injects `fault` at each call in turn. After the next start, the files and the history must have all of
    /// the change or none. `check` is given the call, the run, and whether the change landed.
    fn with_each(&self, fault: &str, check: impl Fn(&str, &Run, bool)) {
        let (run, trace) = self.traced(&[]);
        run.ok();
        let after = self.pen.snapshot();
        let (mut counts, mut outcomes) = (HashMap::new(), [0, 0]);
        for (line, (name, _)) in trace
            .lines()
            .filter_map(|line| Some((line, line.split_once('(')?)))
        {
            let nth = *counts
                .entry(name)
                .and_modify(|count| *count += 1)
                .or_insert(1);
            // SQLite rebuilds its shared memory after a crash.
            let is_ours = line.contains(self.pen.root.to_str().unwrap()) && !line.contains("-shm");
            if !is_ours || (name == "openat" && !line.contains("O_CREAT")) {
                continue;
            }
            let (run, _) = self.traced(&["-e", &format!("inject={name}:{fault}:when={nth}")]);
            let landed = self.pen.history().len() > self.history;
            let mut tree = self.pen.snapshot();
            // A commit that has landed does not fail for a leftover that it cannot remove.
            if run.code == Some(0) && name.starts_with("unlink") {
                tree.retain(|path, _| !path.to_string_lossy().contains(".toolpen-"));
            }
            assert_eq!(
                &tree,
                if landed { &after } else { &self.before },
                "at {line}: {run:?}"
            );
            check(line, &run, landed);
            outcomes[usize::from(landed)] += 1;
        }
        assert!(
            outcomes[0] > 20 && outcomes[1] > 0,
            "faults fell on one side of the commit: {outcomes:?}"
        );
    }
}

fn was_killed(call: &str, run: &Run, _landed: bool) {
    assert_eq!(run.code, None, "at {call}: {run:?}");
}

#[test]
#[ignore = "needs strace"]
fn a_killed_commit_leaves_all_of_the_change_or_none() {
    Rehearsal::of_commit().with_each("signal=KILL", was_killed);
}

#[test]
#[ignore = "needs strace"]
fn a_killed_undo_leaves_all_of_the_change_or_none() {
    Rehearsal::of_undo().with_each("signal=KILL", was_killed);
}

#[test]
#[ignore = "needs strace"]
fn a_full_disk_under_the_files_the_store_or_the_log_is_reported_truthfully() {
    Rehearsal::of_commit().with_each("error=ENOSPC", |call, run, landed| {
        assert_eq!(run.code == Some(0), landed, "at {call}: {run:?}");
        assert!(
            landed || run.stderr.contains("cannot"),
            "at {call}: {run:?}"
        );
        // Only the workspace's files and the log are written with `write`.
        if call.starts_with("write(") {
            assert!(
                !landed && run.stderr.contains("No space left"),
                "at {call}: {run:?}"
            );
        }
    });
}
