//! Staging alone changes nothing.

use serde_json::{Value, json};

use crate::support::writes::{every_kind_of_change, write};
use crate::support::{Pen, eventually};

fn rework_then(last: Value) -> Vec<Value> {
    [every_kind_of_change(), vec![last]].concat()
}

#[test]
fn a_call_that_fails_traps_or_times_out_changes_nothing() {
    let pen = Pen::project();
    let before = pen.snapshot();
    for (op, timeout, code, words) in [
        ("fail", "1m", 1, "on purpose"),
        ("trap", "1m", 4, ""),
        ("spin", "1s", 4, "time"),
    ] {
        pen.steps(
            &rework_then(json!({"op": op})),
            &["--yes", "--timeout", timeout],
        )
        .fails(code, words);
        assert_eq!(pen.snapshot(), before, "{op}");
    }
    assert!(pen.pending().is_empty() && pen.history().is_empty());
}

#[test]
fn a_cancelled_call_changes_nothing() {
    let pen = Pen::project();
    let before = pen.snapshot();
    let mut client = pen.serve(&["--approval", "edits"]);
    client.call("probe_files", json!({"steps": []}));
    let id = client.send_call(
        "probe_files",
        json!({"steps": rework_then(json!({"op": "sleep", "ms": 20_000}))}),
    );
    std::thread::sleep(std::time::Duration::from_millis(500));
    client.write(
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
            .to_string(),
    );
    eventually(|| {
        pen.log()
            .into_iter()
            .find(|entry| entry.to_string().contains("cancelled"))
    });
    assert_eq!(pen.snapshot(), before);
}

#[test]
fn a_dry_run_prints_the_diff_of_what_the_guest_read_back() {
    let pen = Pen::project();
    let before = pen.snapshot();
    let run = pen.steps(
        &[
            write("a.txt", "two\n"),
            json!({"op": "read", "path": "a.txt"}),
        ],
        &["--dry-run", "--yes"],
    );
    assert!(run.stderr.contains(r#"{"ok":"two\n"}"#), "{run:?}");
    assert!(run.ok().contains("-one\n+two\n"));
    assert_eq!(pen.snapshot(), before);
    assert!(pen.pending().is_empty() && pen.history().is_empty());
}
