//! However a call, an answer or an undo ends, the log says so.

use std::fs;

use serde_json::{Value, json};

use crate::support::agent::{Agent, Era};
use crate::support::approvals::{count, counting_pen};
use crate::support::writes::write;
use crate::support::{PROBE, Pen, STATEPROBE, eventually};

/// These fields of each entry after the first `skipped`.
fn rows(pen: &Pen, skipped: usize, fields: &[&str]) -> Value {
    let row = |entry: &Value| {
        fields
            .iter()
            .map(|&field| entry[field].clone())
            .collect::<Value>()
    };
    pen.log()[skipped..].iter().map(row).collect()
}

#[test]
fn each_way_that_a_call_can_end_has_one_entry() {
    let pen = Pen::with(PROBE);
    pen.config("tools.probe_spin.timeout = '10ms'\ntools.probe_hog.memory = '4MiB'");
    let mut client = pen.serve(&["--deny", "probe_list=read:."]);
    let calls = [
        ("probe_counter", json!({}), json!("allow"), "done"),
        (
            "probe_fail",
            json!({"message": "no"}),
            json!("allow"),
            "failed",
        ),
        ("probe_bad_output", json!({}), json!("allow"), "failed"),
        ("nonesuch", json!({}), json!(null), "unknown_tool"),
        ("probe_sleep", json!({}), json!(null), "invalid_arguments"),
        ("probe_list", json!({"path": "."}), json!("deny"), "denied"),
        ("probe_read", json!({"path": "a"}), json!("ask"), "waiting"),
        ("probe_panic", json!({}), json!("allow"), "trapped"),
        ("probe_spin", json!({}), json!("allow"), "timed_out"),
        ("probe_hog", json!({"mib": 8}), json!("allow"), "over_limit"),
    ];
    for (tool, arguments, ..) in &calls {
        client.request("tools/call", json!({"name": tool, "arguments": arguments}));
    }
    let expected: Value = calls
        .iter()
        .map(|(tool, _, decision, outcome)| json!([tool, decision, outcome]))
        .collect();
    assert_eq!(rows(&pen, 0, &["tool", "decision", "outcome"]), expected);
}

#[test]
fn a_call_with_effects_is_logged_before_it_runs_and_again_when_it_is_cancelled() {
    let pen = Pen::project();
    let mut agent = Agent::start(&pen, Era::Handshake, &[]);
    let call =
        json!({"name": "probe_files", "arguments": {"steps": [{"op": "sleep", "ms": 20_000}]}});
    let request = agent.send("tools/call", call);
    let start = eventually(|| pen.log().into_iter().nth(1));
    agent.cancel(request);
    eventually(|| pen.log().into_iter().nth(2));
    let expected = json!([
        ["start", start["id"], null],
        ["call", start["id"], "cancelled"]
    ]);
    assert_eq!(rows(&pen, 1, &["event", "id", "outcome"]), expected);
}

#[test]
fn a_fault_of_the_host_is_logged() {
    let pen = counting_pen();
    let mut client = pen.serve(&[]);
    let store = pen.home.join("data/store.db");
    fs::create_dir_all(&store).unwrap();
    let reply = client.request(
        "tools/call",
        json!({"name": "wordcount", "arguments": {"path": "a.txt"}}),
    );
    assert!(
        reply["error"].to_string().contains("cannot use the store"),
        "{reply}"
    );
    fs::remove_dir(store).unwrap();
    assert_eq!(
        rows(&pen, 0, &["tool", "outcome"]),
        json!([["wordcount", "host_fault"]])
    );
}

#[test]
fn a_denial_is_logged_with_who_made_it() {
    let pen = counting_pen();
    count(&pen, "a.txt", &[]).fails(3, "needs");
    pen.run(&["deny", &pen.question(), "--reason", "not that one"])
        .ok();
    count(&pen, "a.txt", &[]).fails(3, "not that one");
    count(&pen, "a.txt", &["--approval", "never"]).fails(3, "`never`");
    let expected = json!([
        ["answer", "deny", ["toolpen deny"], null],
        ["call", "deny", ["toolpen deny"], "denied"],
        ["call", "deny", ["approval never"], "denied"],
    ]);
    assert_eq!(
        rows(&pen, 1, &["event", "decision", "by", "outcome"]),
        expected
    );
}

#[test]
fn an_approved_diff_and_its_undo_are_logged_with_their_paths() {
    let steps = [write("a.txt", "two\n")];
    for by in ["--yes", "toolpen approve"] {
        let pen = Pen::project();
        if by == "--yes" {
            pen.commit(&steps);
        } else {
            pen.run(&["approve", &pen.propose(&steps)]).ok();
            pen.steps(&steps, &[]).fails(0, "already applied");
        }
        pen.run(&["undo"]).ok();
        let (question, history) = (&pen.log()[2]["question"], pen.history());
        let expected = json!([
            ["answer", [by], question, null, null, null],
            ["commit", [by], question, history[1], ["a.txt"], null],
            ["call", [by], question, history[1], ["a.txt"], "done"],
            ["undo", ["toolpen undo"], null, history[0], ["a.txt"], null],
        ]);
        assert_eq!(
            rows(
                &pen,
                3,
                &["event", "by", "question", "change", "written", "outcome"]
            ),
            expected
        );
    }
}

#[test]
fn an_approval_or_an_undo_that_cannot_land_is_logged() {
    let pen = Pen::project();
    pen.commit(&[write("a.txt", "two\n")]);
    let question = pen.propose(&[write("a.txt", "three\n")]);
    let earlier = pen.log().len();
    pen.write("a.txt", "mine\n");
    pen.run(&["approve", &question]).fails(1, "a.txt changed");
    pen.run(&["undo"]).fails(1, "a.txt has changed");
    let expected = json!([
        ["answer", ["toolpen approve"], question],
        ["not_committed", ["toolpen approve"], question],
        ["not_committed", ["toolpen undo"], null],
    ]);
    assert_eq!(rows(&pen, earlier, &["event", "by", "question"]), expected);
}

#[test]
fn what_cannot_be_logged_does_not_happen() {
    let pen = Pen::project();
    pen.install(STATEPROBE, "stateprobe.wasm");
    let (question, before) = (pen.propose(&[write("a.txt", "two\n")]), pen.snapshot());
    let log = pen.home.join("data/audit.jsonl");
    fs::remove_file(&log).unwrap();
    fs::create_dir(&log).unwrap();
    let commands: [&[&str]; 5] = [
        &["call", "read_file", "path=a.txt"],
        &[
            "call",
            "write_file",
            "path=b.txt",
            "content=",
            "--approval",
            "edits",
        ],
        &["call", "stateprobe_increment"],
        &["approve", &question],
        &["revoke", "probe"],
    ];
    for command in commands {
        let run = pen.run(command);
        assert_eq!(run.stdout, "");
        run.fails(2, "cannot write the audit log");
    }
    fs::remove_dir(log).unwrap();
    assert_eq!((pen.snapshot(), pen.question()), (before, question));
    assert_eq!(pen.run(&["call", "stateprobe_increment"]).ok(), "1\n");
    assert!(pen.run(&["grants"]).ok().contains("write:."));
}
