//! Taking changes back, and how long that stays possible.

use std::time::Duration;

use serde_json::json;

use crate::support::Pen;
use crate::support::writes::{append, every_kind_of_change, write};

#[test]
fn undo_restores_bytes_and_modes_and_can_itself_be_undone_again_and_again() {
    let pen = Pen::project();
    let before = pen.snapshot();
    let change = pen.commit(&every_kind_of_change());
    let after = pen.snapshot();
    assert_eq!(
        after[std::path::Path::new("run.sh")],
        (0o100_755, r"true\r\nexit\n".into())
    );
    for expected in [&before, &after, &before] {
        pen.run(&["undo", &pen.history()[0]]).ok();
        assert_eq!(&pen.snapshot(), expected);
    }
    assert!(
        pen.run(&["undo", &change])
            .stderr
            .contains("undone already")
    );
    assert!(pen.run(&["undo"]).stderr.contains("nothing to undo"));
}

#[test]
fn undo_never_overwrites_later_work() {
    let pen = Pen::project();
    pen.commit(&every_kind_of_change());
    pen.write("new/a.txt", "mine\n");
    let before = pen.snapshot();
    let run = pen.run(&["undo"]);
    assert!(
        run.code != Some(0) && run.stderr.contains("new/a.txt has changed since"),
        "{run:?}"
    );
    assert_eq!(pen.snapshot(), before);
}

#[test]
fn a_new_directory_that_has_gained_other_files_stays() {
    let pen = Pen::project();
    pen.commit(&[json!({"op": "mkdir", "path": "new"})]);
    pen.write("new/mine", "mine");
    assert!(
        pen.run(&["undo"])
            .ok()
            .contains("nothing was left to change")
    );
    assert_eq!(pen.text_of("new/mine"), "mine");
}

#[test]
fn undoing_a_session_leaves_the_work_of_others() {
    let pen = Pen::project();
    let mut clients = [(); 2].map(|()| pen.serve(&["--approval", "edits"]));
    for (session, path) in [(0, "a.txt"), (1, "theirs"), (0, "a.txt")] {
        clients[session].call("probe_files", json!({"steps": [append(path, "more\n")]}));
    }
    assert_eq!(pen.run(&["undo", "--session"]).ok().lines().count(), 2);
    assert_eq!(
        [pen.text_of("a.txt"), pen.text_of("theirs")],
        ["one\n", "more\n"]
    );
}

#[test]
fn history_keeps_the_newest_changes_that_fit_and_always_the_last() {
    let pen = Pen::project();
    pen.config("[limits]\nhistory = \"25KB\"");
    let commit = |path, size| pen.commit(&[write(path, &"x".repeat(size))]);
    let [_, second, third] = ["b", "c", "d"].map(|path| commit(path, 10_000));
    let small = commit("e", 1);
    assert_eq!(pen.history(), [small, third, second]);
    let large = commit("f", 30_000);
    assert_eq!(pen.history(), [large]);
    pen.run(&["undo"]).ok();
}

#[test]
fn history_drops_old_changes() {
    let pen = Pen::project();
    pen.config("[limits]\nhistory_lifetime = \"200ms\"");
    let old = pen.commit(&[write("b", "")]);
    std::thread::sleep(Duration::from_millis(250));
    let new = pen.commit(&[write("c", "")]);
    assert_eq!(pen.history(), [new]);
    assert!(
        pen.run(&["undo", &old])
            .stderr
            .contains("there is no change")
    );
}
