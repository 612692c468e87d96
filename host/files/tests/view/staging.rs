//! Writes: what guards them, what they cost, and what they refuse to overwrite.

use rustix::io::Errno;
use toolpen_files::{Content, File, QuotaMet, ReadSet, Stale};

use super::*;

const EDIT: OpenOptions = OpenOptions {
    write: true,
    ..FOLLOW
};
const REPLACE: OpenOptions = OpenOptions {
    create: true,
    truncate: true,
    ..EDIT
};

/// A view with paths relative to the workspace.
struct Call {
    view: View,
    ws: PathBuf,
}

impl Call {
    fn new(tree: &Tree) -> Self {
        Self::with(tree, "ws", Budget::of(usize::MAX).quota(1 << 20, 100))
    }

    fn with(tree: &Tree, grant: &str, quota: Quota) -> Self {
        let ws = tree.path("ws");
        let rules = Rules::new(&Patterns::default(), Some(&ws), vec![ws.join("own")]).unwrap();
        let access = Access {
            read: vec![tree.path("readable")],
            write: vec![tree.path(grant)],
            deny_read: vec![ws.join("unread")],
            deny_write: vec![ws.join("unwritten")],
        };
        Self {
            view: View::new(Arc::new(rules), access, quota),
            ws,
        }
    }

    fn open(&mut self, path: &str, options: OpenOptions) -> Result<File, Error> {
        let Opened::File(file) = self.view.open(&self.ws, path, options)? else {
            panic!("{path} is a directory")
        };
        Ok(file)
    }

