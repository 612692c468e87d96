//! No call is harmed by those before it or beside it.

use serde_json::json;

use crate::support::{Client, ECHO, PROBE, Pen, eventually, text};

/// The probe and echo, under this config.
fn configured(config: &str) -> Pen {
    let pen = Pen::with(PROBE);
    pen.install(ECHO, "echo.wasm");
    pen.config(config);
    pen
}

#[track_caller]
fn assert_echoes(client: &mut Client) {
    assert_eq!(
        text(&client.call("echo", json!({"text": "alive"}))),
        "alive"
    );
}

/// Starts `count` endless calls where there is room for one fewer. Gives the ids of those that were let in.
fn overfill(client: &mut Client, count: usize) -> Vec<u64> {
    let mut ids: Vec<_> = (0..count)
        .map(|_| client.send_call("probe_spin", json!({})))
        .collect();
    let refused = client.receive(|message| ids.iter().any(|&id| message["id"] == id));
    assert!(
        text(&refused["result"]).contains("`queued_calls`"),
        "{refused}"
    );
    ids.retain(|&id| refused["id"] != id);
    ids
}

#[test]
fn every_call_gets_a_fresh_instance() {
    let pen = Pen::with(PROBE);
    let mut client = pen.serve(&[]);
    for _ in 0..10 {
        assert_eq!(text(&client.call("probe_counter", json!({}))), "1");
    }
    assert_ne!(
        client.call("probe_random", json!({})),
        client.call("probe_random", json!({}))
    );
}

#[test]
fn endless_loops_on_every_core_hold_up_nothing_else() {
    let cores = std::thread::available_parallelism().unwrap().get();
    let pen = configured(&format!(
        "limits = {{ timeout = '1h', concurrent_calls = {}, queued_calls = 0 }}",
        2 * cores
    ));
    let mut client = pen.serve(&[]);
    assert_echoes(&mut client);
    overfill(&mut client, cores + 1);
    assert_eq!(client.request("ping", json!({}))["result"], json!({}));
    assert_echoes(&mut client);
}

#[test]
fn the_queue_is_bounded_and_cancelled_calls_leave_it() {
    let pen = configured("limits = { timeout = '1h', concurrent_calls = 2, queued_calls = 1 }");
    let mut client = pen.serve(&[]);
    let running_and_waiting = overfill(&mut client, 3);
    assert_echoes(&mut client);
    for id in running_and_waiting {
        let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}});
        client.write(cancel.to_string());
    }
    eventually(|| {
        (pen.log()
            .iter()
            .filter(|entry| entry["outcome"] == "cancelled")
            .count()
            == 2)
            .then_some(())
    });
    assert_eq!(text(&client.call("probe_counter", json!({}))), "1");
}

#[test]
fn the_server_exits_when_stdin_closes_while_a_call_spins() {
    let pen = configured("limits = { timeout = '1h', concurrent_calls = 2, queued_calls = 0 }");
    let mut client = pen.serve(&[]);
    overfill(&mut client, 2);
    drop(client.server.stdin.take());
    assert!(eventually(|| client.server.try_wait().unwrap()).success());
    assert_eq!(pen.log().last().unwrap()["outcome"], "cancelled");
}

#[test]
#[cfg(target_os = "linux")]
fn thousands_of_panics_leave_memory_flat() {
    let pen = Pen::with(PROBE);
    let mut client = pen.serve(&[]);
    let mut kib_after_panics = |count| {
        for _ in 0..count {
            assert_eq!(client.call("probe_panic", json!({}))["isError"], true);
        }
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", client.server.id())).unwrap();
        let resident = status
            .lines()
            .find_map(|line| line.strip_prefix("RssAnon:"))
            .unwrap();
        resident
            .trim_end_matches("kB")
            .trim()
            .parse::<u64>()
            .unwrap()
    };
    let (before, after) = (kib_after_panics(200), kib_after_panics(2000));
    assert!(after < before + 8192, "from {before} KiB to {after} KiB");
    assert_eq!(text(&client.call("probe_counter", json!({}))), "1");
}
