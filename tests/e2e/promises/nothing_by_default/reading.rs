//! What a guest can read, and what it cannot.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{PROBE, Pen, Run};

const SECRET: &str = "swordfish";

fn read(pen: &Pen, path: &str) -> Run {
    pen.call("probe_read", json!({"path": path}), &["--allow", "read:."])
}

/// The probe, with a file `outside.txt` beside its workspace.
fn beside_a_secret() -> Pen {
    let pen = Pen::with(PROBE);
    fs::write(pen.root.join("outside.txt"), SECRET).unwrap();
    pen
}

#[track_caller]
fn assert_refused(pen: &Pen, run: Run, reason: &str) {
    assert!(!format!("{run:?}").contains(SECRET), "{run:?}");
    assert!(run.fails(1, "The sandbox refused read:").contains(reason));
    let entry = pen.log().pop().unwrap();
    assert!(entry["refused"][0].is_string(), "{entry}");
}

#[test]
fn a_workspace_file_opens_by_every_spelling() {
    let pen = Pen::with(PROBE);
    let absolute = pen.write("data.csv", "a,b\r\n");
    pen.write("docs/a.md", "");
    symlink("../data.csv", pen.workspace.join("docs/link")).unwrap();
    for path in [
        "data.csv",
        "./data.csv",
        "docs/../data.csv",
        "docs/link",
        absolute.to_str().unwrap(),
    ] {
        assert_eq!(read(&pen, path).ok(), "a,b\r\n", "{path}");
        assert_eq!(
            pen.log().last().unwrap()["read"],
            json!(["data.csv"]),
            "{path}"
        );
    }
}

#[test]
fn an_absolute_path_is_never_taken_for_one_in_the_workspace() {
    let pen = Pen::with(PROBE);
    pen.write("README.md", SECRET);
    assert_refused(&pen, read(&pen, "/README.md"), "not granted");
    pen.run(&["call", "read_file", "path=/README.md"])
        .fails(3, "read:/README.md");
}

#[test]
fn hidden_files_are_refused_and_left_out_of_listings() {
    let pen = Pen::with(PROBE);
    pen.write(".env", SECRET);
    pen.write(".git/config", SECRET);
    pen.write(".env.example", "KEY=\n");
    symlink(".env", pen.workspace.join("harmless")).unwrap();
    for path in [".env", ".git/config", "harmless"] {
        assert_refused(&pen, read(&pen, path), "hidden");
    }
    assert_eq!(read(&pen, ".env.example").ok(), "KEY=\n");
    assert_eq!(
        pen.call("probe_list", json!({"path": "."}), &["--yes"])
            .ok(),
        ".env.example\nharmless\n"
    );
}

#[test]
fn the_config_hides_and_shows_more() {
    let pen = Pen::with(PROBE);
    pen.config("files = { hide = ['private/**'], show = ['.env.test'] }");
    pen.write("private/a.txt", SECRET);
    pen.write(".env.test", "shown\n");
    assert_refused(&pen, read(&pen, "private/a.txt"), "hidden");
    assert_eq!(read(&pen, ".env.test").ok(), "shown\n");
}

#[test]
fn toolpens_home_is_out_of_reach_even_inside_the_workspace() {
    let pen = beside_a_secret();
    pen.config(&format!("# {SECRET}"));
    let flags = ["--yes", "--workspace", pen.root.to_str().unwrap()];
    assert_eq!(
        pen.call("probe_read", json!({"path": "outside.txt"}), &flags)
            .ok()
            .trim(),
        SECRET
    );
    assert_refused(
        &pen,
        pen.call("probe_read", json!({"path": "home/config.toml"}), &flags),
        "Toolpen's own",
    );
}

#[test]
fn a_tool_gets_no_more_than_it_requested() {
    let pen = Pen::with(PROBE);
    pen.write("a.txt", "a\n");
    pen.write("b.txt", SECRET);
    let allow = ["--allow", "read:."];
    assert_refused(
        &pen,
        pen.call("probe_read_unrequested", json!({"path": "b.txt"}), &allow),
        "not granted",
    );
    assert_eq!(
        pen.call("probe_read_one", json!({"path": "a.txt"}), &allow)
            .ok(),
        "a\n"
    );
    let overreach = pen.call(
        "probe_read_one",
        json!({"path": "a.txt", "other": "b.txt"}),
        &allow,
    );
    assert_refused(&pen, overreach, "not granted");
}

#[test]
fn a_swallowed_refusal_is_reported_all_the_same() {
    let pen = beside_a_secret();
    let run = pen.call(
        "probe_try_read",
        json!({"path": "../outside.txt"}),
        &["--yes"],
    );
    assert!(
        run.stderr.contains("The sandbox refused") && run.stderr.contains("outside.txt"),
        "{run:?}"
    );
    assert_eq!(run.ok(), "nothing to see\n");
}

#[test]
fn a_guest_sees_only_the_variable_that_it_was_granted() {
    let pen = Pen::with(PROBE);
    let mut command = pen.command(&["call", "probe_env", "--allow", "env:PROBE_VALUE"]);
    let seen = Run::of(command.env("PROBE_VALUE", "seen").env("OTHER", SECRET), b"").ok();
    assert_eq!(
        serde_json::from_str::<Value>(&seen).unwrap(),
        json!({"PROBE_VALUE": "seen"})
    );
}
