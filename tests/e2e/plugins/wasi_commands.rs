//! WASI commands, as components and as preview 1 modules.

use std::fs;

use serde_json::json;

use crate::support::{Pen, Run};

/// A home for each kind of command, in which it is called `program`.
fn pens() -> [Pen; 2] {
    [
        "tests/fixtures/command.wasm",
        "tests/fixtures/preview1.wasm",
    ]
    .map(|fixture| {
        let pen = Pen::new();
        pen.install(fixture, "program.wasm");
        pen
    })
}

fn run(pen: &Pen, args: &[&str], flags: &[&str]) -> Run {
    pen.call(
        "program",
        json!({ "args": args, "stdin": "typed é" }),
        flags,
    )
}

#[track_caller]
fn is_refused(run: Run, attempt: &str) {
    assert!(
        run.code != Some(0) && run.stderr.contains(&format!("refused {attempt}")),
        "{run:?}"
    );
}

#[test]
fn output_and_exit_status_come_back() {
    for pen in pens() {
        let output = run(
            &pen,
            &["say", "a \"é\"", "warn", "careful", "exit", "0"],
            &[],
        )
        .ok();
        assert!(
            output.starts_with("a \"é\"") && output.contains("[stderr]\ncareful"),
            "{output}"
        );
        let failed = run(&pen, &["say", "so far", "warn", "why", "exit", "1"], &[]);
        failed.fails(
            1,
            "It exited with status 1.\n[stdout]\nso far\n[stderr]\nwhy",
        );
        run(&pen, &["exit", "3"], &[]).fails(1, "It exited with status");
    }
}

#[test]
fn nothing_is_reached_unless_allowed() {
    for pen in pens() {
        pen.write("a.txt", "alpha");
        pen.write(".env", "KEY=1");
        fs::write(pen.root.join("outside.txt"), "far").unwrap();
        is_refused(run(&pen, &["cat", "a.txt"], &["--yes"]), "read:a.txt");
        assert_eq!(
            run(&pen, &["env", "TOOLPEN_HOME"], &[]).ok().trim_end(),
            "unset"
        );
        assert!(
            run(
                &pen,
                &["env", "TOOLPEN_HOME"],
                &["--allow", "env:TOOLPEN_HOME"]
            )
            .ok()
            .contains("/home")
        );

        let reading = ["--allow", "read:.", "--yes"];
        assert_eq!(run(&pen, &["list", "."], &reading).ok().trim_end(), "a.txt");
        is_refused(run(&pen, &["cat", ".env"], &reading), "read:.env");
        is_refused(run(&pen, &["cat", "../outside.txt"], &reading), "read:");
        is_refused(run(&pen, &["save", "a.txt"], &reading), "write:a.txt");
    }
}

#[test]
fn paths_work_by_relative_and_absolute_names() {
    for pen in pens() {
        let (inside, outside) = (
            pen.write("docs/a.txt", "alpha "),
            pen.root.join("outside.txt"),
        );
        fs::write(&outside, "far").unwrap();
        let (inside, outside) = (inside.to_str().unwrap(), outside.to_str().unwrap());
        let flags = ["--allow", "read:.", "--allow", &format!("read:{outside}")];
        let output = run(
            &pen,
            &["cat", "docs/a.txt", "cat", inside, "cat", outside],
            &flags,
        )
        .ok();
        assert_eq!(output.trim_end(), "alpha alpha far");

        // As in a workspace `/app` that holds a folder `app`.
        pen.write(&inside[1..], "nested");
        assert_eq!(
            run(&pen, &["cat", &inside[1..]], &flags).ok().trim_end(),
            "nested"
        );
    }
}

#[test]
fn writes_are_staged_and_a_failure_drops_them() {
    for pen in pens() {
        let saved = pen.workspace.join("b.txt");
        run(
            &pen,
            &["save", "b.txt", "exit", "1"],
            &["--allow", "write:.", "--yes"],
        )
        .fails(1, "status 1");
        run(
            &pen,
            &["save", "b.txt", "cat", "b.txt"],
            &["--allow", "write:."],
        )
        .fails(3, "+typed é");
        assert!(!saved.exists());
        pen.run(&["approve", &pen.question()]).ok();
        assert_eq!(fs::read_to_string(saved).unwrap(), "typed é");
    }
}

#[test]
fn modules_that_cannot_run_are_explained() {
    let pen = Pen::new();
    for (sections, words) in [
        (&b""[..], "no `_start`"),
        (b"\x02\x09\x01\x03env\x01f\0\0", "it imports `env`"),
        (b"\x07\x0a\x01\x06_start\0\0\0\x0b\x0ago:buildid", "Go SDK"),
    ] {
        fs::write(
            pen.home.join("plugins/module.wasm"),
            [b"\0asm\x01\0\0\0", sections].concat(),
        )
        .unwrap();
        pen.run(&["list"]).fails(0, words);
    }
}

#[test]
fn staged_files_answer_as_real_ones_do() {
    for pen in pens() {
        let flags = ["--allow", "write:.", "--yes"];
        pen.write("folder/a.txt", "alpha");
        run(&pen, &["rename", "folder>moved"], &flags).fails(1, "rename: cross-device");
        run(&pen, &["misread", "b.txt"], &flags).fails(1, "misread: ");
        assert_eq!(
            run(&pen, &["backdate", "b.txt", "date", "b.txt"], &flags)
                .ok()
                .trim_end(),
            "Some(0ns)"
        );
    }
}

#[test]
fn rules_before_and_after_the_command_all_hold() {
    let pen = Pen::new();
    for name in ["a", "b", "c"] {
        pen.write(name, name);
        let path = format!("path={name}");
        pen.run(&[
            "--deny",
            "read:a",
            "--deny=read:b",
            "call",
            "read_file",
            &path,
            "--deny",
            "read:c",
        ])
        .fails(3, "denied");
    }
}
