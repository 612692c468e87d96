//! `toolpen doctor` and `toolpen completions`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::{ECHO, Pen, Run};

/// Runs it with no toolchain but those in the workspace's `bin`, checks its exit code, and gives its report.
#[track_caller]
fn doctor(pen: &Pen, code: i32) -> String {
    let run = Run::of(
        pen.command(&["doctor"])
            .env("PATH", pen.workspace.join("bin"))
            .env_remove("CC"),
        b"",
    );
    assert_eq!(run.code, Some(code), "{run:?}");
    run.stdout
}

#[track_caller]
fn assert_finds(report: &str, level: &str, topic: &str, words: &str) {
    let is_it =
        |line: &str| line.split_whitespace().take(2).eq([level, topic]) && line.contains(words);
    assert!(
        report.lines().any(is_it),
        "no `{level} {topic} … {words}` in:\n{report}"
    );
}

#[test]
fn missing_toolchains_are_no_fault() {
    let pen = Pen::with(ECHO);
    pen.config("[plugins.echo]\ndeny = ['net:*']\n[tools.grep]\ntimeout = '5s'\n");
    let report = doctor(&pen, 0);
    for topic in ["config", "store", "plugins", "secrets", "sandbox"] {
        assert_finds(&report, "ok", topic, "");
    }
    for language in ["rust", "python", "go", "c", "typescript"] {
        assert_finds(&report, "note", language, "install");
    }
}

#[test]
fn a_toolchain_must_be_new_enough() {
    let pen = Pen::new();
    for (version, level) in [("go1.9.7", "note"), ("go1.26.0", "ok")] {
        let go = pen.write("bin/go", format!("#!/bin/sh\necho {version}\n"));
        fs::set_permissions(go, fs::Permissions::from_mode(0o755)).unwrap();
        assert_finds(&doctor(&pen, 0), level, "go", "");
    }
}

#[test]
fn rules_that_match_nothing_are_faults() {
    let pen = Pen::with(ECHO);
    pen.config("[plugins.echoo]\n[plugins.grep]\n[tools.write_fil]\ndeny = ['write:.']\n");
    let report = doctor(&pen, 1);
    for fix in [
        "Did you mean `echo`?",
        "write [tools.grep]",
        "Did you mean `write_file`?",
    ] {
        assert_finds(&report, "FAULT", "config", fix);
    }
}

#[test]
fn an_invalid_config_is_a_fault() {
    let pen = Pen::new();
    pen.config("\naproval = 'ask'\n");
    assert_finds(&doctor(&pen, 1), "FAULT", "config", "line 2");
}

#[test]
fn a_broken_plugin_is_a_fault() {
    let pen = Pen::new();
    fs::write(pen.home.join("plugins/junk.wasm"), "junk").unwrap();
    assert_finds(&doctor(&pen, 1), "FAULT", "plugins", "junk.wasm is broken");
}

#[test]
fn a_damaged_store_is_a_fault() {
    let pen = Pen::new();
    doctor(&pen, 0);
    fs::write(pen.home.join("data/store.db"), "junk".repeat(1000)).unwrap();
    assert_finds(&doctor(&pen, 1), "FAULT", "store", "store.db");
}

#[test]
fn a_secret_without_a_value_is_a_fault() {
    let pen = Pen::new();
    let stored = "[secrets.KEY]\norigin = 'https://example.org'\n";
    pen.config(&format!("{stored}env = 'TOOLPEN_TEST_UNSET'\n"));
    assert_finds(
        &doctor(&pen, 1),
        "FAULT",
        "secrets",
        "the variable TOOLPEN_TEST_UNSET",
    );
    pen.config(stored);
    assert_finds(
        &doctor(&pen, 1),
        "FAULT",
        "secrets",
        "toolpen secret set KEY",
    );
    Run::of(&mut pen.command(&["secret", "set", "KEY"]), b"long enough").ok();
    assert_finds(&doctor(&pen, 0), "ok", "secrets", "1 set");
}

#[test]
fn a_sandbox_that_is_missing_or_does_not_start_is_noted() {
    let pen = Pen::new();
    for (program, words) in [
        ("/no/bwrap", "is missing"),
        ("/bin/false", "cannot make a sandbox"),
    ] {
        pen.config(&format!("[exec]\nbubblewrap = '{program}'\n"));
        assert_finds(&doctor(&pen, 0), "note", "sandbox", words);
    }
}

#[test]
fn bash_completes_a_command() {
    let script = Pen::new().run(&["completions", "bash"]).ok();
    let typing = "COMP_WORDS=(toolpen doc); COMP_CWORD=1; _toolpen toolpen doc toolpen; echo ${COMPREPLY[@]}";
    assert_eq!(
        Run::of(
            &mut Command::new("bash"),
            format!("{script}\n{typing}").as_bytes()
        )
        .ok(),
        "doctor\n"
    );
}
