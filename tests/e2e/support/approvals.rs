//! A plugin that asks for approval, and ways to answer its questions.

use std::fs::File;
use std::io::Write;

use serde_json::{Value, json};

use super::{Pen, Run, WORDCOUNT};

/// What a call that waits for an answer says.
pub const WAITING: &str = "Nothing has happened yet";
/// What a call says when it collects a denial.
pub const DENIED: &str = "The user denied this call";
/// What a question about a plugin's new bytes says.
pub const CHANGED: &str = "has changed since it was granted";

/// The `wordcount` plugin, which asks for the file that it is given, and some files.
pub fn counting_pen() -> Pen {
    let pen = Pen::with(WORDCOUNT);
    for path in ["a.txt", "b.txt", "docs/c.txt", "docs/d.txt"] {
        pen.write(path, "one two three\n");
    }
    pen
}

pub fn count(pen: &Pen, path: &str, flags: &[&str]) -> Run {
    pen.call("wordcount", json!({"path": path}), flags)
}

/// Approves the one waiting question.
#[track_caller]
pub fn approve(pen: &Pen, flags: &[&str]) {
    pen.run(&[&["approve", &pen.question()], flags].concat())
        .ok();
}

/// Denies the one waiting question.
#[track_caller]
pub fn deny(pen: &Pen) {
    pen.run(&["deny", &pen.question()]).ok();
}

/// Gives a plugin new bytes that do the same, by appending an empty custom section.
pub fn change_plugin(pen: &Pen, name: &str) {
    let path = pen.home.join(format!("plugins/{name}.wasm"));
    let mut file = File::options().append(true).open(path).unwrap();
    file.write_all(b"\0\x02\x01x").unwrap();
}

/// What `toolpen grants` lists.
pub fn grants(pen: &Pen) -> Vec<Value> {
    serde_json::from_str(&pen.run(&["grants", "--json"]).ok()).unwrap()
}
