//! Real directories to commit to. The unit tests of `apply` share this file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::{Change, ChangeSet, Content};

pub type Snapshot = BTreeMap<PathBuf, Content>;

pub const DIRECTORY: Content = Content::Directory { mode: 0o755 };

pub fn file(bytes: impl AsRef<[u8]>) -> Content {
    Content::File {
        mode: 0o644,
        bytes: bytes.as_ref().to_vec(),
    }
}

pub fn link(target: &str) -> Content {
    Content::Link {
        target: target.into(),
    }
}

/// A path under the root, its `before` and its `after`.
pub type Row<'a> = (&'a str, Content, Content);

pub fn set_under(root: &Path, rows: &[Row]) -> ChangeSet {
    let change = |(path, before, after): Row| Change {
        path: root.join(path),
        before,
        after,
    };
    ChangeSet::new(rows.iter().cloned().map(change).collect())
}

/// Every kind of change, and every change of kind.
pub fn every_kind() -> Vec<Row<'static>> {
    use Content::Absent;
    vec![
        ("created", Absent, file("new")),
        ("deleted", file("old"), Absent),
        ("dir-to-file", DIRECTORY, file("flat")),
        ("dir-to-file/sub", DIRECTORY, Absent),
        ("dir-to-file/sub/a", file("a"), Absent),
        ("edited", file("one\r\n"), file("two\r\n")),
        ("file-to-dir", file("flat"), DIRECTORY),
        (
            "file-to-dir/sub",
            Absent,
            Content::Directory { mode: 0o700 },
        ),
        ("file-to-dir/sub/b", Absent, file("b")),
        ("gone", Content::Directory { mode: 0o750 }, Absent),
        ("gone/link", link("../kept"), Absent),
        ("kept", DIRECTORY, DIRECTORY),
        (
            "kept/script",
            file("x"),
            Content::File {
                mode: 0o755,
                bytes: b"x".to_vec(),
            },
        ),
        ("link-to-dir", link("kept"), DIRECTORY),
        ("link-to-dir/script", Absent, file("not through the link")),
        ("private", DIRECTORY, Content::Directory { mode: 0o700 }),
        ("private/é", Absent, file([0, 255])),
    ]
}

/// A temporary directory that holds the `before` of a change set.
pub struct Tree {
    _guard: tempfile::TempDir,
    pub root: PathBuf,
    pub set: ChangeSet,
    pub before: Snapshot,
    pub after: Snapshot,
}

impl Tree {
    pub fn new(rows: &[Row]) -> Self {
        let guard = tempfile::tempdir().unwrap();
        let root = guard.path().canonicalize().unwrap();
        let (mut before, mut after) = (Snapshot::new(), Snapshot::new());
        for (path, old, new) in rows {
            before.insert(root.join(path), old.clone());
            after.insert(root.join(path), new.clone());
        }
        before.retain(|_, content| *content != Content::Absent);
        after.retain(|_, content| *content != Content::Absent);
        before.iter().for_each(|(path, content)| put(path, content));
        Self {
            _guard: guard,
            set: set_under(&root, rows),
            root,
            before,
            after,
        }
    }

    pub fn put(&self, path: &str, content: &Content) {
        put(&self.root.join(path), content);
    }

    /// All that is on the disk, temporary files included.
    pub fn now(&self) -> Snapshot {
        let (mut snapshot, mut pending) = (Snapshot::new(), BTreeSet::from([self.root.clone()]));
        while let Some(directory) = pending.pop_first() {
            for path in fs::read_dir(directory)
                .unwrap()
                .map(|entry| entry.unwrap().path())
            {
                let metadata = path.symlink_metadata().unwrap();
                let mode = metadata.permissions().mode() & 0o7777;
                let content = if metadata.is_dir() {
                    pending.insert(path.clone());
                    Content::Directory { mode }
                } else if metadata.is_symlink() {
                    Content::Link {
                        target: path.read_link().unwrap(),
                    }
                } else {
                    Content::File {
                        mode,
                        bytes: fs::read(&path).unwrap(),
                    }
                };
                snapshot.insert(path, content);
            }
        }
        snapshot
    }
}

fn put(path: &Path, content: &Content) {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).unwrap(),
        Ok(_) => fs::remove_file(path).unwrap(),
        Err(_) => {}
    }
    let set_mode = |mode| fs::set_permissions(path, fs::Permissions::from_mode(mode));
    match content {
        Content::Absent => Ok(()),
        Content::Link { target } => symlink(target, path),
        Content::Directory { mode } => fs::create_dir(path).and_then(|()| set_mode(*mode)),
        Content::File { mode, bytes } => fs::write(path, bytes).and_then(|()| set_mode(*mode)),
    }
    .unwrap();
}
