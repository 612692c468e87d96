//! A real disk that fills, stays full, and gets its space back a page at a time.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::process::Command;

use serde_json::{Value, json};

use super::{MARK, mark, marking_pen, marks};
use crate::support::{Pen, Run, STATEPROBE};

const DISK: u64 = 16 << 20;
const PAGE: u64 = 4096;
const INSIDE: &str = "TOOLPEN_TEST_SMALL_DISK";

/// Runs the calling test again, where its temporary directory is a small file system of its own.
fn on_a_small_disk(test: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    let (disk, thread) = (tempfile::tempdir().unwrap(), std::thread::current());
    let mut again = Command::new("bwrap");
    again
        .args([
            "--dev-bind",
            "/",
            "/",
            "--size",
            &DISK.to_string(),
            "--tmpfs",
        ])
        .arg(disk.path());
    again.arg(std::env::current_exe().unwrap()).args([
        thread.name().unwrap(),
        "--exact",
        "--ignored",
    ]);
    assert!(
        Run::of(again.env(INSIDE, "1").env("TMPDIR", disk.path()), b"")
            .ok()
            .contains("1 passed")
    );
}

/// Takes all of the disk but `pages`, until `work` has been done.
fn with_free<T>(pen: &Pen, pages: u64, work: impl FnOnce() -> T) -> T {
    let path = pen.root.join("ballast");
    let mut ballast = File::create(&path).unwrap();
    assert_eq!(
        io::copy(&mut io::repeat(0).take(DISK), &mut ballast)
            .unwrap_err()
            .kind(),
        ErrorKind::StorageFull
    );
    ballast
        .set_len(ballast.metadata().unwrap().len() - pages * PAGE)
        .unwrap();
    let done = work();
    fs::remove_file(path).unwrap();
    done
}

#[track_caller]
fn assert_blames_the_disk(message: &str) {
    assert!(
        message.contains("disk is full") || message.contains("No space left on device"),
        "{message}"
    );
}

/// Tries for a mark with more and more room, until one lands. `attempt` gives the message of a failure.
fn sweep(pen: &Pen, mut attempt: impl FnMut(Value) -> Result<(), String>) {
    attempt(mark("before")).unwrap();
    let mut fails = |pages: u64| with_free(pen, pages, || attempt(mark(&pages.to_string()))).err();
    let enough = (0..200).find(|&pages| {
        fails(pages)
            .inspect(|message| assert_blames_the_disk(message))
            .is_none()
    });
    assert!(enough > Some(2), "{enough:?}");
    assert_eq!(
        marks(pen),
        BTreeSet::from(["before".into(), enough.unwrap().to_string()])
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_server_says_that_the_disk_is_full_and_goes_on_when_it_is_not() {
    on_a_small_disk(|| {
        let pen = marking_pen();
        let mut client = pen.serve(&[]);
        sweep(&pen, |mark| {
            let reply = client.request("tools/call", json!({"name": MARK, "arguments": mark}));
            if reply["result"]["isError"] == false {
                Ok(())
            } else {
                Err(reply.to_string())
            }
        });
    });
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_says_that_the_disk_is_full_and_goes_on_when_it_is_not() {
    on_a_small_disk(|| {
        let pen = marking_pen();
        sweep(&pen, |mark| {
            let run = pen.call(MARK, mark, &[]);
            if run.code == Some(0) {
                Ok(())
            } else {
                Err(run.stderr)
            }
        });
    });
}

#[test]
#[ignore = "needs bubblewrap"]
fn state_is_kept_exactly_when_its_call_is_acknowledged_though_only_the_log_has_no_room() {
    on_a_small_disk(|| {
        let pen = Pen::with(STATEPROBE);
        let mut client = pen.serve(&[]);
        let mut increment =
            || client.request("tools/call", json!({"name": "stateprobe_increment"}));
        // SQLite's journal wraps round at 1,000 pages, and needs no more space from then on.
        let mut count = 600;
        (0..count).for_each(|_| drop(increment()));
        let replies: Vec<_> = with_free(&pen, 0, || (0..20).map(|_| increment()).collect());
        assert!(replies[19].get("error").is_some(), "the log never filled");
        for reply in replies.into_iter().chain([increment()]) {
            if reply["result"]["isError"] == false {
                count += 1;
                assert_eq!(reply["result"]["content"][0]["text"], count.to_string());
            } else {
                assert_blames_the_disk(&reply.to_string());
            }
        }
        assert_eq!(pen.log().pop().unwrap()["outcome"], "done");
    });
}
