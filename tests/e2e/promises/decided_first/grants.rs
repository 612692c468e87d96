//! Grants: giving and taking them, deny rules, and how they follow a plugin's bytes.

use serde_json::json;

use crate::support::approvals::{CHANGED, approve, change_plugin, count, counting_pen, grants};
use crate::support::{Pen, eventually, text};

const NEEDS: &str = "needs      read:a.txt";

#[test]
fn grants_are_given_listed_and_revoked() {
    let pen = counting_pen();
    pen.run(&["grant", "wordcount", "read:docs"]).ok();
    pen.run(&["grant", "wordcount", "read:a.txt"]).ok();
    assert!(pen.run(&["grants"]).ok().contains("read:docs"));
    assert!(
        pen.run(&["inspect", "wordcount"])
            .ok()
            .contains("holds     read:docs")
    );
    count(&pen, "docs/c.txt", &[]).ok();

    pen.run(&["revoke", "wordcount", "read:docs"]).ok();
    count(&pen, "docs/c.txt", &[]).fails(3, "needs");
    count(&pen, "a.txt", &[]).ok();
    pen.run(&["revoke", "wordcount"]).ok();
    assert!(grants(&pen).is_empty());
    pen.run(&["revoke", "wordcount"])
        .fails(2, "no such stored grant");
}

#[test]
fn a_mistyped_grant_is_refused() {
    let pen = counting_pen();
    pen.run(&["grant", "wordcont", "read:."])
        .fails(2, "Did you mean `wordcount`?");
    pen.run(&["grant", "wordcount", "raed:."]).fails(2, "raed");
    assert!(grants(&pen).is_empty());
}

#[test]
fn a_running_server_sees_a_grant_and_its_revocation_at_once() {
    let pen = counting_pen();
    let mut client = pen.serve(&[]);
    pen.run(&["grant", "wordcount", "read:."]).ok();
    assert_eq!(
        client.call("wordcount", json!({"path": "a.txt"}))["structuredContent"]["words"],
        3
    );
    pen.run(&["revoke", "wordcount"]).ok();
    assert!(text(&client.call("wordcount", json!({"path": "a.txt"}))).contains(NEEDS));
}

#[test]
fn deny_beats_every_kind_of_allow() {
    let pen = counting_pen();
    pen.config("[plugins.wordcount]\nallow = ['read:.']\ndeny = ['read:docs']");
    pen.run(&["grant", "wordcount", "read:docs/c.txt"]).ok();
    count(&pen, "docs/c.txt", &["--yes", "--allow", "read:docs"]).fails(3, "rules deny read:docs");
    count(&pen, "a.txt", &[]).ok();
    count(&pen, "a.txt", &["--deny", "wordcount=read:a.txt"]).fails(3, "rules deny");
    pen.run(&["call", "read_file", "path=a.txt", "--deny", "read:."])
        .fails(3, "rules deny");
    assert!(pen.pending().is_empty());
}

#[test]
fn a_bare_allow_on_a_server_is_not_for_third_parties() {
    let pen = counting_pen();
    assert!(
        text(
            &pen.serve(&["--allow", "read:."])
                .call("wordcount", json!({"path": "a.txt"}))
        )
        .contains(NEEDS)
    );
}

/// Checks that new bytes inherit the grant that `pen` holds only once a person has confirmed them.
#[track_caller]
fn new_bytes_wait_for_a_person(pen: &Pen) {
    count(pen, "a.txt", &[]).ok();
    change_plugin(pen, "wordcount");
    count(pen, "a.txt", &["--approval", "never"]).fails(3, CHANGED);
    let question = count(pen, "a.txt", &["--yes"]).fails(3, CHANGED);
    assert!(question.contains("it would keep read:."), "{question}");
    pen.run(&["deny", &pen.question()]).ok();
    count(pen, "a.txt", &[]).fails(3, "denied");

    count(pen, "a.txt", &[]).fails(3, CHANGED);
    approve(pen, &[]);
    count(pen, "a.txt", &[]).ok();
    count(pen, "b.txt", &[]).ok();
}

#[test]
fn stored_grants_follow_bytes() {
    let pen = counting_pen();
    pen.run(&["grant", "wordcount", "read:."]).ok();
    new_bytes_wait_for_a_person(&pen);
}

