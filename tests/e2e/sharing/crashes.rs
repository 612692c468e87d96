//! A command that is killed or interrupted changes the plugins wholly or not at all.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{COMMAND, NARROW, add, count, lockfile, offer, snapshot};
use crate::support::{ECHO, Pen, Run, STATEPROBE, WORDCOUNT, eventually, repository};

/// A kill at any other call leaves the disk as a kill at the next of these does.
const EFFECTS: &[&str] = &[
    "write",
    "pwrite64",
    "ftruncate",
    "fsync",
    "fdatasync",
    "syncfs",
    "?mkdir",
    "mkdirat",
    "linkat",
    "?rename",
    "?renameat",
    "renameat2",
    "?unlink",
    "unlinkat",
];

/// All that a user can see of the plugin `counter`.
#[derive(Debug, PartialEq)]
struct Observation {
    /// The digests of the plugins directory and the lockfile.
    files: BTreeMap<PathBuf, Option<String>>,
    previous_versions: usize,
    has_grant: bool,
    /// The next value of the stored counter. A call that asks a question fails the test.
    next_count: String,
}

impl Observation {
    /// This changes the home, since the state can be seen only by calling the plugin.
    fn of(pen: &Pen) -> Self {
        // The first command takes back, or finishes, whatever the killed command left.
        let has_grant = pen.run(&["grants"]).ok().contains("counter");
        let files = snapshot(pen)
            .into_iter()
            .map(|(path, bytes)| {
                (
                    path,
                    bytes.map(|bytes| format!("{:x}", Sha256::digest(bytes))),
                )
            })
            .collect();
        let previous = fs::read_dir(pen.home.join("data/previous"));
        let previous_versions = previous.into_iter().flatten().count();

        if !pen.home.join("plugins/counter.wasm").exists() {
            pen.run(&["add", "counter.wasm", "--yes"]).ok();
        }
        Self {
            files,
            previous_versions,
            has_grant,
            next_count: count(pen).ok().trim().to_owned(),
        }
    }
}

/// A home in which `counter` has a grant, has counted once, and has an earlier version.
fn home_with_a_counter() -> Pen {
    let pen = Pen::new();
    add(&pen, "counter", STATEPROBE, "# first");
    pen.run(&["grant", "counter", "read:."]).ok();
    count(&pen).ok();

    offer(&pen, "counter", STATEPROBE, "# second");
    pen.run(&["update", "--yes"]).ok();
    pen
}

fn shell(pen: &Pen, script: &str) {
    let mut shell = Command::new("sh");
    Run::of(shell.args(["-c", script]).current_dir(&pen.root), b"").ok();
}

/// Kills the command at each effect in turn, and checks that it then did all of its work or none.
/// Gives what the home looks like without the command, and with it.
fn kill_at_each_step(pen: &Pen, arguments: &[&str]) -> [Observation; 2] {
    shell(pen, "cp -a home saved");
    let restore = || shell(pen, "rm -r home && cp -a saved home");

    let before = Observation::of(pen);
    restore();
    pen.run(arguments).ok();
    let after = Observation::of(pen);

    let mut taken_back = 0;
    let mut finished = 0;
    for call in EFFECTS {
        for nth in 1.. {
            restore();
            let trace = format!("trace={call}");
            let inject = format!("inject={call}:signal=KILL:when={nth}");
            let strace = ["strace", "-o", "../trace", "-e", &trace, "-e", &inject];
            let run = Run::of(&mut pen.command_under(&strace, arguments), b"");
            if run.code.is_some() {
                run.ok();
                break;
            }

            let found = Observation::of(pen);
            if found == before {
                taken_back += 1;
            } else {
                assert_eq!(found, after, "at {call} {nth}, from {before:?}");
                finished += 1;
            }
        }
    }

    assert!(
        taken_back > 10 && finished > 0,
        "the kills fell on one side: {taken_back} and {finished}"
    );
    [before, after]
}

#[test]
#[ignore = "needs strace"]
fn a_killed_remove_leaves_the_plugin_with_its_grants_and_state_or_none_of_them() {
    let pen = home_with_a_counter();
    let [before, after] = kill_at_each_step(&pen, &["remove", "counter", "--delete-state"]);

    assert!(before.has_grant && before.next_count == "2", "{before:?}");
    assert!(!after.has_grant && after.next_count == "1", "{after:?}");
    assert_eq!((after.files.len(), after.previous_versions), (1, 0));
}

