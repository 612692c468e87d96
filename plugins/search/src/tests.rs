use std::fs;

use tempfile::TempDir;
use toolpen_sdk::{Context, Result};

use crate::PLUGIN;

/// A workspace inside a temporary directory, so that a test can put files above it.
struct Tree(TempDir);

impl Tree {
    fn new(files: &[(&str, &str)]) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        for (path, content) in files {
            tree.write(path, content);
        }
        tree
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join("workspace").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn call(&self, tool: &str, arguments: &str) -> Result<String> {
        let context = Context::default().with_workspace(self.0.path().join("workspace"));
        let mut reply = PLUGIN.call(tool, arguments, &context)?;
        Ok(String::from_utf8(reply.parts.remove(0).data)?)
    }

    fn grep(&self, arguments: &str) -> String {
        self.call("grep", arguments).unwrap()
    }

    fn find(&self, arguments: &str) -> String {
        self.call("find_files", arguments).unwrap()
    }
}

#[test]
fn a_glob_matches_names_at_any_depth_or_whole_paths() {
    let tree = Tree::new(&[
        ("docs/a.md", ""),
        ("docs/x/b.md", ""),
        (".ci/c.md", ""),
        ("d.rs", ""),
    ]);
    assert_eq!(
        tree.find(r#"{"pattern":"*.md"}"#),
        ".ci/c.md\ndocs/a.md\ndocs/x/b.md\n"
    );
    assert_eq!(tree.find(r#"{"pattern":"./docs/*.md"}"#), "docs/a.md\n");
    assert_eq!(
        tree.find(r#"{"pattern":"x/*","path":"./docs/"}"#),
        "docs/x/b.md\n"
    );
    assert_eq!(tree.find(r#"{"pattern":"*.py"}"#), "[No files match.]\n");
}

#[test]
fn a_glob_matches_accents_in_either_encoding() {
    let tree = Tree::new(&[("cafe\u{301}.txt", "")]);
    assert_eq!(
        tree.find(r#"{"pattern":"caf\u00e9*"}"#),
        "cafe\u{301}.txt\n"
    );
}

#[test]
fn long_results_say_that_they_are_capped() {
    let tree = Tree::new(&[]);
    for n in 0..500 {
        tree.write(&format!("{n:099}"), "x\n");
    }
    let (paths, lines) = (
        tree.find(r#"{"pattern":"*"}"#),
        tree.grep(r#"{"pattern":"x"}"#),
    );
    assert!(paths.len() < 40_000 && paths.contains("[Capped at 380 of 500 files."));
    assert!(lines.len() < 40_000 && lines.contains("[Capped at 365 matches"));
    assert!(
        tree.find(r#"{"pattern":"*","max_results":2}"#)
            .contains("[Capped at 2 of 500")
    );
}

#[test]
fn max_results_is_mentioned_only_when_it_hides_something() {
    let tree = Tree::new(&[("a", "x\nx\n")]);
    assert_eq!(
        tree.grep(r#"{"pattern":"x","max_results":2}"#),
        "a:1:x\na:2:x\n"
    );
    assert!(
        tree.grep(r#"{"pattern":"x","max_results":1}"#)
            .starts_with("a:1:x\n[Capped at 1 ")
    );
}

#[test]
fn ignore_files_nest_and_stop_at_the_workspace() {
    let tree = Tree::new(&[
        ("../.gitignore", "*.txt\n"),
        (".gitignore", "\u{feff}*.log\r\n/sub/out/\r\n[z-a]\r\n"),
        (".ignore", "*.tmp"),
        ("sub/.gitignore", "!keep.log\n!a.tmp\n/local\n"),
    ]);
    for path in ["a.log", "a.tmp", "a.txt", "keep.log", "local", "out/a"] {
        tree.write(&format!("sub/{path}"), "x\n");
    }
    tree.write("zzz/local", "x\n");
    let in_sub = "sub/a.txt:1:x\nsub/keep.log:1:x\n";
    assert_eq!(
        tree.grep(r#"{"pattern":"^x"}"#),
        format!("{in_sub}zzz/local:1:x\n")
    );
    assert_eq!(tree.grep(r#"{"pattern":"^x","path":"sub"}"#), in_sub);
    assert_eq!(tree.find(r#"{"pattern":"*.log"}"#), "sub/keep.log\n");
}

#[test]
fn dotfiles_binaries_and_links_are_skipped() {
    let tree = Tree::new(&[
        (".dot", "x\n"),
        ("bin", "x\n\0"),
        ("text", "x"),
        ("../out/f", "x\n"),
    ]);
    let link = tree.0.path().join("workspace/link");
    std::os::unix::fs::symlink("../out", link).unwrap();
    assert_eq!(tree.grep(r#"{"pattern":"x"}"#), "text:1:x\n");
    assert_eq!(tree.grep(r#"{"pattern":"x","path":".dot"}"#), ".dot:1:x\n");
    assert_eq!(
        tree.call("grep", r#"{"pattern":"x","path":"bin"}"#)
            .unwrap_err()
            .code,
        "binary"
    );
}

#[test]
fn ignore_files_above_a_path_outside_the_workspace_are_not_read() {
    let tree = Tree::new(&[("a", ""), ("../out/.gitignore", "f"), ("../out/sub/f", "")]);
    std::os::unix::fs::symlink("../out", tree.0.path().join("workspace/link")).unwrap();
    assert_eq!(
        tree.find(r#"{"pattern":"f","path":"link/sub"}"#),
        "link/sub/f\n"
    );
    assert_eq!(
        tree.find(r#"{"pattern":"f","path":"../out/sub"}"#),
        "../out/sub/f\n"
    );
}

#[test]
fn glob_case_and_context_work_as_in_ripgrep() {
    let tree = Tree::new(&[("a.rs", "1\nX\n3\n4\n5\nx\n"), ("d/b.md", "x\n")]);
    assert_eq!(
        tree.grep(r#"{"pattern":"x","glob":"*.md"}"#),
        "d/b.md:1:x\n"
    );
    assert_eq!(tree.grep(r#"{"pattern":"x","glob":"!*.md"}"#), "a.rs:6:x\n");
    assert_eq!(
        tree.grep(r#"{"pattern":"x","ignore_case":true,"context":1}"#),
        "a.rs-1-1\na.rs:2:X\na.rs-3-3\n--\na.rs-5-5\na.rs:6:x\n--\nd/b.md:1:x\n"
    );
}

#[test]
fn utf16_is_searched_as_text() {
    let tree = Tree::new(&[]);
    tree.write("a", b"\xff\xfeh\0\xe9\0\n\0");
    assert_eq!(tree.grep(r#"{"pattern":"^h"}"#), "a:1:h\u{e9}\n");
}

#[test]
fn a_long_line_is_shown_around_its_match() {
    let padding = "\u{20ac}".repeat(50_000);
    let found =
        Tree::new(&[("a", &format!("{padding}needle{padding}"))]).grep(r#"{"pattern":"needle"}"#);
    assert!(found.len() < 2100 && !found.contains('\u{fffd}'));
    assert!(found.contains("needle") && found.contains("of a line of 300006]"));
}

#[test]
fn a_line_too_long_to_hold_spoils_only_its_file() {
    let tree = Tree::new(&[("a", &"y".repeat(49 << 20)), ("b", "x\n")]);
    let found = tree.grep(r#"{"pattern":"x"}"#);
    assert!(found.starts_with("b:1:x\n[Paths that could not be searched: 1. The first is a: "));
}

#[test]
fn bad_patterns_are_named() {
    let tree = Tree::new(&[("a", "")]);
    let code = |tool, arguments| tree.call(tool, arguments).unwrap_err().code;
    assert_eq!(code("grep", r#"{"pattern":"f("}"#), "invalid_pattern");
    assert_eq!(
        code("grep", r#"{"pattern":"f","glob":"{a"}"#),
        "invalid_glob"
    );
    assert_eq!(code("find_files", r#"{"pattern":"[a"}"#), "invalid_glob");
}

#[test]
fn a_line_ends_before_its_crlf() {
    let tree = Tree::new(&[("a", "needle\r\nneedles\r\n\r\nneedle\n")]);
    assert_eq!(
        tree.grep(r#"{"pattern":"needle$"}"#),
        "a:1:needle\r\na:4:needle\n"
    );
    assert_eq!(tree.grep(r#"{"pattern":"^$"}"#), "a:3:\r\n");
    assert_eq!(tree.grep(r#"{"pattern":"e\\r$"}"#), "a:1:needle\r\n");
}
