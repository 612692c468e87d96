//! Questions and their answers.

use serde_json::json;

use crate::support::approvals::{WAITING, approve, count, counting_pen};
use crate::support::{ECHO, PROBE, Pen, WORDCOUNT, eventually, text};

#[test]
fn a_dropped_in_plugin_asks_and_another_terminal_answers() {
    let pen = Pen::new();
    pen.write("a.txt", "one two three\n");
    let mut client = pen.serve(&[]);
    pen.install(WORDCOUNT, "wordcount.wasm");
    eventually(|| {
        client
            .tools()
            .into_iter()
            .find(|tool| tool["name"] == "wordcount")
    });

    let asked = client.call("wordcount", json!({"path": "a.txt"}));
    assert_eq!(asked["isError"], true);
    assert!(
        text(&asked).contains(&format!("toolpen approve {}", pen.question())),
        "{asked}"
    );
    approve(&pen, &[]);
    assert_eq!(
        client.call("wordcount", json!({"path": "a.txt"}))["structuredContent"]["words"],
        3
    );
}

#[test]
fn the_question_comes_before_any_of_the_plugin_is_compiled_or_run() {
    let pen = counting_pen();
    pen.config("[limits]\ncompile_timeout = '1ns'");
    std::fs::remove_file(pen.home.join("cache")).unwrap();
    count(&pen, "a.txt", &[]).fails(3, "needs      read:a.txt");
    assert!(
        count(&pen, "a.txt", &["--yes"])
            .stderr
            .contains("compile_timeout")
    );
}

#[test]
fn an_answer_works_once_and_only_for_its_own_call() {
    let pen = counting_pen();
    count(&pen, "a.txt", &[]).fails(3, WAITING);
    let id = pen.question();
    pen.run(&["approve", &id]).ok();
    pen.run(&["approve", &id, "--always"])
        .fails(2, "no question");

    count(&pen, "b.txt", &[]).fails(3, WAITING);
    assert!(text(&pen.serve(&[]).call("wordcount", json!({"path": "a.txt"}))).contains(WAITING));
    count(&pen, "a.txt", &[]).ok();
    count(&pen, "a.txt", &[]).fails(3, WAITING);
}

#[test]
fn identical_calls_share_a_question() {
    let pen = Pen::with(PROBE);
    pen.run(&["call", "probe_read_one", "path=a", "other=b"])
        .fails(3, WAITING);
    let id = pen.question();
    pen.run(&["call", "probe_read_one", "other=b", "path=a"])
        .fails(3, &id);
    assert_eq!(pen.question(), id);
    pen.run(&["call", "probe_read_one", "path=a", "other=c"])
        .fails(3, WAITING);
    assert_eq!(pen.pending().len(), 2);
}

#[test]
fn a_question_expires() {
    let pen = counting_pen();
    pen.config("[limits]\nquestion_lifetime = '300ms'");
    count(&pen, "a.txt", &[]).fails(3, WAITING);
    let id = pen.log()[0]["question"].as_str().unwrap().to_owned();
    eventually(|| pen.pending().is_empty().then_some(()));
    pen.run(&["approve", &id]).fails(2, "expired");
    assert!(!count(&pen, "a.txt", &[]).fails(3, WAITING).contains(&id));
}

#[test]
fn the_oldest_questions_make_room() {
    let pen = counting_pen();
    pen.config("[limits]\nquestions = 1");
    count(&pen, "a.txt", &[]).fails(3, WAITING);
    count(&pen, "b.txt", &[]).fails(3, WAITING);
    let pending = pen.pending();
    assert!(
        pending.len() == 1 && pending[0]["arguments"] == r#"{"path":"b.txt"}"#,
        "{pending:?}"
    );
}

#[test]
fn the_model_reads_the_reason_for_a_denial() {
    let pen = counting_pen();
    let mut client = pen.serve(&[]);
    client.call("wordcount", json!({"path": "a.txt"}));
    pen.run(&["deny", &pen.question(), "--reason", "count b.txt instead"])
        .ok();
    let denied = client.call("wordcount", json!({"path": "a.txt"}));
    assert!(
        denied["isError"] == true && text(&denied).contains("count b.txt instead"),
        "{denied}"
    );
    assert!(pen.pending().is_empty());
}

