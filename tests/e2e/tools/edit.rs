//! The built-in tools that change files, in the sandbox and with no config.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::{Pen, Run};

fn commit(pen: &Pen, tool: &str, arguments: Value) -> Run {
    pen.call(tool, arguments, &["--yes"])
}

fn patch(sections: &str) -> Value {
    json!({"input": format!("*** Begin Patch\n{sections}\n*** End Patch\n")})
}

fn read(pen: &Pen, path: &str) -> String {
    fs::read_to_string(pen.workspace.join(path)).unwrap()
}

/// Bytes before, the text to replace, its replacement, and bytes after.
const EDITS: &[(&[u8], &str, &str, &[u8])] = &[
    (b"a\r\nb\nc\r\n", "c", "d", b"a\r\nb\nd\r\n"),
    (
        b"a\r\nb\r\nc\r\n",
        "a\nb",
        "x\ny\nz",
        b"x\r\ny\r\nz\r\nc\r\n",
    ),
    (b"\xef\xbb\xbfa\n", "a", "b", b"\xef\xbb\xbfb\n"),
    (b"a\nb", "a", "z", b"z\nb"),
    (b"X\n", "X", "$$5", b"$$5\n"),
    (
        b"caf\xe9\nword\n\xff\x80",
        "word",
        "term",
        b"caf\xe9\nterm\n\xff\x80",
    ),
    (b"\xff\xfea\0\r\0\n\0", "a", "b", b"\xff\xfeb\0\r\0\n\0"),
];

#[test]
fn bytes_that_an_edit_does_not_touch_stay() {
    let pen = Pen::new();
    for &(before, old, new, after) in EDITS {
        let chunk = format!(
            "*** Update File: f\n-{}\n+{}",
            old.replace('\n', "\n-"),
            new.replace('\n', "\n+")
        );
        let calls = [
            ("edit_file", json!({"path": "f", "old": old, "new": new})),
            ("apply_patch", patch(&chunk)),
        ];
        for (tool, arguments) in calls {
            let file = pen.write("f", before);
            commit(&pen, tool, arguments).ok();
            assert_eq!(
                fs::read(file).unwrap(),
                after,
                "{tool} on {}",
                before.escape_ascii()
            );
        }
    }
}

#[test]
fn a_patch_adds_lines_after_an_anchor_or_at_the_end() {
    let pen = Pen::new();
    pen.write("anchored", "a\nc\n");
    pen.write("crlf", "a\r\n");
    commit(
        &pen,
        "apply_patch",
        patch("*** Update File: anchored\n@@ a\n+b\n*** Update File: crlf\n@@\n+b"),
    )
    .ok();
    assert_eq!(
        [read(&pen, "anchored"), read(&pen, "crlf")],
        ["a\nb\nc\n", "a\r\nb\r\n"]
    );
}

#[test]
fn an_old_that_is_missing_or_repeated_changes_nothing() {
    let pen = Pen::new();
    pen.write("f", "colour\nx\ncolour\n");
    commit(
        &pen,
        "edit_file",
        json!({"path": "f", "old": "color", "new": "y"}),
    )
    .fails(1, "1:colour");
    commit(
        &pen,
        "edit_file",
        json!({"path": "f", "old": "colour", "new": "y"}),
    )
    .fails(1, "lines 1, 3");
    commit(
        &pen,
        "edit_file",
        json!({"path": "f", "old": "colour", "new": "y", "all": true}),
    )
    .ok();
    assert_eq!(read(&pen, "f"), "y\nx\ny\n");
}

#[test]
fn a_name_is_found_however_its_accents_are_encoded() {
    let pen = Pen::new();
    pen.write("e\u{301}/cafe\u{301}", "a");
    commit(
        &pen,
        "edit_file",
        json!({"path": "\u{e9}/caf\u{e9}", "old": "a", "new": "b"}),
    )
    .ok();
    commit(
        &pen,
        "write_file",
        json!({"path": "\u{e9}/new", "content": "c"}),
    )
    .ok();
    assert_eq!(
        [
            read(&pen, "e\u{301}/cafe\u{301}"),
            read(&pen, "e\u{301}/new")
        ],
        ["b", "c"]
    );
}

#[test]
fn the_diff_and_the_result_say_that_a_file_was_replaced() {
    for (tool, arguments) in [
        ("write_file", json!({"path": "to", "content": "fresh\n"})),
        ("move_file", json!({"from": "from", "to": "to"})),
        ("apply_patch", patch("*** Add File: to\n+fresh")),
        (
            "apply_patch",
            patch("*** Update File: from\n*** Move to: to"),
        ),
    ] {
        let pen = Pen::new();
        pen.write("from", "fresh\n");
        pen.write("to", "precious\n");
        let preview = pen.call(tool, arguments.clone(), &["--dry-run"]);
        assert!(
            format!("{}{}", preview.stdout, preview.stderr).contains("-precious\n+fresh"),
            "{preview:?}"
        );
        assert!(
            commit(&pen, tool, arguments.clone())
                .ok()
                .contains("replaced"),
            "{arguments}"
        );
        assert_eq!(read(&pen, "to"), "fresh\n");
    }
}

