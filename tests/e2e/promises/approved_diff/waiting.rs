//! A diff waits until it is answered or no longer applies, and an answer to it counts only if it
//! lands.

use serde_json::json;

use crate::support::approvals::{WAITING, approve, grants};
use crate::support::{Pen, Run, STATEPROBE};

fn write(pen: &Pen, path: &str, flags: &[&str]) -> Run {
    pen.call(
        "write_file",
        json!({"path": path, "content": "new\n"}),
        flags,
    )
}

/// Approves a call once, so that its diff waits, and checks that retries leave the diff waiting.
#[track_caller]
fn assert_retries_keep_the_diff(path: &str, flags: &[&str]) {
    let pen = Pen::new();
    write(&pen, path, flags).fails(3, "asks for approval");
    approve(&pen, &[]);
    write(&pen, path, flags).fails(3, "+new");
    let diff = pen.question();

    for _ in 0..2 {
        write(&pen, path, flags).fails(3, "+new");
        assert_eq!(pen.question(), diff);
    }

    approve(&pen, &[]);
    assert_eq!(pen.text_of(path), "new\n");
    write(&pen, path, flags).ok();
    assert_eq!(pen.pending().len(), 0);
}

#[test]
fn a_retry_keeps_a_diff_outside_the_workspace() {
    assert_retries_keep_the_diff("../outside.txt", &[]);
}

#[test]
fn a_retry_keeps_a_diff_when_every_call_asks() {
    assert_retries_keep_the_diff("inside.txt", &["--approval", "always"]);
}

#[test]
fn a_retry_does_not_show_a_diff_that_no_longer_applies() {
    let pen = Pen::new();
    write(&pen, "../outside.txt", &[]).fails(3, WAITING);
    approve(&pen, &[]);
    write(&pen, "../outside.txt", &[]).fails(3, "+new");
    let stale = pen.question();

    pen.write("../outside.txt", "the user's\n");
    write(&pen, "../outside.txt", &[]).fails(3, WAITING);
    assert_ne!(pen.question(), stale);
}

#[test]
fn a_lasting_answer_grants_nothing_if_the_file_has_changed() {
    for lasting in ["--always", "--session"] {
        let pen = Pen::new();
        let before = grants(&pen);
        write(&pen, "a.txt", &[]).fails(3, WAITING);
        pen.write("a.txt", "the user's\n");

        pen.run(&["approve", &pen.question(), lasting])
            .fails(1, "a.txt");
        assert_eq!(grants(&pen), before);
        write(&pen, "a.txt", &[]).fails(3, WAITING);
        assert_eq!(pen.text_of("a.txt"), "the user's\n");
    }
}

#[test]
fn a_lasting_answer_grants_nothing_if_the_state_has_changed() {
    let pen = Pen::with(STATEPROBE);
    pen.run(&["grant", "stateprobe", "write:."]).ok();
    let before = grants(&pen);
    let steps = json!([{"get": "n"}, {"set": {"key": "n", "value": 7}}, {"write": {"path": "a.txt", "content": ""}}]);
    pen.call("stateprobe_writing_steps", json!({"steps": steps}), &[])
        .fails(3, WAITING);
    pen.run(&["call", "stateprobe_increment"]).ok();

    pen.run(&["approve", &pen.question(), "--always"])
        .fails(1, "state");
    assert_eq!(grants(&pen), before);
}

#[test]
fn a_call_that_commits_under_a_later_grant_withdraws_its_diff() {
    let pen = Pen::new();
    write(&pen, "a.txt", &[]).fails(3, WAITING);
    let diff = pen.question();

    pen.run(&["grant", "toolpen-edit", "commit:."]).ok();
    write(&pen, "a.txt", &[]).ok();
    pen.run(&["deny", &diff]).fails(2, "no question");
    assert_eq!(pen.text_of("a.txt"), "new\n");
}

#[test]
fn a_call_that_has_nothing_left_to_change_withdraws_its_diff() {
    let pen = Pen::new();
    write(&pen, "a.txt", &[]).fails(3, WAITING);

    pen.write("a.txt", "new\n");
    write(&pen, "a.txt", &[]).ok();
    assert_eq!(pen.pending().len(), 0);
}

#[test]
fn a_dry_run_leaves_the_diff_waiting() {
    let pen = Pen::new();
    write(&pen, "a.txt", &[]).fails(3, WAITING);
    let diff = pen.question();

    write(&pen, "a.txt", &["--dry-run"]).ok();
    assert_eq!(pen.question(), diff);
}