    fn write(&mut self, path: &str, text: &str) -> Result<(), Error> {
        self.open(path, REPLACE)?.append(text.as_bytes())
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<(), Error> {
        self.view.rename(&self.ws, from, &self.ws, to)
    }

    fn remove(&mut self, path: &str) -> Result<(), Error> {
        self.view.remove_file(&self.ws, path)
    }

    fn create_dir(&mut self, path: &str) -> Result<(), Error> {
        self.view.create_dir(&self.ws, path)
    }

    fn remove_dir(&mut self, path: &str) -> Result<(), Error> {
        self.view.remove_dir(&self.ws, path)
    }

    fn commit(mut self) -> ReadSet {
        let (changes, mut read_set) = self.view.seal().unwrap();
        changes.check().unwrap();
        changes.apply("test").unwrap();
        read_set.update(&changes);
        read_set
    }
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, Error>, expected: Errno) {
    assert_eq!(errno(result.unwrap_err()), Some(expected.raw_os_error()));
}

type Operation = fn(&mut Call, &str) -> Result<(), Error>;

#[test]
fn every_operation_is_checked_on_the_resolved_path() {
    let operations: [Operation; 9] = [
        |call, path| call.write(path, "x"),
        |call, path| call.open(path, EDIT).map(drop),
        |call, path| {
            call.open(
                path,
                OpenOptions {
                    truncate: true,
                    ..FOLLOW
                },
            )
            .map(drop)
        },
        |call, path| call.create_dir(&format!("{path}/new")),
        |call, path| {
            call.view
                .touch(&call.ws, path, true, toolpen_files::Times::default())
        },
        |call, path| call.rename(path, "f"),
        |call, path| call.rename("f", path),
        Call::remove,
        Call::remove_dir,
    ];
    for (directory, reason) in [
        ("ws/.ssh", Reason::Hidden),
        ("ws/.idea", Reason::Unwritable),
        ("ws/own", Reason::Own),
        ("ws/unread", Reason::Denied),
        ("ws/unwritten", Reason::Denied),
        ("readable", Reason::NotGranted),
        ("out", Reason::NotGranted),
    ] {
        let tree = Tree::new(&[
            "ws/f",
            &format!("{directory}/f"),
            &format!("ws/link -> ../{directory}"),
        ]);
        tree.add(&format!("ws/dangling -> ../{directory}/missing"));
        assert!(matches!(
            Call::new(&tree).write("dangling", "x"),
            Err(Error::Refused)
        ));
        for path in [&format!("../{directory}/f"), "link/f", "link/missing"] {
            for (index, operation) in operations.iter().enumerate() {
                let mut call = Call::new(&tree);
                assert!(
                    matches!(operation(&mut call, path), Err(Error::Refused)),
                    "{directory} {path} {index}"
                );
                let refusal = &call.view.record().refused[0];
                assert_eq!((refusal.write, refusal.reason), (true, reason));
                assert!(call.view.seal().unwrap().0.is_empty());
            }
        }
    }
}

#[test]
fn what_a_listing_leaves_out_keeps_a_directory() {
    let tree = Tree::new(&["ws/d/.env", "ws/d/f"]);
    let mut call = Call::new(&tree);
    call.remove("d/f").unwrap();
    assert!(tree.list(&mut call.view, "ws/d").is_empty());
    assert_fails(call.remove_dir("d"), Errno::NOTEMPTY);
}

#[test]
fn only_the_parents_of_a_granted_file_can_be_made() {
    let tree = Tree::new(&[]);
    let mut call = Call::with(&tree, "ws/a/b/f", Budget::of(100).quota(100, 100));
    assert_fails(call.create_dir("."), Errno::EXIST);
    assert!(matches!(call.write("a", "x"), Err(Error::Refused)));
    call.create_dir("a").unwrap();
    call.create_dir("a/b").unwrap();
    assert!(matches!(call.create_dir("a/c"), Err(Error::Refused)));
    call.write("a/b/f", "x").unwrap();
    call.commit();
    assert_eq!(fs::read(tree.path("ws/a/b/f")).unwrap(), b"x");
}

#[test]
fn read_only_files_and_directories_cannot_be_written() {
    let tree = Tree::new(&["ws/f", "ws/d/f"]);
    chmod(&tree.path("ws/f"), 0o444);
    chmod(&tree.path("ws/d"), 0o555);
    let mut call = Call::new(&tree);
    ["f", "d/f", "d/new"]
        .into_iter()
        .for_each(|path| assert_fails(call.write(path, "x"), Errno::ACCESS));
    assert_fails(call.create_dir("d/new"), Errno::ACCESS);
    assert_fails(call.remove("d/f"), Errno::ACCESS);
    assert_fails(call.rename("f", "d/new"), Errno::ACCESS);
    call.rename("f", "g").unwrap();
    assert_fails(call.write("g", "x"), Errno::ACCESS);
    assert_fails(call.open("g", FOLLOW).unwrap().append(b"x"), Errno::BADF);
    chmod(&tree.path("ws/d"), 0o755);
}

#[test]
fn a_file_saved_by_rename_keeps_its_mode() {
    let tree = Tree::new(&["ws/f"]);
    chmod(&tree.path("ws/f"), 0o750);
    let mut call = Call::new(&tree);
    call.write("temp", "new").unwrap();
    call.rename("temp", "f").unwrap();
    let (changes, _) = call.view.seal().unwrap();
    let [change] = changes.changes() else {
        panic!("{changes:?}")
    };
    assert_eq!(
        change.after,
        Content::File {
            mode: 0o750,
            bytes: b"new".into()
        }
    );
}

#[test]
fn impossible_names_fail_at_once() {
    let tree = Tree::new(&[]);
    let mut call = Call::new(&tree);
    call.create_dir("d").unwrap();
    for parent in [".", "d"] {
        assert_fails(
            call.write(&format!("{parent}/{}", "n".repeat(256)), ""),
            Errno::NAMETOOLONG,
        );
        assert_fails(call.write(&format!("{parent}/a\0b"), ""), Errno::INVAL);
    }
}

#[test]
fn old_and_new_bytes_are_each_bounded() {
    let tree = Tree::new(&["ws/a", "ws/b", "ws/c"]);
    let call = || Call::with(&tree, "ws", Budget::of(usize::MAX).quota(10, 100));
    let mut removing = call();
    removing.write("a", "0123456789").unwrap();
    removing.remove("b").unwrap();
    assert_eq!(removing.view.quota_met(), None);
    assert_fails(removing.remove("c"), Errno::DQUOT);

    let mut writing = call();
    let file = writing.open("new", REPLACE).unwrap();
    assert_fails(file.write_at(b"x", 1 << 50), Errno::DQUOT);
    assert_fails(file.write_at(b"x", u64::MAX), Errno::FBIG);
    assert_fails(file.set_len(u64::MAX), Errno::DQUOT);
    file.set_len(10).unwrap();
    writing.remove("new").unwrap();
    assert_fails(writing.write("other", "x"), Errno::DQUOT);
    drop(file);
    writing.write("other", "0123456789").unwrap();
    assert_eq!(writing.view.quota_met(), Some(QuotaMet::Bytes));
}

#[test]
fn paths_are_bounded() {
    let tree = Tree::new(&["ws/a"]);
    let mut call = Call::with(&tree, "ws", Budget::of(100).quota(100, 2));
    call.remove("a").unwrap();
    call.create_dir("d").unwrap();
    assert_fails(call.write("f", ""), Errno::DQUOT);
    assert_eq!(call.view.quota_met(), Some(QuotaMet::Files));
}

#[test]
fn staged_bytes_are_taken_from_the_meter_and_given_back() {
    let (tree, budget) = (Tree::new(&["ws/a"]), Budget::of(10));
    for seal in [false, true] {
        let mut call = Call::with(&tree, "ws", budget.quota(100, 100));
        call.write("a", "123456").unwrap();
        assert_fails(call.write("b", "x"), Errno::DQUOT);
        assert_eq!(call.view.quota_met(), Some(QuotaMet::Meter));
        if seal {
            call.view.seal().unwrap();
        } else {
            drop(call);
        }
        assert_eq!(budget.0.load(Relaxed), 10);
    }
}

#[test]
fn a_change_that_the_call_never_read_makes_it_stale() {
    let others: [fn(&Path); 3] = [
        |path| fs::write(path, "same").unwrap(),
        |path| {
            fs::write(path.with_extension("new"), "same").unwrap();
            fs::rename(path.with_extension("new"), path).unwrap();
        },
        |path| chmod(path, 0o700),
    ];
    let ours: [Operation; 4] = [
        |call, path| call.write(path, "ours"),
        |call, path| {
            call.write("temp", "ours")
                .and_then(|()| call.rename("temp", path))
        },
        |call, path| call.rename(path, "moved"),
        Call::remove,
    ];
    for (other, our) in others.iter().flat_map(|other| ours.map(|our| (other, our))) {
        let tree = Tree::new(&["ws/f"]);
        let mut call = Call::new(&tree);
        call.open("f", FOLLOW).unwrap();
        other(&tree.path("ws/f"));
        call.open("f", FOLLOW).unwrap();
        our(&mut call, "f").unwrap();
        assert_eq!(
            call.view.seal().unwrap_err(),
            Stale {
                path: tree.path("ws/f")
            }
        );
    }
}

#[test]
fn a_file_that_appeared_or_vanished_makes_the_call_stale() {
    let tree = Tree::new(&["ws/went"]);
    let [mut came, mut went] = [Call::new(&tree), Call::new(&tree)];
    assert_fails(came.view.metadata(&came.ws, "came", true), Errno::NOENT);
    went.open("went", FOLLOW).unwrap();
    fs::rename(tree.path("ws/went"), tree.path("ws/came")).unwrap();
    for (mut call, path) in [(came, "came"), (went, "went")] {
        call.write(path, "ours").unwrap();
        assert_eq!(call.view.seal().unwrap_err().path, call.ws.join(path));
    }
}

#[test]
fn a_read_set_holds_until_something_that_was_seen_changes() {
    for (path, holds) in [
        ("ws/read", false),
        ("ws/absent", false),
        ("ws/d/written", false),
        ("ws/d/new", false),
        ("ws/other", true),
    ] {
        let tree = Tree::new(&["ws/read", "ws/d/f"]);
        let mut call = Call::new(&tree);
        call.open("read", FOLLOW).unwrap();
        call.open("absent", FOLLOW).unwrap_err();
        tree.list(&mut call.view, "ws/d");
        call.write("d/written", "x").unwrap();
        let read_set: ReadSet =
            serde_json::from_value(serde_json::to_value(call.commit()).unwrap()).unwrap();
        assert!(read_set.is_current());
        // A directory's length does not change, so the change must show in its timestamps.
        std::thread::sleep(std::time::Duration::from_millis(20));
        fs::write(tree.path(path), "something longer").unwrap();
        assert_eq!(read_set.is_current(), holds, "{path}");
    }
}

#[test]
fn a_read_set_of_too_many_paths_never_holds() {
    let tree = Tree::new(&[]);
    let mut call = Call::new(&tree);
    (0..=10_000).for_each(|name| assert_fails(call.open(&name.to_string(), FOLLOW), Errno::NOENT));
    assert!(!call.commit().is_current());
}
