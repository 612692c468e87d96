//! The home that `tests/homes/0.1.0/make` made with Toolpen 0.1.0.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::{fs, thread};

use serde_json::{Value, json};

use super::RestoredHome;
use crate::support::approvals::{CHANGED, DENIED, WAITING, change_plugin};
use crate::support::{Pen, Run};

/// The origin that the stored secret is bound to. Its port is below those that the system hands
/// out.
const SECRET_ADDRESS: &str = "127.0.0.1:18010";

fn restore() -> RestoredHome {
    RestoredHome::new("0.1.0")
}

fn read(pen: &Pen, plugin: &str, path: &str) -> Run {
    pen.call(&format!("{plugin}_read"), json!({"path": path}), &[])
}

/// The id of the waiting question whose arguments name `path`.
#[track_caller]
fn question_about(pen: &Pen, path: &str) -> String {
    let pending = pen.pending();
    let question = pending.iter().find(|question| {
        question["arguments"]
            .as_str()
            .unwrap()
            .contains(&format!("\"{path}\""))
    });
    let question = question.unwrap_or_else(|| panic!("nothing is about {path}: {pending:?}"));
    question["id"].as_str().unwrap().to_owned()
}

fn mode(pen: &Pen, path: &str) -> u32 {
    pen.workspace
        .join(path)
        .metadata()
        .unwrap()
        .permissions()
        .mode()
        & 0o777
}

#[test]
fn everything_is_listed() {
    let pen = restore();
    let listings: [(&[&str], &[&str]); 5] = [
        (
            &["list"],
            &[
                "keeper_count",
                "added_read",
                "changed_read",
                "configured_read",
            ],
        ),
        (
            &["grants"],
            &[
                "read:granted.txt",
                "read:always.txt",
                "read:session.txt",
                "read:configured.txt",
                "outside.txt",
                "secret:TOKEN",
            ],
        ),
        (&["secret", "list"], &["TOKEN", SECRET_ADDRESS, "x-token"]),
        (
            &["changes"],
            &[
                "style.txt",
                "image.bin",
                "bin/run.sh",
                "undone.txt",
                "deleted.txt",
            ],
        ),
        (
            &["pending"],
            &[
                "+built-in",
                "+plain",
                "+counted",
                "read:waiting.txt",
                "touch by-built-in.txt",
                "touch out/touched.txt",
                CHANGED,
            ],
        ),
    ];
    for (command, expected) in listings {
        let listed = pen.run(command).ok();
        for text in expected {
            assert!(
                listed.contains(text),
                "{command:?} lacks {text:?}: {listed}"
            );
        }
    }
    assert_eq!(pen.pending().len(), 7);
}

#[test]
fn grants_hold_and_can_be_revoked() {
    let pen = restore();
    for name in ["granted", "always", "session"] {
        assert_eq!(
            read(&pen, "keeper", &format!("{name}.txt")).ok(),
            format!("{name}\n")
        );
    }
    assert_eq!(
        pen.run(&["call", "read_file", "path=../outside.txt"]).ok(),
        "outside\n"
    );
    read(&pen, "keeper", "style.txt").fails(3, WAITING);

    pen.run(&["revoke", "keeper", "read:always.txt"]).ok();
    read(&pen, "keeper", "always.txt").fails(3, WAITING);
}

#[test]
fn the_configs_grants_hold() {
    let pen = restore();
    assert_eq!(
        read(&pen, "configured", "configured.txt").ok(),
        "version 1 read configured\n"
    );
}

#[test]
fn grants_are_still_pinned() {
    let pen = restore();
    for (plugin, path) in [("configured", "configured.txt"), ("keeper", "granted.txt")] {
        change_plugin(&pen, plugin);
        read(&pen, plugin, path).fails(3, CHANGED);
    }
}

#[test]
fn state_is_kept() {
    let pen = restore();
    assert_eq!(pen.run(&["call", "keeper_count"]).ok(), "3\n");
    assert_eq!(
        pen.run(&["call", "keeper_count", "session=true"]).ok(),
        "2\n"
    );
}

#[test]
fn the_secret_is_sent() {
    let pen = restore();
    // `Web` would keep the port after this test has released the lock.
    let listener = TcpListener::bind(SECRET_ADDRESS).unwrap();
    let server = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        stream
            .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello")
            .unwrap();
        head
    });

    let url = format!("http://{SECRET_ADDRESS}/");
    assert_eq!(
        pen.call("keeper_fetch", json!({"url": url}), &[]).ok(),
        "hello\n"
    );
    let head = server.join().unwrap();
    assert!(
        head.contains(&"x-token: not-a-real-secret".to_owned()),
        "{head:?}"
    );
}

#[test]
fn every_change_can_be_undone() {
    let pen = restore();
    let first = pen.history().pop().unwrap();
    assert!(
        pen.run(&["changes", &first])
            .ok()
            .contains("-colour: red\n+colour: blue")
    );

    // The change that was undone already is passed over.
    for _ in 0..4 {
        pen.run(&["undo"]).ok();
    }
    assert_eq!(pen.text_of("deleted.txt"), "deleted\n");
    assert_eq!(pen.text_of("run.sh"), "#!/bin/sh\n");
    assert_eq!(mode(&pen, "run.sh"), 0o750);
    assert!(!pen.workspace.join("bin").exists());
    assert_eq!(
        fs::read(pen.workspace.join("image.bin")).unwrap(),
        b"\0\x01\x02\xff\xfe"
    );
    assert_eq!(mode(&pen, "image.bin"), 0o600);
    assert_eq!(pen.text_of("style.txt"), "colour: red\n");
    assert!(!pen.workspace.join("undone.txt").exists());
}

