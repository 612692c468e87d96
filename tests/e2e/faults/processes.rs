//! Processes that are killed under load, and processes that share a home.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use serde_json::json;

use super::{MARK, mark, marking_pen, marks};
use crate::support::writes::append;
use crate::support::{Client, Pen, text};

/// Asks for `count` marks without waiting, and gives each one's request and name.
fn send_marks(client: &mut Client, prefix: &str, count: usize) -> Vec<(u64, String)> {
    let names = (0..count).map(|number| format!("{prefix}-{number}"));
    names
        .map(|name| (client.send_call(MARK, mark(&name)), name))
        .collect()
}

fn is_committing(pen: &Pen) -> bool {
    let mut entries = pen.workspace.read_dir().unwrap();
    entries.any(|entry| {
        entry
            .unwrap()
            .file_name()
            .to_string_lossy()
            .starts_with(".toolpen-")
    })
}

#[test]
fn a_server_that_is_killed_under_load_loses_nothing_that_it_acknowledged() {
    const ROUNDS: u64 = 10;
    const SENT: usize = 100;
    let pen = marking_pen();
    let mut acknowledged = BTreeSet::new();
    for round in 0..ROUNDS {
        let mut client = pen.serve(&[]);
        let first = client.call(MARK, mark(&round.to_string()));
        assert_eq!(first["isError"], false, "{first}");
        acknowledged.insert(round.to_string());

        let sent = send_marks(&mut client, &round.to_string(), SENT);
        let mut replies = vec![client.receive(|message| message.get("id").is_some())];
        // Rounds fall at different points: as soon as a commit is seen to be under way, or a little later.
        (0..10_000).find(|_| is_committing(&pen));
        thread::sleep(Duration::from_micros(200 * (round / 2) * (round % 2)));
        replies.extend(client.kill());
        for reply in replies {
            assert_eq!(reply["result"]["isError"], false, "{reply}");
            acknowledged.insert(
                sent.iter()
                    .find(|(id, _)| reply["id"] == *id)
                    .unwrap()
                    .1
                    .clone(),
            );
        }
    }

    let landed = marks(&pen);
    assert!(
        landed.is_superset(&acknowledged),
        "lost: {:?}",
        acknowledged.difference(&landed)
    );
    assert!(
        landed.len() < ROUNDS as usize * SENT,
        "no kill fell among the calls"
    );
    let log = pen.log();
    for name in acknowledged {
        let written = json!([format!("{name}.a"), format!("{name}.b")]);
        assert!(
            log.iter()
                .any(|entry| entry["outcome"] == "done" && entry["written"] == written),
            "{name}"
        );
    }
}

#[test]
fn four_processes_start_on_one_new_home_and_lose_nothing() {
    let pen = marking_pen();
    let serve = |prefix| {
        let mut client = pen.serve(&[]);
        for (id, _) in send_marks(&mut client, prefix, 25) {
            let reply = client.reply(id);
            assert_eq!(reply["result"]["isError"], false, "{reply}");
        }
    };
    thread::scope(|scope| {
        for prefix in ["a", "b", "c", "d"] {
            scope.spawn(move || serve(prefix));
        }
    });
    assert_eq!(marks(&pen).len(), 100);
    assert_eq!(
        pen.log()
            .iter()
            .filter(|entry| entry["tool"] == MARK && entry["outcome"] == "done")
            .count(),
        100
    );
}

#[test]
fn four_processes_that_edit_one_file_are_each_told_the_truth() {
    let pen = Pen::project();
    let edit = |name| {
        let mut client = pen.serve(&["--approval", "edits"]);
        let mut lines: Vec<_> = (0..25).map(|number| format!("{name}{number}")).collect();
        lines.retain(|line| {
            let result = client.call(
                "probe_files",
                json!({"steps": [append("a.txt", &format!("{line}\n"))]}),
            );
            let has_landed = result["isError"] == false;
            assert!(
                has_landed || text(&result).contains("a.txt changed after the call saw it"),
                "{result}"
            );
            has_landed
        });
        lines
    };
    let mut acknowledged = thread::scope(|scope| {
        ["a", "b", "c", "d"]
            .map(|name| scope.spawn(move || edit(name)))
            .map(|it| it.join().unwrap())
            .concat()
    });
    let mut found: Vec<_> = pen
        .text_of("a.txt")
        .lines()
        .skip(1)
        .map(String::from)
        .collect();
    acknowledged.sort();
    found.sort();
    assert!(!found.is_empty());
    assert_eq!(found, acknowledged);
}
