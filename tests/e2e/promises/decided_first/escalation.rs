//! A call that asks again after it has run makes progress, and comes to an end.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::approvals::{WAITING, approve};
use crate::support::network::{NETPROBE, fetch, hello, redirecting};
use crate::support::{PROBE, Pen, Run, eventually};

/// How many questions one call may ask in a row.
const MAX_QUESTIONS: usize = 32;

fn answers(pen: &Pen) -> usize {
    pen.log()
        .iter()
        .filter(|entry| entry["event"] == "answer")
        .count()
}

/// Runs a call under `--yes`, and checks that it succeeds after one question.
#[track_caller]
fn assert_asks_once(pen: &Pen, command: &mut Command) {
    let mut child = command
        .arg("--yes")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let status = eventually(|| {
        if answers(pen) > 1 {
            // A call that asks without end must not outlive the test.
            child.kill().unwrap();
        }
        child.try_wait().unwrap()
    });
    assert_eq!(answers(pen), 1);
    assert!(status.success());
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_granted_name_that_resolves_to_loopback_asks_once() {
    let web = hello();
    let origin = format!("http://wiki.test:{}", web.port);
    let url = format!("url={origin}/");
    let grant = format!("net:{origin}");

    for call in [
        &["netprobe_repeat", &url, "times=1"][..],
        &["web_fetch", &url],
        &["http_request", &url],
    ] {
        let pen = Pen::with(NETPROBE);
        let hosts = pen.root.join("hosts");
        fs::write(&hosts, "127.0.0.1 wiki.test\n").unwrap();
        let hosts = hosts.to_str().unwrap();
        let with_hosts = [
            "bwrap",
            "--die-with-parent",
            "--dev-bind",
            "/",
            "/",
            "--ro-bind",
            hosts,
            "/etc/hosts",
        ];

        let mut command = pen.command_under(&with_hosts, &["call", "--allow", &grant]);
        assert_asks_once(&pen, command.args(call));
    }
    assert_eq!(web.lines(), ["GET /"; 3]);
}

/// A granted request to a name that only the proxy can look up, which counts as a private address.
fn through_proxy(pen: &Pen, proxy: &str) -> Command {
    // A label this long cannot be put in a query, so the host's lookup fails without one.
    let origin = format!("http://{}.invalid", "a".repeat(64));
    let mut command = pen.command(&[
        "call",
        "netprobe_repeat",
        &format!("url={origin}/"),
        "times=1",
    ]);
    command
        .args(["--allow", &format!("net:{origin}")])
        .env("HTTP_PROXY", proxy);
    command
}

#[test]
fn a_granted_name_behind_a_proxy_asks_once() {
    let pen = Pen::with(NETPROBE);
    let proxy = hello();
    assert_asks_once(&pen, &mut through_proxy(&pen, &proxy.url("")));
    assert_eq!(proxy.requests().len(), 1);
}

#[test]
fn a_lasting_answer_about_a_private_address_is_not_asked_for_again() {
    let pen = Pen::with(NETPROBE);
    let proxy = hello();
    let call = || Run::of(&mut through_proxy(&pen, &proxy.url("")), b"");
    call().fails(3, " private");
    approve(&pen, &["--always"]);

    call().ok();
    call().ok();
}

#[test]
fn one_call_asks_a_bounded_number_of_questions() {
    let pen = Pen::with(NETPROBE);
    let servers: Vec<_> = (0..MAX_QUESTIONS + 2).map(|_| hello()).collect();
    let requests: Value = servers
        .iter()
        .map(|web| json!({"url": web.url("/")}))
        .collect();

    let run = fetch(&pen, requests, &["--yes"]);
    assert!(
        (2..=MAX_QUESTIONS).contains(&answers(&pen)),
        "{}",
        answers(&pen)
    );
    assert_ne!(run.code, Some(0), "{run:?}");
}

#[test]
fn a_retry_keeps_the_question_that_an_earlier_answer_led_to() {
    let pen = Pen::with(PROBE);
    pen.write("b.md", "beside");
    pen.run(&["grant", "probe", "read:docs"]).ok();
    let read = || {
        pen.call(
            "probe_read",
            json!({"path": "b.md"}),
            &["--approval", "always"],
        )
    };
    read().fails(3, WAITING);
    approve(&pen, &[]);
    read().fails(3, "read:b.md");
    let escalated = pen.question();

    read().fails(3, WAITING);
    assert_eq!(pen.question(), escalated);
    approve(&pen, &[]);
    assert_eq!(read().ok(), "beside\n");
}

#[test]
fn a_retry_keeps_the_question_about_a_redirect() {
    let pen = Pen::new();
    let target = hello();
    let start = redirecting(302, target.url("/"));
    let call = || pen.call("web_fetch", json!({"url": start.url("/")}), &[]);
    call().fails(3, WAITING);
    approve(&pen, &[]);
    call().fails(3, &target.url(""));
    let escalated = pen.question();

    call().fails(3, WAITING);
    assert_eq!(pen.question(), escalated);
    approve(&pen, &[]);
    assert!(call().ok().contains("hello"));
}
