//! The built-in tools that read, in the sandbox and with no config.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::{Pen, Run, repository};

#[test]
#[ignore = "needs ripgrep"]
fn grep_gives_ripgreps_matches_on_this_repository() {
    let (pen, root) = (Pen::new(), repository());
    for (arguments, flags) in [
        (json!({"pattern": r"unsafe \{"}), &[r"unsafe \{"][..]),
        (
            json!({"pattern": r"^pub (struct|enum) \w+", "path": "host"}),
            &[r"^pub (struct|enum) \w+", "host"],
        ),
        (
            json!({"pattern": "WASMTIME", "ignore_case": true, "glob": "*.toml"}),
            &["WASMTIME", "-i", "-g", "*.toml"],
        ),
        (
            json!({"pattern": "SAFETY:", "context": 2}),
            &["SAFETY:", "-C2"],
        ),
    ] {
        let mut ripgrep = std::process::Command::new("rg");
        ripgrep
            .args([
                "--no-config",
                "--no-require-git",
                "--sort=path",
                "--no-heading",
                "-n",
            ])
            .args(flags);
        let expected =
            String::from_utf8(ripgrep.current_dir(&root).output().unwrap().stdout).unwrap();
        assert!(!expected.is_empty(), "{flags:?}");
        assert_eq!(
            pen.call("grep", arguments, &["--workspace", root.to_str().unwrap()])
                .ok(),
            expected
        );
    }
}

#[test]
fn grep_skips_ignored_binary_hidden_and_linked_files() {
    let pen = Pen::new();
    pen.write(".gitignore", "built/\r\n");
    for path in ["src/a.rs", "built/b.rs", ".env", "id_rsa"] {
        pen.write(path, "one\nneedle");
    }
    pen.write("blob", "\0needle");
    fs::write(pen.root.join("outside.txt"), "needle").unwrap();
    symlink("../outside.txt", pen.workspace.join("link")).unwrap();
    assert_eq!(
        pen.run(&["call", "grep", "pattern=needle"]).ok(),
        "src/a.rs:2:needle\n"
    );
    pen.run(&["call", "grep", "pattern=("])
        .fails(1, "`pattern` is not valid");
}

#[test]
fn read_file_gives_the_lines_as_they_are() {
    let pen = Pen::new();
    pen.write("a.txt", "é\r\nb\nc\r\n");
    assert_eq!(
        pen.run(&["call", "read_file", "path=a.txt"]).ok(),
        "é\r\nb\nc\r\n"
    );
    assert_eq!(
        pen.run(&["call", "read_file", "path=a.txt", "offset=2", "limit=1"])
            .ok(),
        "b\n"
    );
    pen.run(&["call", "read_file", "path=a.txt", "offset=9"])
        .fails(1, "The file has 3 lines");
    pen.run(&["call", "read_file", "path=a.text"])
        .fails(1, "Did you mean a.txt?");
}

#[test]
fn a_name_with_decomposed_accents_is_found_or_suggested() {
    let pen = Pen::new();
    pen.write("cafe\u{301}.txt", "found");
    let Run { stdout, stderr, .. } = pen.call("read_file", json!({"path": "caf\u{e9}.txt"}), &[]);
    assert!(
        stdout == "found\n" || stderr.contains("cafe\u{301}.txt"),
        "{stdout}{stderr}"
    );
}

#[test]
fn listings_leave_out_hidden_files_without_an_error() {
    let pen = Pen::new();
    for path in [".env", "docs/a.md", ".ssh/b.md", "c.txt"] {
        pen.write(path, "");
    }
    assert_eq!(pen.run(&["call", "list_dir"]).ok(), "c.txt\ndocs/\n");
    assert_eq!(
        pen.run(&["call", "find_files", "pattern=*.md"]).ok(),
        "docs/a.md\n"
    );
}

#[test]
fn a_list_of_20_000_files_is_capped_and_says_so() {
    let pen = Pen::new();
    for number in 0..20_000 {
        fs::File::create(pen.workspace.join(format!("{number}.txt"))).unwrap();
    }
    for (tool, arguments) in [
        ("list_dir", json!({})),
        ("find_files", json!({"pattern": "*.txt"})),
    ] {
        let list = pen.call(tool, arguments, &["--timeout", "1h"]).ok();
        assert!(
            list.len() < 41_000 && list.contains("Capped at") && list.contains("of 20000"),
            "{list}"
        );
    }
}
