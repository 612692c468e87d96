//! Who lets a diff land, and what happens when the files have moved on.

use std::fs;

use serde_json::json;

use crate::support::writes::{append, every_kind_of_change, write};
use crate::support::{Client, Pen, text};

#[test]
fn an_approved_diff_lands_at_once_and_the_next_identical_call_gets_its_reply() {
    let pen = Pen::project();
    let call = json!({"steps": [append("a.txt", "two\n")]});
    let mut client = pen.serve(&[]);
    assert!(text(&client.call("probe_files", call.clone())).contains("+two"));
    client.call("probe_files", call.clone());
    let id = pen.question();
    assert!(pen.run(&["changes", &id]).ok().contains("+two"));
    assert_eq!(pen.text_of("a.txt"), "one\n");

    pen.run(&["approve", &id]).ok();
    assert_eq!(pen.text_of("a.txt"), "one\ntwo\n");
    assert!(pen.run(&["approve", &id]).stderr.contains("no question"));
    let said = text(&client.call("probe_files", call.clone()));
    assert!(
        said.contains(r#"[{"ok":null}]"#) && said.to_lowercase().contains("already applied"),
        "{said}"
    );
    assert!(text(&client.call("probe_files", call)).contains("Nothing has happened yet"));
    assert_eq!(pen.text_of("a.txt"), "one\ntwo\n");
}

#[test]
fn the_stored_reply_lapses_when_a_file_that_was_read_or_written_changes() {
    for changed in ["a.txt", "run.sh"] {
        let pen = Pen::project();
        let steps = [
            json!({"op": "read", "path": "run.sh"}),
            append("a.txt", "two\n"),
        ];
        pen.run(&["approve", &pen.propose(&steps)]).ok();
        pen.write(changed, "something else\n");
        pen.propose(&steps);
    }
}

#[test]
fn a_stale_diff_writes_nothing_and_names_the_file() {
    let pen = Pen::project();
    let id = pen.propose(&every_kind_of_change());
    pen.write("run.sh", "mine\r\n");
    let before = pen.snapshot();
    let run = pen.run(&["approve", &id]);
    assert!(
        run.code != Some(0) && run.stderr.contains("run.sh changed"),
        "{run:?}"
    );
    assert_eq!(pen.snapshot(), before);
    assert!(pen.pending().is_empty() && pen.history().is_empty());
}

#[test]
fn a_denied_diff_changes_nothing_and_the_caller_reads_why() {
    let pen = Pen::project();
    let before = pen.snapshot();
    pen.run(&[
        "deny",
        &pen.propose(&every_kind_of_change()),
        "--reason",
        "keep the key",
    ])
    .ok();
    pen.steps(&every_kind_of_change(), &[])
        .fails(3, "keep the key");
    assert_eq!(pen.snapshot(), before);
}

#[test]
fn a_lasting_answer_commits_later_changes_unasked() {
    let lands = |client: &mut Client, path| {
        text(&client.call("probe_files", json!({"steps": [write(path, "")]}))).contains("Committed")
    };
    for (answer, in_other_sessions) in [("--session", false), ("--always", true)] {
        let pen = Pen::project();
        let mut client = pen.serve(&[]);
        assert!(!lands(&mut client, "b"));
        pen.run(&["approve", &pen.question(), answer]).ok();
        assert!(lands(&mut client, "c"));
        assert_eq!(lands(&mut pen.serve(&[]), "d"), in_other_sessions);
        assert_eq!(pen.workspace.join("d").exists(), in_other_sessions);
    }
}

#[test]
fn approval_modes_and_the_commit_capability_decide_whether_a_diff_is_asked_about() {
    let pen = Pen::project();
    let call = |line, flags: &[&str]| pen.steps(&[append("a.txt", line)], flags);
    call("never\n", &["--approval", "never"]).fails(3, "commit:.");
    assert!(pen.pending().is_empty());
    call("edits\n", &["--approval", "edits"]).ok();
    call("allowed\n", &["--approval", "never", "--allow", "commit:."]).ok();
    pen.run(&["grant", "probe", "commit:."]).ok();
    call("granted\n", &[]).ok();
    call("always\n", &["--approval", "always"]).fails(3, "Nothing has happened yet");
    assert_eq!(pen.text_of("a.txt"), "one\nedits\nallowed\ngranted\n");
}

#[test]
fn a_granted_write_outside_the_workspace_is_asked_about_even_in_edits_mode() {
    let pen = Pen::project();
    let path = pen.root.join("outside.txt");
    let flags = [
        "--approval",
        "edits",
        "--allow",
        &format!("write:{}", path.display()),
    ];
    pen.call(
        "probe_write_one",
        json!({"path": path, "content": "x"}),
        &flags,
    )
    .fails(3, "+x");
    assert!(!path.exists());
    pen.run(&["approve", &pen.question()]).ok();
    assert_eq!(fs::read(&path).unwrap(), b"x");
    pen.run(&["undo"]).ok();
    assert!(!path.exists());
}

#[test]
fn two_waiting_calls_can_add_files_to_the_same_new_directory() {
    let pen = Pen::project();
    let before = pen.snapshot();
    for id in ["new/a", "new/b"]
        .map(|path| pen.propose(&[json!({"op": "mkdir", "path": "new"}), write(path, path)]))
    {
        pen.run(&["approve", &id]).ok();
    }
    assert_eq!(
        [pen.text_of("new/a"), pen.text_of("new/b")],
        ["new/a", "new/b"]
    );
    pen.run(&["undo"]).ok();
    pen.run(&["undo"]).ok();
    assert_eq!(pen.snapshot(), before);
}

#[test]
fn concurrent_edits_from_two_processes_lose_no_update() {
    let pen = Pen::project();
    let mut clients = [(); 2].map(|()| pen.serve(&["--approval", "edits"]));
    for client in &mut clients {
        client.call("probe_files", json!({"steps": []}));
    }
    let edit = |n: usize| json!({"steps": [append("a.txt", &format!("{n}\n"))]});
    let calls: Vec<_> = (0..64)
        .map(|n| (n, clients[n % 2].send_call("probe_files", edit(n))))
        .collect();
    let mut committed = Vec::new();
    for (n, id) in calls {
        let result = clients[n % 2].reply(id)["result"].take();
        if result["isError"] == true {
            assert!(text(&result).contains("a.txt changed"), "{result}");
        } else {
            committed.push(n);
        }
    }
    let mut lines: Vec<usize> = pen
        .text_of("a.txt")
        .lines()
        .skip(1)
        .map(|line| line.parse().unwrap())
        .collect();
    lines.sort_unstable();
    assert!(!lines.is_empty());
    assert_eq!(lines, committed);
}