#[test]
fn config_grants_follow_bytes() {
    for table in ["plugins", "tools"] {
        let pen = counting_pen();
        pen.config(&format!("[{table}.wordcount]\nallow = ['read:.']"));
        new_bytes_wait_for_a_person(&pen);
    }
}

#[test]
fn a_servers_flags_follow_bytes_while_it_runs_and_after_a_restart() {
    let pen = counting_pen();
    let flags = ["--allow", "wordcount=read:."];
    let mut client = pen.serve(&flags);
    let arguments = json!({"path": "a.txt"});
    assert_eq!(
        client.call("wordcount", arguments.clone())["structuredContent"]["words"],
        3
    );
    change_plugin(&pen, "wordcount");
    eventually(|| {
        text(&client.call("wordcount", arguments.clone()))
            .contains(CHANGED)
            .then_some(())
    });
    let id = pen.question();

    let mut restarted = pen.serve(&flags);
    assert!(text(&restarted.call("wordcount", arguments.clone())).contains(CHANGED));
    pen.run(&["approve", &id]).ok();
    assert_eq!(
        restarted.call("wordcount", arguments)["structuredContent"]["words"],
        3
    );
}

#[test]
fn granting_more_does_not_confirm_new_bytes() {
    let pen = counting_pen();
    pen.run(&["grant", "wordcount", "read:."]).ok();
    change_plugin(&pen, "wordcount");
    pen.run(&["grant", "wordcount", "read:b.txt"])
        .fails(2, CHANGED);
    count(&pen, "a.txt", &[]).fails(3, CHANGED);
}

#[test]
fn a_plugin_that_held_nothing_is_new_and_not_changed() {
    let pen = counting_pen();
    count(&pen, "a.txt", &["--yes"]).ok();
    change_plugin(&pen, "wordcount");
    assert!(!count(&pen, "a.txt", &[]).fails(3, NEEDS).contains(CHANGED));
    approve(&pen, &["--always"]);
    count(&pen, "a.txt", &[]).ok();
}

#[test]
fn a_grant_to_new_bytes_does_not_hand_them_a_servers_flags() {
    let pen = counting_pen();
    let serve = || {
        pen.serve(&["--allow", "wordcount=read:."])
            .call("wordcount", json!({"path": "a.txt"}))
    };
    assert_eq!(serve()["structuredContent"]["words"], 3);
    change_plugin(&pen, "wordcount");
    pen.run(&["grant", "wordcount", "read:b.txt"]).ok();
    assert!(text(&serve()).contains(CHANGED));
}

#[test]
fn the_question_about_new_bytes_shows_what_they_would_hold_in_other_workspaces() {
    let pen = counting_pen();
    let elsewhere = pen.root.join("elsewhere");
    std::fs::create_dir(&elsewhere).unwrap();
    pen.run(&[
        "grant",
        "wordcount",
        "read:.",
        "--workspace",
        elsewhere.to_str().unwrap(),
    ])
    .ok();
    change_plugin(&pen, "wordcount");
    count(&pen, "a.txt", &[]).fails(3, &format!("it would keep read:{}", elsewhere.display()));
}

#[test]
fn nothing_runs_while_a_deny_rule_is_for_a_mistyped_name() {
    let pen = counting_pen();
    let read = |flags: &[&str]| pen.run(&[&["call", "read_file", "path=a.txt"], flags].concat());
    read(&["--deny", "read_fil=read:."]).fails(2, "Did you mean `read_file`?");
    for (table, fix) in [
        ("plugins.read_file", "write [tools.read_file]"),
        ("tools.read_fil", "Did you mean"),
    ] {
        pen.config(&format!("[{table}]\ndeny = ['read:.']"));
        read(&[]).fails(2, fix);
    }

    // A plugin that is loaded elsewhere, is broken, or was removed, is no mistake.
    pen.config("[plugins.github]\ndeny = ['net:*']");
    read(&[]).ok();
    pen.config("[plugins.wordcount]\ndeny = ['net:*']\n[tools.junk_run]\ndeny = ['net:*']");
    std::fs::write(pen.home.join("plugins/junk.wasm"), "junk").unwrap();
    pen.run(&["remove", "wordcount"]).ok();
    read(&[]).ok();
}
