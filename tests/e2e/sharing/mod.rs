//! Installing and publishing plugins.

mod crashes;
mod installing;
mod publishing;
mod user_sidecars;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::support::{Pen, Run, repository};

const COMMAND: &str = "tests/fixtures/command.wasm";
const NARROW: &str = r#"capabilities = ["read:a.txt"]"#;
const WIDE: &str = r#"capabilities = ["read:a.txt", "read:b.txt"]"#;
const CHANGED: &str = "has changed";

/// Puts a plugin in the workspace as `NAME.wasm`. Each `sidecar` makes another version of it.
fn offer(pen: &Pen, name: &str, plugin: &str, sidecar: &str) {
    pen.write(
        &format!("{name}.wasm"),
        fs::read(repository().join(plugin)).unwrap(),
    );
    pen.write(&format!("{name}.toml"), sidecar);
}

fn add(pen: &Pen, name: &str, plugin: &str, sidecar: &str) {
    offer(pen, name, plugin, sidecar);
    pen.run(&["add", &format!("{name}.wasm"), "--yes"]).ok();
}

fn read(pen: &Pen) -> Run {
    pen.write("a.txt", "alpha");
    pen.call("notes", json!({"args": ["cat", "a.txt"]}), &[])
}

fn count(pen: &Pen) -> Run {
    pen.call("counter_increment", json!({}), &[])
}

/// Everything in the plugins directory, and the lockfile.
fn snapshot(pen: &Pen) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let paths = fs::read_dir(pen.home.join("plugins"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths = paths.chain([pen.home.join("toolpen.lock")]);
    paths
        .map(|path| {
            (
                path.strip_prefix(&pen.home).unwrap().to_owned(),
                fs::read(&path).ok(),
            )
        })
        .collect()
}

fn lockfile(pen: &Pen) -> String {
    fs::read_to_string(pen.home.join("toolpen.lock")).unwrap()
}

/// Checks that a command fails with this message and changes nothing, and gives its stdout.
#[track_caller]
fn refused(pen: &Pen, arguments: &[&str], code: i32, expected: &str) -> String {
    let before = snapshot(pen);
    let run = pen.run(arguments);
    let stdout = run.stdout.clone();
    run.fails(code, expected);
    assert!(
        snapshot(pen) == before,
        "{arguments:?} changed the installed set"
    );
    stdout
}