#[test]
fn a_session_answer_covers_every_spelling_of_the_path_and_no_other_session() {
    let pen = counting_pen();
    let mut client = pen.serve(&[]);
    client.call("wordcount", json!({"path": "a.txt"}));
    approve(&pen, &["--session"]);
    for path in [
        "a.txt",
        "./a.txt",
        pen.workspace.join("a.txt").to_str().unwrap(),
    ] {
        let result = client.call("wordcount", json!({"path": path}));
        assert_eq!(result["structuredContent"]["words"], 3, "{result}");
    }
    assert!(text(&client.call("wordcount", json!({"path": "b.txt"}))).contains(WAITING));
    assert!(text(&pen.serve(&[]).call("wordcount", json!({"path": "a.txt"}))).contains(WAITING));
}

#[test]
fn always_survives_a_restart() {
    let pen = counting_pen();
    pen.serve(&[]).call("wordcount", json!({"path": "a.txt"}));
    approve(&pen, &["--always"]);
    assert_eq!(
        pen.serve(&[]).call("wordcount", json!({"path": "a.txt"}))["structuredContent"]["words"],
        3
    );
}

#[test]
fn always_holds_in_one_project_only() {
    let pen = counting_pen();
    let file = pen.workspace.join("docs/c.txt");
    let file = file.to_str().unwrap();
    count(&pen, file, &[]).fails(3, WAITING);
    approve(&pen, &["--always"]);
    count(&pen, file, &[]).ok();
    count(&pen, file, &["--workspace", "docs"]).fails(3, WAITING);
}

#[test]
fn a_wide_answer_covers_the_directory_and_no_more() {
    let pen = counting_pen();
    count(&pen, "docs/c.txt", &[]).fails(3, WAITING);
    approve(&pen, &["--always", "--wide"]);
    count(&pen, "docs/d.txt", &[]).ok();
    count(&pen, "a.txt", &[]).fails(3, WAITING);
}

#[test]
fn yes_remembers_nothing() {
    let pen = counting_pen();
    count(&pen, "a.txt", &["--yes"]).ok();
    count(&pen, "a.txt", &[]).fails(3, WAITING);
}

#[test]
fn approval_always_asks_before_every_call() {
    let pen = Pen::with(ECHO);
    let echo = || pen.run(&["call", "echo", "text=hi", "--approval", "always"]);
    echo().fails(3, WAITING);
    approve(&pen, &["--always"]);
    assert_eq!(echo().ok(), "hi\n");
    echo().fails(3, WAITING);
    pen.run(&["call", "list_dir", "--approval", "always"])
        .fails(3, WAITING);
}

#[test]
fn approval_never_refuses_and_names_the_flag() {
    let pen = counting_pen();
    count(&pen, "a.txt", &["--approval", "never", "--yes"]).fails(3, "--allow 'read:a.txt'");
    assert!(pen.pending().is_empty());
    count(
        &pen,
        "a.txt",
        &["--approval", "never", "--allow", "read:a.txt"],
    )
    .ok();
}

#[test]
fn a_tool_can_want_approval_for_some_arguments() {
    let pen = Pen::with(PROBE);
    pen.run(&["call", "probe_guarded", "action=look"]).ok();
    pen.run(&["call", "probe_guarded", "action=delete"])
        .fails(3, "own words: \"Deleting cannot be undone.\"");
    approve(&pen, &[]);
    assert_eq!(
        pen.run(&["call", "probe_guarded", "action=delete"]).ok(),
        "did delete\n"
    );
}

#[test]
fn a_partial_grant_escalates_to_exactly_what_was_refused() {
    let pen = Pen::with(PROBE);
    pen.write("docs/a.md", "inside");
    pen.write("b.md", "beside");
    pen.run(&["grant", "probe", "read:docs"]).ok();
    let read = |path, flags| pen.call("probe_read", json!({"path": path}), flags);
    assert_eq!(read("docs/a.md", &[]).ok(), "inside\n");

    read("b.md", &["--approval", "never"]).fails(1, "refused read:b.md");
    read("b.md", &["--deny", "read:b.md"]).fails(1, "refused read:b.md");
    assert!(pen.pending().is_empty());

    let question = read("b.md", &[]).fails(3, "It would run again");
    assert!(question.contains("needs      read:b.md\n"), "{question}");
    approve(&pen, &[]);
    assert_eq!(read("b.md", &[]).ok(), "beside\n");
}

#[test]
fn what_the_manifest_does_not_request_is_never_asked_for() {
    let pen = Pen::with(PROBE);
    pen.write("a.txt", "a");
    pen.write("b.txt", "b");
    pen.run(&[
        "call",
        "probe_read_one",
        "path=a.txt",
        "other=b.txt",
        "--yes",
    ])
    .fails(1, "refused read:b.txt");
    pen.run(&["call", "probe_read_unrequested", "path=b.txt", "--yes"])
        .fails(1, "refused read:b.txt");
}
