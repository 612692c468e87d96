//! `config.toml`, and finding the workspace.

use std::path::Path;

use crate::support::approvals::{count, counting_pen};
use crate::support::{ECHO, PROBE, Pen, Run, repository};

#[test]
fn a_mistake_points_at_its_line_however_the_file_was_saved() {
    let pen = Pen::new();
    let mistakes = [
        ("[limits]\ntimout = '1s'", "timout"),
        ("[limits]\ntimeout = 'soon'", "soon"),
        ("[limits]\nmemory = 'lots'", "lots"),
        ("[plugins.a]\nallow = ['raed:.']", "raed"),
        ("[tools.a]\nworkspaces = ['code']", "starts with `/`"),
        ("\napproval = 'maybe'", "maybe"),
        ("\n[limits", "[limits"),
    ];
    for (mistake, words) in mistakes {
        let toml = format!("# café\n{mistake}");
        for saved in [
            toml.clone(),
            format!("\u{feff}{}\r\n", toml.replace('\n', "\r\n")),
        ] {
            pen.config(&saved);
            let error = pen.run(&["list"]).fails(2, words);
            assert!(
                error.contains("config.toml") && error.contains("line 3,"),
                "{error}"
            );
            assert!(!error.contains("\\r") && !error.contains("\\u{"), "{error}");
        }
    }
}

#[test]
fn a_byte_order_mark_and_crlf_are_fine() {
    let pen = counting_pen();
    pen.config("\u{feff}[plugins.wordcount]\r\nallow = ['read:.']");
    count(&pen, "a.txt", &[]).ok();
}

#[test]
fn a_named_config_replaces_the_users_and_must_exist() {
    let pen = counting_pen();
    pen.config("[plugins.wordcount]\nallow = ['read:.']");
    pen.write("ci.toml", "approval = 'never'");
    count(&pen, "a.txt", &["--config", "ci.toml"]).fails(3, "`never`");
    count(&pen, "a.txt", &["--config", "ci.toml", "--approval", "ask"]).fails(3, "toolpen approve");
    count(&pen, "a.txt", &["--config", "missing.toml"]).fails(2, "missing.toml");
}

#[test]
fn nothing_in_the_workspace_is_loaded_unless_it_is_named() {
    let pen = counting_pen();
    pen.write("config.toml", "[plugins.wordcount]\nallow = ['read:.']");
    pen.write(
        "plugins/echo.wasm",
        std::fs::read(repository().join(ECHO)).unwrap(),
    );
    count(&pen, "a.txt", &[]).fails(3, "needs");
    pen.run(&["call", "echo", "text=hi"]).fails(2, "no tool");
    pen.run(&["call", "echo", "text=hi", "--plugins", "plugins"])
        .ok();
}

#[test]
fn grants_hold_only_in_the_workspaces_that_they_name() {
    let pen = counting_pen();
    pen.config(&format!(
        "[plugins.wordcount]\nallow = ['read:.']\nworkspaces = [{:?}]",
        pen.workspace.join("*")
    ));
    count(&pen, "c.txt", &["--workspace", "docs"]).ok();
    count(&pen, "a.txt", &[]).fails(3, "needs");
}

#[test]
fn a_tools_settings_outrank_its_plugins() {
    let pen = Pen::with(PROBE);
    pen.config(
        "[plugins.probe]\nsettings = { a = 1, b = 1 }\n[tools.probe_context]\nsettings = { b = 2 }",
    );
    let context: serde_json::Value =
        serde_json::from_str(&pen.run(&["call", "probe_context"]).ok()).unwrap();
    assert_eq!(context["settings"], serde_json::json!({"a": 1, "b": 2}));
}

#[test]
fn the_root_and_the_home_directory_are_no_workspace() {
    let pen = Pen::new();
    let file = pen.write("a.txt", "mine");
    for directory in [Path::new("/"), &pen.workspace] {
        let run = |arguments: &[&str]| {
            Run::of(
                pen.command(arguments)
                    .current_dir(directory)
                    .env("HOME", &pen.workspace),
                b"",
            )
        };
        run(&["call", "read_file", "path=a.txt"]).fails(2, "--workspace");
        run(&["call", "read_file", &format!("path={}", file.display())]).fails(3, "needs");
        let named = run(&[
            "call",
            "read_file",
            "path=a.txt",
            "--workspace",
            pen.workspace.to_str().unwrap(),
        ]);
        assert_eq!(named.ok(), "mine\n");
    }
}
