//! Changing files through the probe, and comparing whole trees.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{PROBE, Pen, Run};

/// Every path under a directory, with its type and mode, and its contents or target.
pub type Tree = BTreeMap<PathBuf, (u32, String)>;

pub fn tree(root: &Path) -> Tree {
    let (mut tree, mut unlisted) = (Tree::new(), vec![root.to_owned()]);
    while let Some(directory) = unlisted.pop() {
        for entry in fs::read_dir(directory).unwrap() {
            let path = entry.unwrap().path();
            let metadata = path.symlink_metadata().unwrap();
            let content = if metadata.is_dir() {
                unlisted.push(path.clone());
                String::new()
            } else if metadata.is_symlink() {
                fs::read_link(&path).unwrap().display().to_string()
            } else if metadata.is_file() {
                fs::read(&path).unwrap().escape_ascii().to_string()
            } else {
                String::new()
            };
            tree.insert(
                path.strip_prefix(root).unwrap().into(),
                (metadata.permissions().mode(), content),
            );
        }
    }
    tree
}

pub fn write(path: &str, content: &str) -> Value {
    json!({"op": "write", "path": path, "content": content})
}

pub fn append(path: &str, content: &str) -> Value {
    json!({"op": "append", "path": path, "content": content})
}

/// Steps that make every kind of change to [`Pen::project`].
pub fn every_kind_of_change() -> Vec<Value> {
    vec![
        append("run.sh", "exit\n"),
        json!({"op": "mkdir", "path": "new"}),
        json!({"op": "rename", "from": "a.txt", "to": "new/a.txt"}),
        json!({"op": "remove", "path": "old/key.txt"}),
        json!({"op": "rmdir", "path": "old"}),
    ]
}

impl Pen {
    /// A few files of different modes, and the probe, which may stage writes to them.
    pub fn project() -> Self {
        let pen = Self::with(PROBE);
        pen.run(&["grant", "probe", "write:."]).ok();
        pen.write("a.txt", "one\n");
        pen.write("run.sh", "true\r\n");
        pen.write("old/key.txt", b"\xff\0");
        for (path, mode) in [("run.sh", 0o755), ("old/key.txt", 0o600), ("old", 0o750)] {
            fs::set_permissions(pen.workspace.join(path), fs::Permissions::from_mode(mode))
                .unwrap();
        }
        pen
    }

    pub fn snapshot(&self) -> Tree {
        tree(&self.workspace)
    }

    #[track_caller]
    pub fn text_of(&self, path: &str) -> String {
        fs::read_to_string(self.workspace.join(path)).unwrap()
    }

    pub fn steps(&self, steps: &[Value], flags: &[&str]) -> Run {
        self.call("probe_files", json!({"steps": steps}), flags)
    }

    /// Leaves the diff of `steps` waiting, and gives its question.
    #[track_caller]
    pub fn propose(&self, steps: &[Value]) -> String {
        self.steps(steps, &[]).fails(3, "Nothing has happened yet");
        self.pending().pop().unwrap()["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// Commits `steps`, and gives the change.
    #[track_caller]
    pub fn commit(&self, steps: &[Value]) -> String {
        self.steps(steps, &["--yes"]).ok();
        self.history().remove(0)
    }

    /// The ids of the changes that are kept, newest first.
    pub fn history(&self) -> Vec<String> {
        let changes: Vec<Value> =
            serde_json::from_str(&self.run(&["changes", "--json"]).ok()).unwrap();
        changes
            .iter()
            .map(|change| change["id"].as_str().unwrap().to_owned())
            .collect()
    }
}
