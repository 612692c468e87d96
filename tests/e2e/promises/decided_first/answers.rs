//! An answer reaches its call, and gives no more than its question showed.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::support::approvals::{
    CHANGED, DENIED, WAITING, approve, change_plugin, count, counting_pen, deny,
};
use crate::support::network::{hello, redirecting};
use crate::support::{ECHO, Pen, text};

#[test]
#[ignore = "needs bubblewrap"]
fn a_granted_command_collects_its_denial() {
    let pen = Pen::new();
    let arguments = json!({"command": ["sh", "-c", "echo network is unreachable; exit 1"]});
    let call = || {
        pen.call(
            "exec_command",
            arguments.clone(),
            &["--allow", "exec:sh", "--deny", "write:."],
        )
    };
    call().fails(3, "needs a person's approval");
    deny(&pen);

    call().fails(3, DENIED);
    assert!(pen.pending().is_empty());
}

#[test]
fn a_granted_request_collects_the_answer_about_its_redirect() {
    let pen = Pen::new();
    let target = hello();
    let start = redirecting(302, target.url("/"));
    let call = || {
        pen.call(
            "web_fetch",
            json!({"url": start.url("/")}),
            &["--allow", &start.grant()],
        )
    };
    call().fails(3, WAITING);
    deny(&pen);

    call().fails(3, DENIED);
    assert_eq!(start.requests().len(), 1);
    assert_eq!(target.connections(), 0);

    call().fails(3, WAITING);
    approve(&pen, &[]);
    assert!(call().ok().contains("hello"));
}

#[test]
fn a_denial_is_delivered_even_if_the_call_has_since_been_granted() {
    let pen = Pen::new();
    pen.write("../outside.txt", "outside");
    let read = |flags| pen.call("read_file", json!({"path": "../outside.txt"}), flags);
    read(&[]).fails(3, WAITING);
    deny(&pen);

    read(&["--allow", "read:.."]).fails(3, DENIED);
    assert_eq!(read(&["--allow", "read:.."]).ok(), "outside\n");
}

#[test]
fn a_denial_is_delivered_even_if_the_call_needs_nothing() {
    let pen = Pen::with(ECHO);
    for tool in [&["call", "list_dir"][..], &["call", "echo", "text=hi"]] {
        pen.run(&[tool, &["--approval", "always"]].concat())
            .fails(3, WAITING);
        deny(&pen);

        pen.run(tool).fails(3, DENIED);
        pen.run(tool).ok();
    }
}

#[test]
fn a_call_that_succeeds_withdraws_its_question() {
    let pen = counting_pen();
    let mut client = pen.serve(&[]);
    let mut call = || client.call("wordcount", json!({"path": "a.txt"}));
    assert!(text(&call()).contains(WAITING));
    let question = pen.question();

    pen.run(&["grant", "wordcount", "read:."]).ok();
    assert_eq!(call()["structuredContent"]["words"], 3);
    assert_eq!(pen.pending().len(), 0);
    pen.run(&["deny", &question]).fails(2, "no question");
}

#[test]
fn a_call_that_a_flag_allows_withdraws_its_question() {
    let pen = Pen::new();
    pen.write("../outside.txt", "outside");
    let read = |flags| pen.call("read_file", json!({"path": "../outside.txt"}), flags);
    read(&[]).fails(3, WAITING);

    read(&["--allow", "read:.."]).ok();
    assert_eq!(pen.pending().len(), 0);
}

/// Answers a question in time, and waits until it would have expired.
fn answer_and_outwait(pen: &Pen, answer: &str) {
    // A busy machine may be too slow for a short lifetime, so each attempt has a longer one.
    for seconds in [1, 4, 16, 64] {
        pen.config(&format!("[limits]\nquestion_lifetime = '{seconds}s'"));
        count(pen, "a.txt", &[]).fails(3, WAITING);
        let Some(question) = pen.pending().pop() else {
            continue;
        };
        if pen.run(&[answer, question["id"].as_str().unwrap()]).code == Some(0) {
            return sleep(Duration::from_secs(seconds));
        }
    }
    panic!("every question expired before its answer");
}

#[test]
fn an_approval_outlives_its_question() {
    let pen = counting_pen();
    answer_and_outwait(&pen, "approve");
    count(&pen, "a.txt", &[]).ok();
}

#[test]
fn a_denial_outlives_its_question() {
    let pen = counting_pen();
    answer_and_outwait(&pen, "deny");
    count(&pen, "a.txt", &[]).fails(3, DENIED);
}

#[test]
fn confirming_new_bytes_hands_over_only_the_grants_that_were_listed() {
    for lasting in ["--always", "--session"] {
        let pen = counting_pen();
        pen.run(&["grant", "wordcount", "read:docs"]).ok();
        count(&pen, "a.txt", &[]).fails(3, WAITING);
        let of_old_bytes = pen.question();

        change_plugin(&pen, "wordcount");
        let shown = count(&pen, "docs/c.txt", &[]).fails(3, CHANGED);
        assert!(
            shown.contains("read:docs") && !shown.contains("read:a.txt"),
            "{shown}"
        );
        let confirmation = pen.pending().pop().unwrap();

        // The host may take or refuse this answer. Either way, it is not about the new bytes.
        pen.run(&["approve", &of_old_bytes, lasting]);
        pen.run(&["approve", confirmation["id"].as_str().unwrap()])
            .ok();

        count(&pen, "docs/c.txt", &[]).ok();
        count(&pen, "a.txt", &[]).fails(3, WAITING);
    }
}