#[test]
fn an_undo_can_be_undone() {
    let pen = restore();
    let history: Vec<Value> = serde_json::from_str(&pen.run(&["changes", "--json"]).ok()).unwrap();
    let undo = history
        .iter()
        .find(|change| change["undoes"].is_string())
        .unwrap();
    pen.run(&["undo", undo["id"].as_str().unwrap()]).ok();
    assert_eq!(pen.text_of("undone.txt"), "undone");
}

#[test]
fn waiting_diffs_land_with_their_state_and_replies() {
    let pen = restore();
    for (path, text) in [
        ("built-in.txt", "built-in"),
        ("out/plain.txt", "plain"),
        ("out/counted.txt", "counted"),
    ] {
        pen.run(&["approve", &question_about(&pen, path)]).ok();
        assert_eq!(pen.text_of(path), text);
    }

    let again = pen.run(&[
        "call",
        "keeper_write",
        "path=out/counted.txt",
        "text=counted",
        "count=true",
    ]);
    assert!(again.stderr.contains("already applied"), "{again:?}");
    assert_eq!(again.ok(), "written\n");
    assert_eq!(pen.run(&["call", "keeper_count"]).ok(), "4\n");
}

#[test]
fn a_call_finds_its_waiting_question() {
    let pen = restore();
    let question = question_about(&pen, "waiting.txt");
    read(&pen, "keeper", "waiting.txt").fails(3, &question);

    pen.run(&["approve", &question]).ok();
    assert_eq!(read(&pen, "keeper", "waiting.txt").ok(), "waiting\n");
}

#[test]
fn a_changed_plugin_keeps_its_grants_once_confirmed() {
    let pen = restore();
    pen.run(&["approve", &question_about(&pen, "changed.txt")])
        .ok();
    // The first call collects the answer, and the second has only the grant.
    for _ in 0..2 {
        assert_eq!(
            read(&pen, "changed", "changed.txt").ok(),
            "version 2 read changed\n"
        );
    }
}

#[test]
fn questions_about_commands_can_be_answered() {
    let pen = restore();
    pen.run(&["approve", &question_about(&pen, "by-built-in.txt")])
        .ok();
    pen.run(&["deny", &question_about(&pen, "out/touched.txt")])
        .ok();
    pen.run(&["call", "keeper_touch", "path=out/touched.txt"])
        .fails(3, DENIED);
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_approved_command_writes() {
    let pen = restore();
    pen.run(&["approve", &question_about(&pen, "out/touched.txt")])
        .ok();
    assert_eq!(
        pen.run(&["call", "keeper_touch", "path=out/touched.txt"])
            .ok(),
        "touched\n"
    );
    assert_eq!(pen.text_of("out/touched.txt"), "");
}

#[test]
fn answers_and_a_held_reply_are_delivered_once() {
    let pen = restore();
    let denial = read(&pen, "keeper", "denied.txt").fails(3, DENIED);
    assert!(denial.contains("Read granted.txt instead."), "{denial}");
    assert_eq!(read(&pen, "keeper", "approved.txt").ok(), "approved\n");
    let delete = || pen.run(&["call", "keeper_delete", "path=deleted.txt"]);
    assert_eq!(delete().ok(), "deleted\n");

    read(&pen, "keeper", "denied.txt").fails(3, WAITING);
    read(&pen, "keeper", "approved.txt").fails(3, WAITING);
    delete().fails(1, "No such file");
}

#[test]
fn an_added_plugin_rolls_back_and_updates() {
    let pen = restore();
    let reply = || read(&pen, "added", "added.txt").ok();
    assert_eq!(reply(), "version 2 read added\n");
    pen.run(&["update", "added", "--rollback", "--yes"]).ok();
    assert_eq!(reply(), "version 1 read added\n");
    pen.run(&["update", "added", "--yes"]).ok();
    assert_eq!(reply(), "version 2 read added\n");
}

#[test]
fn the_lockfile_restores_a_missing_plugin() {
    let pen = restore();
    fs::remove_file(pen.home.join("plugins/added.wasm")).unwrap();
    pen.run(&["sync"]).ok();
    assert_eq!(
        read(&pen, "added", "added.txt").ok(),
        "version 2 read added\n"
    );
}

#[test]
fn the_log_is_read_whole_and_grows() {
    let pen = restore();
    let lines = fs::read_to_string(pen.home.join("data/audit.jsonl")).unwrap();
    let stored: Vec<Value> = lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(pen.log(), stored);

    let about_style = pen.run(&["log", "--path", "style.txt"]).ok();
    assert!(about_style.contains("edit_file"), "{about_style}");

    pen.run(&["call", "keeper_count"]).ok();
    let log = pen.log();
    assert!(log.len() > stored.len() && log.starts_with(&stored));
}
