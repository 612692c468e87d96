//! Plugins' state: what a call keeps, who sees it, and that no update is lost.

use std::fs;
use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Client, Pen, Run, STATEPROBE, text};

const STALE: &str = "state changed after the call saw it";

fn set(key: &str, value: impl Into<Value>) -> Value {
    json!({"set": {"key": key, "value": value.into()}})
}

fn fill(key: &str, mib: u32) -> Value {
    json!({"fill": {"key": key, "mib": mib}})
}

fn steps(pen: &Pen, steps: Value, flags: &[&str]) -> Run {
    pen.call("stateprobe_steps", json!({"steps": steps}), flags)
}

/// Takes a step, then sets `done` and writes `out.txt`.
fn write_after(pen: &Pen, step: Value, flags: &[&str]) -> Run {
    let steps = json!([step, set("done", true), {"write": {"path": "out.txt", "content": "new"}}]);
    pen.call(
        "stateprobe_writing_steps",
        json!({"steps": steps}),
        &[&["--allow", "write:."], flags].concat(),
    )
}

/// What the steps found.
#[track_caller]
fn take(pen: &Pen, list: Value) -> Value {
    serde_json::from_str(&steps(pen, list, &[]).ok()).unwrap()
}

#[track_caller]
fn keys(pen: &Pen) -> Value {
    take(pen, json!([{"keys": ""}]))[0].take()
}

fn increment(client: &mut Client, scope: &str) -> String {
    text(&client.call("stateprobe_increment", json!({"scope": scope})))
}

#[test]
fn a_call_reads_its_own_writes_and_the_next_process_does_too() {
    let pen = Pen::with(STATEPROBE);
    let value = json!({"name": "Zoë", "tags": [1, null]});
    take(
        &pen,
        json!([
            set("a/🦀", value.clone()),
            set("a/1", 1),
            set("a0", 0),
            set("a/\0b", 2),
            set("", 3)
        ]),
    );
    let look =
        json!([{"delete": "a/1"}, set("a/2", 2), {"get": "a/1"}, {"get": "a/🦀"}, {"keys": "a/"}]);
    assert_eq!(
        take(&pen, look),
        json!([null, value, ["a/\0b", "a/2", "a/🦀"]])
    );
    assert_eq!(keys(&pen), json!(["", "a/\0b", "a/2", "a/🦀", "a0"]));
}

/// Sends 1,000 increments at once, shared among this many servers.
fn no_increment_is_lost(servers: usize) {
    let pen = Pen::with(STATEPROBE);
    let mut clients: Vec<_> = (0..servers).map(|_| pen.serve(&[])).collect();
    let ids: Vec<_> = (0..1000)
        .map(|n| clients[n % servers].send_call("stateprobe_increment", json!({})))
        .collect();
    let results = ids
        .into_iter()
        .enumerate()
        .map(|(n, id)| clients[n % servers].reply(id)["result"].take());
    let mut counts: Vec<usize> = results
        .filter(|result| result["isError"] != true)
        .map(|result| text(&result).parse().unwrap())
        .collect();
    counts.sort_unstable();
    println!("{} of 1000 succeeded", counts.len());
    assert!(
        counts.len() >= 990 && counts.iter().copied().eq(1..=counts.len()),
        "{counts:?}"
    );
    assert_eq!(take(&pen, json!([{"get": "n"}])), json!([counts.len()]));
}

#[test]
fn concurrent_calls_lose_no_update() {
    no_increment_is_lost(1);
}

#[test]
fn two_processes_lose_no_update() {
    no_increment_is_lost(2);
}

#[test]
fn a_call_that_does_not_succeed_keeps_nothing_and_frees_the_lock() {
    let pen = Pen::with(STATEPROBE);
    let mut client = pen.serve(&["--timeout", "2s"]);
    for (end, words) in [
        (json!("fail"), "failed on"),
        (json!("trap"), "trapped on"),
        (json!({"sleep": 60_000}), "2s"),
    ] {
        let result = client.call("stateprobe_steps", json!({"steps": [set("n", 7), end]}));
        assert!(
            result["isError"] == true && text(&result).contains(words),
            "{result}"
        );
    }
    assert_eq!(increment(&mut client, "durable"), "1");
}

#[test]
fn a_dry_run_keeps_nothing() {
    let pen = Pen::with(STATEPROBE);
    steps(&pen, json!([set("a", 1)]), &["--dry-run"]).ok();
    assert!(
        write_after(&pen, set("b", 1), &["--dry-run"])
            .ok()
            .contains("+new")
    );
    assert_eq!(keys(&pen), json!([]));
}

