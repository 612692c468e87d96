//! Under a low limit on open files, calls queue instead of failing.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::server::{Server, Transport};
use crate::support::web::{Response, Web};
use crate::support::{PROBE, Pen, STATEPROBE, text};

const CALLS: usize = 200;
/// This sets both the soft and the hard limit.
const FEW_DESCRIPTORS: [&str; 4] = ["sh", "-c", r#"ulimit -n 256 && exec "$@""#, "sh"];

/// Makes all the calls at once, on a server that has run nothing yet, and checks that each succeeds
/// and is logged.
#[track_caller]
fn assert_all_succeed(
    pen: &Pen,
    transport: Transport,
    flags: &[&str],
    tool: &str,
    arguments: impl Fn(usize) -> Value,
) {
    // The wait in the queue counts as a call's time, and the machine may be slow.
    let mut command = pen.command_under(&FEW_DESCRIPTORS, &["serve", "--timeout", "10m"]);
    let mut server = Server::start(transport, command.args(flags));
    let requests: Vec<_> = (0..CALLS)
        .map(|number| server.send_call(tool, arguments(number)))
        .collect();

    let mut failures = BTreeMap::<String, usize>::new();
    for request in requests {
        let result = server.result(request);
        if result["isError"] == true {
            // Without their digits, the messages of one cause are equal.
            let message = text(&result).replace(|character: char| character.is_ascii_digit(), "");
            *failures.entry(message).or_default() += 1;
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");

    let log = pen.log();
    let done = log
        .iter()
        .filter(|entry| entry["event"] == "call" && entry["outcome"] == "done");
    assert_eq!(done.count(), CALLS);
}

fn reads(transport: Transport) {
    let pen = Pen::new();
    pen.write("some/way/down/a.txt", "text");
    assert_all_succeed(
        &pen,
        transport,
        &[],
        "read_file",
        |_| json!({"path": "some/way/down/a.txt"}),
    );
}

fn open_files(transport: Transport) {
    let pen = Pen::with(PROBE);
    pen.write("some/way/down/a.txt", "text");
    let arguments = |_| json!({"args": ["hold", "some/way/down/a.txt", "sleep", "100"]});
    assert_all_succeed(
        &pen,
        transport,
        &["--allow", "probe=write:."],
        "probe_steps",
        arguments,
    );
}

fn writes(transport: Transport) {
    let pen = Pen::new();
    let arguments = |number| json!({"path": format!("{number}.txt"), "content": "text"});
    assert_all_succeed(
        &pen,
        transport,
        &["--approval", "edits"],
        "write_file",
        arguments,
    );
    assert_eq!(pen.snapshot().len(), CALLS);
}

fn state_changes(transport: Transport) {
    let pen = Pen::with(STATEPROBE);
    assert_all_succeed(&pen, transport, &[], "stateprobe_increment", |_| json!({}));
    assert_eq!(
        pen.run(&["call", "stateprobe_increment"]).ok(),
        format!("{}\n", CALLS + 1)
    );
}

fn requests(transport: Transport) {
    // A slow server keeps many connections open at once.
    let web = Web::start(|_| {
        sleep(Duration::from_millis(100));
        Response::ok("hello")
    });
    let flags = ["--allow", &web.grant()];
    assert_all_succeed(
        &Pen::new(),
        transport,
        &flags,
        "web_fetch",
        |_| json!({"url": web.url("/")}),
    );
    assert_eq!(web.requests().len(), CALLS);
}

fn commands(transport: Transport) {
    let arguments = |_| json!({"command": ["sleep", "0.1"]});
    assert_all_succeed(
        &Pen::new(),
        transport,
        &["--allow", "exec:sleep"],
        "exec_command",
        arguments,
    );
}

#[test]
fn reads_queue_over_stdio() {
    reads(Transport::Stdio);
}

#[test]
fn reads_queue_over_http() {
    reads(Transport::Http);
}

#[test]
fn open_files_queue_over_stdio() {
    open_files(Transport::Stdio);
}

#[test]
fn open_files_queue_over_http() {
    open_files(Transport::Http);
}

#[test]
fn writes_queue_over_stdio() {
    writes(Transport::Stdio);
}

#[test]
fn writes_queue_over_http() {
    writes(Transport::Http);
}

#[test]
fn state_changes_queue_over_stdio() {
    state_changes(Transport::Stdio);
}

#[test]
fn state_changes_queue_over_http() {
    state_changes(Transport::Http);
}

#[test]
fn requests_queue_over_stdio() {
    requests(Transport::Stdio);
}

#[test]
fn requests_queue_over_http() {
    requests(Transport::Http);
}

#[test]
#[ignore = "needs bubblewrap"]
fn commands_queue_over_stdio() {
    commands(Transport::Stdio);
}

#[test]
#[ignore = "needs bubblewrap"]
fn commands_queue_over_http() {
    commands(Transport::Http);
}
