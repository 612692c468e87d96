//! A plugin that asks for approval, and ways to answer its questions.

use serde_json::json;

use super::{Pen, Run, WORDCOUNT};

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
