//! What an MCP client sees of a call, in both eras of the protocol.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::agent::{Agent, ERAS, Era, LIST_CHANGED};
use crate::support::{Client, ECHO, PROBE, Pen, WORDCOUNT, eventually, text};

#[test]
fn each_revision_is_spoken() {
    let pen = Pen::new();
    for version in ["2025-06-18", "2025-11-25"] {
        let reply = Client::spawn(&mut pen.command(&["serve"])).initialize(version, json!({}));
        assert_eq!(reply["result"]["protocolVersion"], version);
    }
    let reply = Agent::start(&pen, Era::Stateless, &[]).request("server/discover", json!({}));
    assert!(
        reply["result"]["supportedVersions"]
            .as_array()
            .unwrap()
            .contains(&json!("2026-07-28")),
        "{reply}"
    );
}

#[test]
fn annotations_follow_from_what_a_tool_requests() {
    let pen = Pen::with(PROBE);
    pen.install("tests/fixtures/command.wasm", "command.wasm");
    for era in ERAS {
        let tools = Agent::start(&pen, era, &[]).tools();
        for (name, read_only, open_world) in [
            ("read_file", true, false),
            ("probe_counter", true, false),
            ("write_file", false, false),
            ("probe_write_one", false, false),
            ("http_request", false, true),
            ("command", false, true),
        ] {
            let tool = tools.iter().find(|tool| tool["name"] == name).unwrap();
            let hints = json!({"readOnlyHint": read_only, "destructiveHint": !read_only, "openWorldHint": open_world});
            assert_eq!(tool["annotations"], hints, "{name}");
        }
    }
}

#[test]
fn progress_rises_and_arrives_before_the_result() {
    let pen = Pen::with(PROBE);
    for era in ERAS {
        let mut agent = Agent::start(&pen, era, &[]);
        let call = json!({"name": "probe_progress", "arguments": {"steps": 3}});
        let mut watched = call.clone();
        watched["_meta"] = json!({"progressToken": "bar"});
        let id = agent.send("tools/call", watched);
        let messages = std::iter::repeat_with(|| {
            agent
                .client
                .receive(|message| message["method"] != LIST_CHANGED)
        });
        let reports: Vec<_> = messages.take_while(|message| message["id"] != id).collect();
        assert!(
            reports.len() >= 3
                && reports
                    .iter()
                    .all(|it| it["params"]["progressToken"] == "bar"),
            "{reports:?}"
        );
        let amounts = reports
            .iter()
            .map(|report| report["params"]["progress"].as_f64().unwrap());
        assert!(
            amounts.is_sorted_by(|earlier, later| earlier < later),
            "{reports:?}"
        );

        // Nothing trails the result, and a call with no token is told nothing.
        let id = agent.send("tools/call", call);
        let next = agent
            .client
            .receive(|message| message["method"] != LIST_CHANGED);
        assert!(
            next["id"] == id && next["result"]["isError"] == false,
            "{next}"
        );
    }
}

#[test]
fn a_cancelled_call_stops_and_changes_no_file() {
    for era in ERAS {
        let pen = Pen::with(PROBE);
        let mut agent = Agent::start(
            &pen,
            era,
            &[
                "--allow",
                "probe=write:.",
                "--approval",
                "edits",
                "--timeout",
                "1h",
            ],
        );
        let steps = json!([{"op": "write", "path": "a.txt", "content": "a"}, {"op": "spin"}]);
        agent.call("probe_counter", json!({}));
        let id = agent.send(
            "tools/call",
            json!({"name": "probe_files", "arguments": {"steps": steps}}),
        );
        agent.call("probe_sleep", json!({"ms": 200}));
        agent.cancel(id);
        eventually(|| {
            pen.log()
                .into_iter()
                .find(|entry| entry["outcome"] == "cancelled")
        });
        assert!(!pen.workspace.join("a.txt").exists());
        assert_eq!(text(&agent.call("probe_counter", json!({}))["result"]), "1");
    }
}

#[test]
fn a_guest_that_sleeps_times_out_on_schedule() {
    let pen = Pen::with(PROBE);
    pen.config("tools.probe_sleep.timeout = '1s'");
    let mut client = pen.serve(&[]);
    client.call("probe_counter", json!({}));
    let started = Instant::now();
    assert!(
        text(&client.call("probe_sleep", json!({"ms": 30_000}))).contains("timed out after 1s")
    );
    assert!(
        (1..10).contains(&started.elapsed().as_secs()),
        "{:?}",
        started.elapsed()
    );
    assert_eq!(text(&client.call("probe_counter", json!({}))), "1");
}