#[test]
fn state_commits_with_an_approved_diff_and_not_with_a_denied_one() {
    let pen = Pen::with(STATEPROBE);
    write_after(&pen, set("denied", 1), &[]).fails(3, "toolpen approve");
    pen.run(&["deny", &pen.question()]).ok();
    write_after(&pen, set("approved", 1), &[]).fails(3, "toolpen approve");
    assert_eq!(keys(&pen), json!([]));
    pen.run(&["approve", &pen.question()]).ok();
    assert_eq!(keys(&pen), json!(["approved", "done"]));

    fs::remove_file(pen.workspace.join("out.txt")).unwrap();
    write_after(&pen, set("unasked", 1), &["--approval", "edits"]).ok();
    assert_eq!(keys(&pen), json!(["approved", "done", "unasked"]));
}

#[test]
fn a_stale_file_keeps_the_state_from_committing() {
    let pen = Pen::with(STATEPROBE);
    write_after(&pen, set("a", 1), &[]).fails(3, "toolpen approve");
    pen.write("out.txt", "mine");
    pen.run(&["approve", &pen.question()]).fails(1, "out.txt");
    assert_eq!(keys(&pen), json!([]));
}

#[test]
fn a_stale_value_or_listing_leaves_the_files_untouched() {
    for read in [json!({"get": "job/1"}), json!({"keys": "job/"})] {
        let pen = Pen::with(STATEPROBE);
        let file = pen.write("out.txt", "old");
        let modified = || fs::metadata(&file).unwrap().modified().unwrap();
        let before = modified();
        write_after(&pen, read, &[]).fails(3, "toolpen approve");
        take(&pen, json!([set("job/1", 1)]));
        pen.run(&["approve", &pen.question()]).fails(1, STALE);
        assert_eq!((keys(&pen), modified()), (json!(["job/1"]), before));
    }
}

#[test]
fn a_session_has_its_own_state_and_durable_state_outlives_it() {
    let pen = Pen::with(STATEPROBE);
    let (mut first, mut second) = (pen.serve(&[]), pen.serve(&[]));
    assert_eq!(
        ["session", "session", "durable"].map(|scope| increment(&mut first, scope)),
        ["1", "2", "1"]
    );
    assert_eq!(
        ["session", "durable"].map(|scope| increment(&mut second, scope)),
        ["1", "2"]
    );
    drop((first, second));
    let mut restarted = pen.serve(&[]);
    assert_eq!(
        ["session", "durable"].map(|scope| increment(&mut restarted, scope)),
        ["1", "3"]
    );
}

#[test]
fn plugins_do_not_share_state_even_with_the_same_bytes() {
    let pen = Pen::with(STATEPROBE);
    pen.install(STATEPROBE, "twin.wasm");
    take(&pen, json!([set("n", 7)]));
    assert_eq!(pen.call("twin_increment", json!({}), &[]).ok(), "1\n");
    assert_eq!(take(&pen, json!([{"get": "n"}])), json!([7]));
}

#[test]
fn the_limit_holds_within_a_call_and_across_calls() {
    let pen = Pen::with(STATEPROBE);
    pen.config("[limits]\nstate = '3MiB'");
    steps(&pen, json!([fill("a", 2), fill("b", 2), "fail"]), &[]).fails(4, "state");
    take(&pen, json!([fill("a", 2), fill("a", 2)]));
    steps(&pen, json!([fill("b", 2)]), &[]).fails(4, "state");
    write_after(&pen, fill("b", 2), &[]).fails(4, "state");
    take(&pen, json!([fill("b", 2), {"delete": "a"}]));
    assert_eq!(keys(&pen), json!(["b"]));

    pen.config("[limits]\nstate = '1KiB'");
    steps(&pen, json!([set("c", 1)]), &[]).fails(4, "state");
    take(&pen, json!([{"delete": "b"}, set("c", 1)]));
}

#[test]
fn the_limit_holds_for_state_that_waited_for_its_diff() {
    let pen = Pen::with(STATEPROBE);
    pen.config("[limits]\nstate = '3MiB'");
    write_after(&pen, fill("a", 2), &[]).fails(3, "toolpen approve");
    take(&pen, json!([fill("b", 2)]));
    pen.run(&["approve", &pen.question()]).fails(1, "state");
    assert!(keys(&pen) == json!(["b"]) && !pen.workspace.join("out.txt").exists());
}

#[test]
fn changed_bytes_that_hold_state_wait_for_a_person() {
    let pen = Pen::with(STATEPROBE);
    let mut file = fs::File::options()
        .append(true)
        .open(pen.home.join("plugins/stateprobe.wasm"))
        .unwrap();
    take(&pen, json!([set("n", 7)]));
    // An empty custom section.
    file.write_all(b"\0\x02\x01x").unwrap();
    pen.call("stateprobe_increment", json!({}), &["--yes"])
        .fails(3, "has changed");
    pen.run(&["approve", &pen.question()]).ok();
    assert_eq!(pen.call("stateprobe_increment", json!({}), &[]).ok(), "8\n");
}
