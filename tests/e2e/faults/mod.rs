//! When the machine fails, nothing that was acknowledged is lost, and the message says what is wrong.

mod damage;
mod full_disk;
mod processes;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Pen, STATEPROBE};

/// Leaves a mark: two files and a key of state, which must land together or not at all.
const MARK: &str = "stateprobe_writing_steps";

/// A pen in which marks commit unasked.
fn marking_pen() -> Pen {
    let pen = Pen::with(STATEPROBE);
    pen.config("approval = 'edits'\n[plugins.stateprobe]\nallow = ['write:.']");
    pen
}

fn mark(name: &str) -> Value {
    let write =
        |extension| json!({"write": {"path": format!("{name}.{extension}"), "content": name}});
    json!({"steps": [{"set": {"key": name, "value": 1}}, write("a"), write("b")]})
}

/// The marks that have landed. It checks that the state, the files, the history and the log all tell of the same ones.
#[track_caller]
fn marks(pen: &Pen) -> BTreeSet<String> {
    let keys = pen
        .call("stateprobe_steps", json!({"steps": [{"keys": ""}]}), &[])
        .ok();
    let [names]: [BTreeSet<String>; 1] = serde_json::from_str(&keys).unwrap();

    let files: BTreeSet<_> = pen
        .snapshot()
        .into_iter()
        .map(|(path, (_, text))| (path.display().to_string(), text))
        .collect();
    let expected = names
        .iter()
        .flat_map(|name| ["a", "b"].map(|it| (format!("{name}.{it}"), name.clone())));
    assert_eq!(files, expected.collect());

    let history: Vec<Value> =
        serde_json::from_str(&pen.run(&["changes", "--json", "-n", "100000"]).ok()).unwrap();
    assert_eq!(history.len(), names.len());
    let log = pen.log();
    for change in history {
        assert!(
            log.iter()
                .any(|entry| entry["event"] == "commit" && entry["change"] == change["id"]),
            "{change}"
        );
    }
    names
}