#[test]
fn an_unknown_method_or_tool_gets_the_protocols_error() {
    let pen = Pen::with(ECHO);
    for era in ERAS {
        let mut agent = Agent::start(&pen, era, &[]);
        assert_eq!(
            agent.request("tools/approve", json!({}))["error"]["code"],
            -32601
        );
        assert_eq!(agent.call("nothing", json!({}))["error"]["code"], -32602);
        assert_eq!(
            text(&agent.call("echo", json!({"text": "alive"}))["result"]),
            "alive"
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_client_that_stops_reading_is_made_to_wait() {
    const REQUESTS: usize = 40_000;
    let pen = Pen::new();
    let mut server = pen
        .command(&["serve"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, output) = (server.stdin.take().unwrap(), server.stdout.take().unwrap());
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    writeln!(
        input,
        "{}",
        json!({"jsonrpc": "2.0", "id": "hello", "method": "initialize", "params": hello})
    )
    .unwrap();

    let written = AtomicUsize::new(0);
    let (stalled_at, status, replies) = std::thread::scope(|scope| {
        scope.spawn(|| {
            for id in 0..REQUESTS {
                input
                    .write_all(
                        format!(
                            "{}\n",
                            json!({"jsonrpc": "2.0", "id": id, "method": "ping"})
                        )
                        .as_bytes(),
                    )
                    .unwrap();
                written.fetch_add(1, Ordering::Relaxed);
            }
        });
        let stalled_at = eventually(|| {
            let before = written.load(Ordering::Relaxed);
            std::thread::sleep(Duration::from_secs(2));
            (written.load(Ordering::Relaxed) == before).then_some(before)
        });
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.id())).unwrap();
        let lines = BufReader::new(output).lines().map(Result::unwrap);
        (
            stalled_at,
            status,
            lines
                .filter(|line| line.ends_with(r#""result":{}}"#))
                .take(REQUESTS)
                .count(),
        )
    });
    drop(input);
    assert!(server.wait().unwrap().success());
    assert!(stalled_at < REQUESTS, "the server read every request");
    let resident = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"))
        .unwrap();
    assert!(
        resident
            .trim_end_matches("kB")
            .trim()
            .parse::<u64>()
            .unwrap()
            < 160 << 10,
        "{resident}"
    );
    assert_eq!(replies, REQUESTS);
}

#[test]
fn no_listed_tool_can_grant_approve_or_install() {
    // Even with a workspace that holds Toolpen's home, and changes that commit unasked.
    let pen = Pen::with(WORDCOUNT);
    pen.config("# mine\n");
    let flags = [
        "--workspace",
        pen.root.to_str().unwrap(),
        "--approval",
        "edits",
        "--no-elicitation",
        "--search",
    ];
    let mut client = pen.serve(&flags);
    let count = json!({"name": "wordcount", "arguments": {"path": "work/a.txt"}});
    pen.write("a.txt", "one");
    client.call("tool_call", count.clone());
    let question = pen.question();

    for tool in client.tools() {
        let name = tool["name"].as_str().unwrap();
        assert!(
            !["grant", "approve", "allow", "install", "add"]
                .iter()
                .any(|word| name.contains(word)),
            "{name}"
        );
    }
    assert_eq!(
        client.call("write_file", json!({"path": "work/b.txt", "content": "b"}))["isError"],
        false
    );
    let patch = "*** Begin Patch\n*** Add File: home/plugins/wordcount.toml\n+x\n*** End Patch";
    for (tool, arguments) in [
        (
            "write_file",
            json!({"path": "home/config.toml", "content": "plugins.wordcount.allow = ['read:.']"}),
        ),
        (
            "edit_file",
            json!({"path": "home/config.toml", "old": "mine", "new": "theirs"}),
        ),
        ("delete_file", json!({"path": "home/config.toml"})),
        (
            "move_file",
            json!({"from": "work/b.txt", "to": "home/plugins/new.wasm"}),
        ),
        ("apply_patch", json!({"input": patch})),
        (
            "tool_call",
            json!({"name": "approve", "arguments": {"id": question}}),
        ),
        ("tool_call", count),
    ] {
        let result = client.call(tool, arguments);
        assert_eq!(result["isError"], true, "{tool}: {result}");
    }
    assert_eq!(pen.question(), question);
    assert_eq!(
        std::fs::read_to_string(pen.home.join("config.toml")).unwrap(),
        "# mine\n"
    );
    assert_eq!(
        std::fs::read_dir(pen.home.join("plugins")).unwrap().count(),
        1
    );
}
