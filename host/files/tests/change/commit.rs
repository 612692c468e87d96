use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::time::Instant;

use toolpen_files::CommitError;
use toolpen_files::Content::{self, Absent};

use crate::tree::{DIRECTORY, Tree, every_kind, file, link, set_under};

#[track_caller]
fn assert_conflict(result: Result<(), CommitError>, at: &str) {
    assert!(
        matches!(&result, Err(CommitError::Conflict { path }) if path.ends_with(at)),
        "{at}: {result:?}"
    );
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

#[test]
fn every_kind_of_change_lands_and_its_inverse_undoes_it() {
    let tree = Tree::new(&every_kind());
    for (set, expected) in [
        (tree.set.clone(), &tree.after),
        (tree.set.clone().inverse(), &tree.before),
    ] {
        set.check().unwrap();
        set.apply("1").unwrap();
        assert_eq!(&tree.now(), expected);
    }
}

#[test]
fn later_work_is_a_conflict_for_check_and_for_apply() {
    for (path, theirs, conflict) in [
        ("edited", file("ONE\r\n"), "edited"),
        (
            "edited",
            Content::File {
                mode: 0o600,
                bytes: b"one\r\n".to_vec(),
            },
            "edited",
        ),
        ("edited", Absent, "edited"),
        ("deleted", DIRECTORY, "deleted"),
        ("created", file("theirs"), "created"),
        ("private/é", link("nowhere"), "private/é"),
        ("gone/link", link("other"), "gone/link"),
        ("gone/theirs", file(""), "gone"),
        ("dir-to-file/theirs", file(""), "dir-to-file"),
        ("kept", Absent, "kept/script"),
    ] {
        let tree = Tree::new(&every_kind());
        tree.put(path, &theirs);
        let untouched = tree.now();
        assert_conflict(
            tree.set.check(),
            if path == "kept" { conflict } else { path },
        );
        assert_conflict(tree.set.apply("1"), conflict);
        assert_eq!(tree.now(), untouched, "{path}");
    }
}

#[test]
fn a_link_above_a_path_is_a_conflict() {
    let tree = Tree::new(&[
        ("d", DIRECTORY, DIRECTORY),
        ("d/e", DIRECTORY, DIRECTORY),
        ("d/e/a", file("1"), file("2")),
    ]);
    fs::rename(tree.root.join("d"), tree.root.join("elsewhere")).unwrap();
    tree.put("d", &link("elsewhere"));
    let untouched = tree.now();
    assert_conflict(tree.set.check(), "d/e/a");
    assert_conflict(tree.set.apply("1"), "d/e/a");
    assert_eq!(tree.now(), untouched);
}

#[test]
fn a_path_needs_a_directory_above_it() {
    let tree = Tree::new(&[("d", DIRECTORY, DIRECTORY)]);
    let child = |path| (path, Absent, file(""));
    assert_conflict(set_under(&tree.root, &[child("none/a")]).check(), "none/a");
    assert_conflict(
        set_under(&tree.root, &[child("f"), child("f/a")]).check(),
        "f/a",
    );
    assert_conflict(
        set_under(&tree.root, &[("d", DIRECTORY, Absent), child("d/a")]).check(),
        "d/a",
    );
}

#[test]
fn a_read_only_directory_is_named_and_nothing_is_written() {
    let locked = Content::Directory { mode: 0o555 };
    // Root writes in any directory that exists, but one that the set makes is checked by its mode.
    let mut cases = vec![Absent];
    cases.extend((!is_root()).then(|| locked.clone()));
    for before in cases {
        let tree = Tree::new(&[
            ("a", file("1"), file("2")),
            ("d", before, locked.clone()),
            ("d/b", Absent, file("")),
        ]);
        let message = tree.set.check().unwrap_err().to_string();
        assert!(
            message.starts_with(&format!(
                "cannot write in {}/d: Permission",
                tree.root.display()
            )),
            "{message}"
        );
        if !is_root() {
            assert!(matches!(tree.set.apply("1"), Err(CommitError::Io { .. })));
        }
        assert_eq!(tree.now(), tree.before);
    }
}

#[test]
fn a_refusal_by_the_file_system_reverts_everything() {
    let too_long = "z".repeat(300);
    let mut rows = every_kind();
    rows.push((&too_long, Absent, file("")));
    let tree = Tree::new(&rows);
    assert!(matches!(
        tree.set.apply("1"),
        Err(CommitError::Io {
            action: "create",
            ..
        })
    ));
    assert_eq!(tree.now(), tree.before);
}

#[test]
fn a_replaced_file_keeps_its_owner_and_set_id_bits() {
    let program = |text: &str| Content::File {
        mode: 0o4755,
        bytes: text.into(),
    };
    let tree = Tree::new(&[("a", file("1"), program("2"))]);
    let path = tree.root.join("a");
    if is_root() {
        chown(&path, Some(1234), Some(5678)).unwrap();
    }
    let owner = || {
        path.metadata()
            .map(|found| (found.uid(), found.gid()))
            .unwrap()
    };
    let first = owner();
    tree.set.apply("1").unwrap();
    assert_eq!((owner(), tree.now()), (first, tree.after.clone()));
}

#[test]
fn roll_back_leaves_later_work_alone_and_names_it() {
    let tree = Tree::new(&every_kind());
    tree.set.apply("1").unwrap();
    for path in ["edited", "file-to-dir/sub/theirs", "gone"] {
        tree.put(path, &file("theirs"));
    }
    let left = [
        "edited",
        "file-to-dir",
        "file-to-dir/sub",
        "gone",
        "gone/link",
    ]
    .map(|path| tree.root.join(path));
    assert_eq!(tree.set.roll_back("1").unwrap(), left);

    let mut expected = tree.before.clone();
    expected.remove(&left[4]);
    expected.extend(
        left[1..3]
            .iter()
            .map(|path| (path.clone(), tree.after[path].clone())),
    );
    expected.extend(
        ["edited", "file-to-dir/sub/theirs", "gone"]
            .map(|path| (tree.root.join(path), file("theirs"))),
    );
    assert_eq!(tree.now(), expected);
}

/// Prints the times under `--nocapture`.
#[test]
fn thousands_of_files_land() {
    for count in [1_000, 10_000] {
        let names: Vec<_> = (0..count).map(|index| format!("new/{index}")).collect();
        let mut rows = vec![("new", Absent, DIRECTORY)];
        rows.extend(names.iter().map(|name| (name.as_str(), Absent, file(name))));
        let (tree, start) = (Tree::new(&rows), Instant::now());
        tree.set.check().and_then(|()| tree.set.apply("1")).unwrap();
        println!("{count} files: {:?}", start.elapsed());
        assert!(tree.now() == tree.after);
    }
}
