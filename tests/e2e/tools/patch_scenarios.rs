//! `apply_patch` on outside test cases, such as those of the Codex repository.
//!
//! Each directory under `$PATCH_SCENARIOS` holds a `patch.txt` that turns `input/` into `expected/`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::json;

use crate::support::Pen;

/// The files under `root` by relative path. A missing directory is an empty one.
fn files(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let (mut files, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(
                fs::read_dir(path)
                    .unwrap()
                    .map(|entry| entry.unwrap().path()),
            );
        } else if path.is_file() {
            files.insert(
                path.strip_prefix(root).unwrap().to_owned(),
                fs::read(path).unwrap(),
            );
        }
    }
    files
}

#[test]
#[ignore = "needs PATCH_SCENARIOS"]
fn each_patch_leaves_the_expected_files() {
    let root = env::var_os("PATCH_SCENARIOS").expect("set PATCH_SCENARIOS to a directory of cases");
    let entries = fs::read_dir(root)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let cases: Vec<_> = entries
        .filter(|case| case.join("patch.txt").is_file())
        .collect();
    assert!(
        !cases.is_empty(),
        "PATCH_SCENARIOS holds no directory with a patch.txt"
    );
    for case in &cases {
        let (pen, before, expected) = (
            Pen::new(),
            files(&case.join("input")),
            files(&case.join("expected")),
        );
        for (path, content) in &before {
            pen.write(path.to_str().unwrap(), content);
        }
        let input = fs::read_to_string(case.join("patch.txt")).unwrap();
        let run = pen.call("apply_patch", json!({"input": input}), &["--yes"]);
        assert_eq!(files(&pen.workspace), expected, "{case:?}: {run:?}");
        // A case that changes nothing is a patch to reject.
        assert_eq!(
            run.code,
            Some(i32::from(before == expected)),
            "{case:?}: {run:?}"
        );
    }
    println!("{} cases passed", cases.len());
}
