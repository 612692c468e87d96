//! While another process holds the store's lock, only the calls that write to the store wait.

use std::thread::{available_parallelism, sleep};
use std::time::Duration;

use serde_json::json;

use crate::support::approvals::counting_pen;
use crate::support::server::{Server, Transport};
use crate::support::text;

fn reads_do_not_wait(transport: Transport) {
    let pen = counting_pen();
    pen.run(&["grant", "wordcount", "read:."]).ok();
    let mut server = Server::start(
        transport,
        &mut pen.command(&["serve", "--approval", "edits"]),
    );
    let write = |number: usize| json!({"path": format!("{number}.new"), "content": "new"});
    let read_all = |server: &mut Server| {
        server.ping();
        assert!(server.tools().contains(&"wordcount".to_owned()));
        assert_eq!(
            text(&server.call("read_file", json!({"path": "a.txt"}))),
            "one two three\n"
        );
        // This call's grant is in the store.
        let counted = server.call("wordcount", json!({"path": "a.txt"}));
        assert_eq!(counted["structuredContent"]["words"], 3, "{counted}");
    };
    // Everything is compiled before the lock is taken.
    server.call("write_file", write(0));
    read_all(&mut server);

    let store = rusqlite::Connection::open(pen.home.join("data/store.db")).unwrap();
    store.execute_batch("BEGIN IMMEDIATE").unwrap();
    // There are more writes than threads that serve calls, and they get time to reach the lock.
    let numbers = 1..=available_parallelism().unwrap().get() + 1;
    let writes: Vec<_> = numbers
        .clone()
        .map(|number| server.send_call("write_file", write(number)))
        .collect();
    sleep(Duration::from_millis(500));

    // If the reads waited for the writes, they would answer only once a write had given up.
    read_all(&mut server);
    assert!(!pen.workspace.join("1.new").exists());
    store.execute_batch("ROLLBACK").unwrap();

    for (number, request) in numbers.zip(writes) {
        let result = server.result(request);
        assert_ne!(result["isError"], true, "{result}");
        assert_eq!(pen.text_of(&format!("{number}.new")), "new");
    }
}

#[test]
fn reads_do_not_wait_over_stdio() {
    reads_do_not_wait(Transport::Stdio);
}

#[test]
fn reads_do_not_wait_over_http() {
    reads_do_not_wait(Transport::Http);
}