#[test]
fn missing_directories_are_made_and_modes_are_kept() {
    let pen = Pen::new();
    let reply = commit(
        &pen,
        "write_file",
        json!({"path": "a/b/run", "content": "x\n"}),
    )
    .ok();
    assert!(reply.starts_with("Created a/b/run."), "{reply}");
    fs::set_permissions(pen.workspace.join("a/b/run"), Permissions::from_mode(0o755)).unwrap();
    commit(
        &pen,
        "apply_patch",
        patch("*** Update File: a/b/run\n*** Move to: c/d/run\n-x\n+y"),
    )
    .ok();
    assert_eq!(read(&pen, "c/d/run"), "y\n");
    assert_eq!(
        pen.workspace
            .join("c/d/run")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o755
    );
    assert!(!pen.workspace.join("a/b/run").exists());
}

#[test]
fn a_patch_whose_second_file_fails_leaves_the_first() {
    let pen = Pen::new();
    pen.write("first", "a\n");
    commit(
        &pen,
        "apply_patch",
        patch("*** Update File: first\n-a\n+b\n*** Delete File: gone"),
    )
    .fails(1, "gone");
    assert_eq!(read(&pen, "first"), "a\n");
}

#[test]
fn a_directory_moves_whole_or_not_at_all() {
    let pen = Pen::new();
    pen.write("a/b/f", "x");
    fs::create_dir(pen.workspace.join("a/empty")).unwrap();
    commit(&pen, "move_file", json!({"from": "a", "to": "a/b/c"})).fails(1, "into itself");
    commit(&pen, "move_file", json!({"from": "a/b/f", "to": "a/empty"})).fails(1, "already exists");
    commit(&pen, "move_file", json!({"from": "a/", "to": "new/z/"})).ok();
    assert!(pen.workspace.join("new/z/empty").is_dir() && !pen.workspace.join("a").exists());

    pen.write("new/z/.env", "secret");
    assert_ne!(
        commit(&pen, "move_file", json!({"from": "new", "to": "again"})).code,
        Some(0)
    );
    assert_eq!(
        [read(&pen, "new/z/b/f"), read(&pen, "new/z/.env")],
        ["x", "secret"]
    );
    assert!(!pen.workspace.join("again").exists());
}

#[test]
fn only_a_file_or_an_empty_directory_is_deleted() {
    let pen = Pen::new();
    pen.write("a/notes.md", "x");
    commit(&pen, "delete_file", json!({"path": "a"})).fails(1, "not empty");
    commit(&pen, "delete_file", json!({"path": "a/note.md"})).fails(1, "Did you mean a/notes.md?");
    commit(&pen, "delete_file", json!({"path": "a/notes.md"})).ok();
    commit(&pen, "apply_patch", patch("*** Delete File: a")).fails(1, "is a directory");
    commit(&pen, "delete_file", json!({"path": "a"})).ok();
    assert!(!pen.workspace.join("a").exists());
}

#[test]
fn a_link_that_leads_out_is_refused_and_logged() {
    let pen = Pen::new();
    fs::write(pen.root.join("outside"), "kept").unwrap();
    symlink("../outside", pen.workspace.join("link")).unwrap();
    let run = pen.call(
        "apply_patch",
        patch("*** Add File: link\n+lost"),
        &["--approval", "edits"],
    );
    assert_ne!(run.code, Some(0), "{run:?}");
    assert!(
        pen.log().last().unwrap()["refused"]
            .to_string()
            .contains("link"),
        "{:?}",
        pen.log()
    );
    let run = pen.call(
        "write_file",
        json!({"path": "link", "content": "lost"}),
        &["--approval", "edits"],
    );
    assert_ne!(run.code, Some(0), "{run:?}");
    assert_eq!(
        fs::read_to_string(pen.root.join("outside")).unwrap(),
        "kept"
    );
}

#[test]
fn an_absolute_path_outside_is_asked_about_and_never_lands_in_the_workspace() {
    let pen = Pen::new();
    let path = pen.root.join("x");
    let arguments = json!({"path": path, "content": "x"});
    pen.call("write_file", arguments.clone(), &["--approval", "edits"])
        .fails(3, "toolpen approve");
    assert!(!path.exists());
    commit(&pen, "write_file", arguments).ok();
    assert_eq!(fs::read_to_string(path).unwrap(), "x");
    assert_eq!(fs::read_dir(&pen.workspace).unwrap().count(), 0);
}
