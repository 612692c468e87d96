//! The audit log, and `toolpen log`.

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::approvals::{approve, count, counting_pen};
use crate::support::writes::write;
use crate::support::{ECHO, PROBE, Pen, WORDCOUNT, repository};

fn column(entries: &[Value], field: &str) -> Value {
    entries.iter().map(|entry| entry[field].clone()).collect()
}

#[test]
fn a_question_its_answer_and_the_call_are_logged() {
    let pen = counting_pen();
    count(&pen, "a.txt", &[]).fails(3, "needs");
    let id = pen.question();
    approve(&pen, &[]);
    count(&pen, "a.txt", &[]).ok();

    let log = pen.log();
    assert_eq!(column(&log, "decision"), json!(["ask", "allow", "allow"]));
    assert_eq!(column(&log, "outcome"), json!(["waiting", null, "done"]));
    assert_eq!(column(&log[..2], "question"), json!([id, id]));
    let call = &log[2];
    assert_eq!(
        call["digest"],
        format!(
            "{:x}",
            Sha256::digest(fs::read(repository().join(WORDCOUNT)).unwrap())
        )
    );
    assert_eq!(
        (&call["by"], &call["read"]),
        (&json!(["answer", "toolpen approve"]), &json!(["a.txt"]))
    );
    assert!(call["duration_us"].as_u64() > Some(0));
    assert!(pen.run(&["log", &id]).ok().contains("toolpen approve"));
    pen.run(&["log", "nonesuch"]).fails(2, "no entry");
}

#[test]
fn grants_and_calls_that_never_ran_are_logged() {
    let pen = counting_pen();
    pen.run(&["grant", "wordcount", "read:."]).ok();
    pen.run(&["revoke", "wordcount"]).ok();
    pen.run(&["call", "nonesuch"]).fails(2, "no tool");
    pen.run(&["call", "wordcount"]).fails(2, "path");
    count(&pen, "a.txt", &["--deny", "read:."]).fails(3, "denied");
    let log = pen.log();
    assert_eq!(column(&log[..2], "event"), json!(["grant", "revoke"]));
    assert_eq!(
        column(&log[2..], "outcome"),
        json!(["unknown_tool", "invalid_arguments", "denied"])
    );
    assert_eq!(log[4]["by"], json!(["deny read:."]));
}

#[test]
fn arguments_and_results_stay_out_of_the_log() {
    let pen = Pen::with(ECHO);
    pen.run(&["call", "echo", "text=hunter2"]).ok();
    let log = json!(pen.log()).to_string();
    assert!(log.contains("echo") && !log.contains("hunter2"), "{log}");
}

#[test]
fn filters_pick_by_plugin_path_time_and_number() {
    let pen = counting_pen();
    pen.install(PROBE, "probe.wasm");
    pen.write(".env", "KEY=1");
    count(&pen, "docs/c.txt", &["--allow", "read:."]).ok();
    pen.run(&["call", "probe_read", "path=a.txt", "--allow", "read:."])
        .ok();
    pen.run(&["call", "probe_try_read", "path=.env", "--allow", "read:."])
        .ok();

    let tools = |filter: &[&str]| {
        let output = pen.run(&[&["log", "--json"], filter].concat()).ok();
        column(&serde_json::from_str::<Vec<_>>(&output).unwrap(), "tool")
    };
    assert_eq!(
        tools(&["--plugin", "probe"]),
        json!(["probe_read", "probe_try_read"])
    );
    assert_eq!(tools(&["--plugin", "probe_read"]), json!(["probe_read"]));
    assert_eq!(tools(&["--path", "docs"]), json!(["wordcount"]));
    assert_eq!(tools(&["--path", "./a.txt"]), json!(["probe_read"]));
    assert_eq!(
        tools(&["--path", pen.workspace.join(".env").to_str().unwrap()]),
        json!(["probe_try_read"])
    );
    std::os::unix::fs::symlink("docs/c.txt", pen.workspace.join("link")).unwrap();
    assert_eq!(tools(&["--path", "link"]), json!(["wordcount"]));
    assert_eq!(tools(&["--path", "doc"]), json!([]));
    assert_eq!(
        tools(&["--since", pen.log()[2]["time"].as_str().unwrap()]),
        json!(["probe_try_read"])
    );
    assert_eq!(
        tools(&["--since", "2h", "-n", "2"]),
        json!(["probe_read", "probe_try_read"])
    );
    assert_eq!(tools(&["--since", "2999-01-01"]), json!([]));
    pen.run(&["log", "--since", "whenever"])
        .fails(2, "such as 2h");
    assert!(pen.run(&["log"]).ok().contains("refused read:.env"));
}

#[test]
fn a_path_is_found_however_many_others_its_call_touched() {
    let pen = Pen::project();
    let odd = "many/z \"quoted\"";
    pen.commit(&[
        json!({"op": "many", "dir": "many", "n": 150}),
        write(odd, ""),
    ]);
    let read = |path: String| json!({"op": "read", "path": path, "ignore": true});
    pen.steps(
        &(0..150)
            .map(|number| read(format!("many/{number}.txt")))
            .collect::<Vec<_>>(),
        &[],
    )
    .ok();
    pen.steps(
        &(0..40)
            .map(|number| read(format!(".ssh/{number}")))
            .collect::<Vec<_>>(),
        &[],
    )
    .ok();

    let found = |path, field| {
        let output = pen
            .run(&["log", "--json", "--outcome", "done", "--path", path])
            .ok();
        column(&serde_json::from_str::<Vec<_>>(&output).unwrap(), field)
    };
    for path in ["many/99.txt", odd] {
        assert!(
            found(path, "written")[0]
                .as_array()
                .unwrap()
                .contains(&json!(path)),
            "{path}"
        );
    }
    assert_eq!(found("many/149.txt", "more_under"), json!([null, "many"]));
    assert_eq!(found(".ssh/39", "refused_count"), json!([40]));
    assert_eq!(found("a.txt", "id"), json!([]));
}