#[test]
#[ignore = "needs strace"]
fn a_killed_update_leaves_one_version_or_the_other_with_the_grants_and_state() {
    let pen = home_with_a_counter();
    offer(&pen, "counter", STATEPROBE, "# third");
    let [before, after] = kill_at_each_step(&pen, &["update", "--yes"]);

    assert_ne!(before.files, after.files);
    for found in [before, after] {
        assert!(found.has_grant && found.next_count == "2", "{found:?}");
    }
}

/// An `add` that has renamed its files into place, and waits for the audit log's lock.
struct StalledAdd {
    child: Child,
    audit_lock: File,
}

impl StalledAdd {
    fn start(pen: &Pen) -> Self {
        offer(pen, "notes", COMMAND, NARROW);
        let audit_lock = File::open(pen.home.join("data")).unwrap();
        audit_lock.lock().unwrap();

        let child = pen
            .command(&["add", "notes.wasm", "--yes"])
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        eventually(|| lockfile(pen).contains("notes").then_some(()));
        Self { child, audit_lock }
    }

    fn press_ctrl_c(&self) {
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    fn wait_until_it_says(&mut self, expected: &str) {
        let stderr = BufReader::new(self.child.stderr.as_mut().unwrap());
        assert!(stderr.lines().any(|line| line.unwrap().contains(expected)));
    }
}

fn home_with_another_plugin() -> Pen {
    let pen = Pen::new();
    add(&pen, "first", ECHO, "");
    pen
}

#[test]
fn the_next_command_takes_back_and_logs_an_add_that_was_killed() {
    let pen = home_with_another_plugin();
    let before = snapshot(&pen);

    let mut stalled = StalledAdd::start(&pen);
    stalled.child.kill().unwrap();
    stalled.child.wait().unwrap();
    stalled.audit_lock.unlock().unwrap();

    assert!(!pen.run(&["list"]).ok().contains("notes"));
    assert!(snapshot(&pen) == before);
    assert_eq!(pen.log().last().unwrap()["event"], "roll_back");
}

#[test]
fn an_add_that_is_still_running_is_not_taken_back() {
    let pen = home_with_another_plugin();
    let mut stalled = StalledAdd::start(&pen);

    std::thread::scope(|scope| {
        let list = scope.spawn(|| pen.run(&["list"]));
        // This gives `list` the time to find the unfinished install. The test holds either way.
        std::thread::sleep(std::time::Duration::from_millis(500));
        stalled.audit_lock.unlock().unwrap();
        assert!(list.join().unwrap().ok().contains("notes"));
    });
    assert!(stalled.child.wait().unwrap().success());
}

#[test]
fn one_ctrl_c_lets_a_write_finish_and_a_second_stops_it() {
    for insists in [false, true] {
        let pen = home_with_another_plugin();
        let mut stalled = StalledAdd::start(&pen);
        stalled.press_ctrl_c();
        stalled.wait_until_it_says("Ctrl-C again");

        if insists {
            stalled.press_ctrl_c();
            assert_eq!(stalled.child.wait().unwrap().code(), Some(130));
        }
        stalled.audit_lock.unlock().unwrap();

        assert_eq!(stalled.child.wait().unwrap().success(), !insists);
        assert_eq!(pen.run(&["list"]).ok().contains("notes"), !insists);
    }
}

#[test]
fn a_journal_of_the_first_release_is_taken_back_before_a_plugin_loads() {
    let pen = Pen::new();
    add(&pen, "notes", COMMAND, NARROW);
    let before = snapshot(&pen);

    let path = pen.home.join("plugins/notes.wasm");
    let backup = pen.home.join("plugins/.tmpBackup");
    fs::rename(&path, &backup).unwrap();
    fs::copy(repository().join(WORDCOUNT), &path).unwrap();
    let journal = json!({"format": 1, "steps": [{"path": path, "old": backup, "new": null}]});
    fs::write(pen.home.join("data/install.journal"), journal.to_string()).unwrap();

    let listed = pen.run(&["list"]);
    assert!(listed.stderr.contains("was interrupted"), "{listed:?}");
    assert!(listed.ok().contains("read:a.txt"));
    assert!(snapshot(&pen) == before);
}
