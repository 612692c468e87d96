//! `toolpen new`, `build`, `test` and `dev`, with a mock toolchain that hands over a committed plugin.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use serde_json::json;

use crate::support::web::{Response, Web};
use crate::support::{PROBE, Pen, Run, TIMEOUT, repository};

const NETPROBE: &str = "tests/fixtures/netprobe.wasm";

/// A project called `demo`.
struct Project {
    pen: Pen,
    root: PathBuf,
}

/// A running `toolpen dev`, and the lines that it prints.
struct Dev(Child, Receiver<String>);

impl Project {
    fn of(plugin: &str) -> Self {
        let pen = Pen::new();
        let root = pen.root.join("demo");
        pen.run(&["new", root.to_str().unwrap(), "--lang", "rust"])
            .ok();
        let cargo = r#"cp source .out.wasm && echo "{\"filenames\":[\"$PWD/.out.wasm\"]}""#;
        for (program, script) in [("rustc", "echo /"), ("cargo", cargo)] {
            fs::write(pen.root.join(program), format!("#!/bin/sh\n{script}\n")).unwrap();
            fs::set_permissions(pen.root.join(program), PermissionsExt::from_mode(0o755)).unwrap();
        }
        let project = Self { pen, root };
        project.save(&version(plugin, 0));
        project
    }

    fn save(&self, source: &[u8]) {
        fs::write(self.root.join(".saving"), source).unwrap();
        fs::rename(self.root.join(".saving"), self.root.join("source")).unwrap();
    }

    fn command(&self, name: &str) -> Command {
        let mut command = self.pen.command(&[name]);
        let path = format!(
            "{}:{}",
            self.pen.root.display(),
            std::env::var("PATH").unwrap()
        );
        command.current_dir(&self.root).env("PATH", path);
        command
    }

    fn test(&self, cases: &str) -> Run {
        fs::write(self.root.join("cases.toml"), cases).unwrap();
        Run::of(&mut self.command("test"), b"")
    }

    /// Runs one case, which must fail with these words.
    #[track_caller]
    fn fails(&self, case: &str, words: &str) {
        let run = self.test(&format!("[[case]]\nname = 'it'\n{case}"));
        assert!(
            run.code == Some(1) && run.stdout.contains("FAILED  it") && run.stdout.contains(words),
            "{run:?}"
        );
    }

    fn dev(&self) -> Dev {
        let mut child = self
            .command("dev")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            output
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Dev(child, lines)
    }
}

impl Dev {
    /// Waits for a build to end, and says whether it was installed.
    fn installs(&self) -> bool {
        let lines = std::iter::repeat_with(|| self.1.recv_timeout(TIMEOUT).unwrap());
        lines
            .take_while(|line| !line.starts_with("Waiting"))
            .filter(|line| line.starts_with("Installed"))
            .count()
            == 1
    }
}

impl Drop for Dev {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A committed plugin, with a custom section that makes its digest its own.
fn version(plugin: &str, number: u8) -> Vec<u8> {
    [
        fs::read(repository().join(plugin)).unwrap(),
        vec![0, 3, 1, b'v', number],
    ]
    .concat()
}

#[test]
fn new_refuses_an_odd_name_and_a_folder_that_exists() {
    let pen = Pen::new();
    pen.run(&["new", "My Tool", "--lang", "rust"])
        .fails(2, "small letter");
    pen.write("taken/a.txt", "");
    pen.run(&["new", "taken", "--lang", "rust"])
        .fails(2, "cannot create");
    pen.run(&["build", "taken"]).fails(2, "toolpen new");
}

#[test]
fn build_warns_of_weak_tools_and_names_a_missing_toolchain() {
    let project = Project::of(PROBE);
    Run::of(&mut project.command("build"), b"")
        .fails(0, "Weak description: `read` says nothing of `path`");
    Run::of(project.command("build").env("PATH", &project.root), b"").fails(2, "rustup.rs");
}

#[test]
fn cases_get_files_and_settings_and_leave_nothing_behind() {
    let project = Project::of(PROBE);
    let cases = r#"
        [[case]]
        name = "reads"
        tool = "read"
        arguments = { path = "a/é.txt" }
        files = { "a/é.txt" = "ü" }
        expect = { text = "ü" }

        [[case]]
        name = "starts afresh"
        tool = "read"
        arguments = { path = "a/é.txt" }
        expect = { error = "No such file" }

        [[case]]
        name = "writes"
        tool = "write_one"
        arguments = { path = "b.txt", content = "new" }
        expect = { files = { "b.txt" = "new" } }

        [[case]]
        name = "has settings"
        tool = "context"
        settings = { org = "acme" }
        expect = { contains = "acme" }

        [[case]]
        name = "is approved"
        tool = "guarded"
        arguments = { action = "delete" }
        expect = {}
    "#;
    assert!(project.test(cases).ok().ends_with("5 passed, 0 failed\n"));
    project
        .test(&format!("\u{feff}{}", cases.replace('\n', "\r\n")))
        .ok();
    assert!(project.pen.log().is_empty() && !project.root.join("b.txt").exists());
}

#[test]
fn a_stale_build_is_tested_only_on_request() {
    let project = Project::of(PROBE);
    let cases = "[[case]]\nname = 'it'\ntool = 'counter'\nexpect = {}";
    project.test(cases).ok();
    fs::remove_file(project.root.join("source")).unwrap();
    project.test(cases).fails(2, "`cargo` failed");
    Run::of(project.command("test").arg("--no-build"), b"").ok();
}

#[test]
fn each_unmet_expectation_fails_its_case() {
    let project = Project::of(PROBE);
    let read = "tool = 'read'\narguments = { path = 'a' }\nfiles = { a = '[1.0]' }\nexpect = ";
    project
        .test(&format!("[[case]]\nname = 'it'\n{read}{{ json = [1] }}"))
        .ok();
    project.fails(&format!("{read}{{ json = [2] }}"), "expected the JSON [2]");
    project.fails(&format!("{read}{{ text = '[1' }}"), "and got \"[1.0]\"");
    project.fails(
        &format!("{read}{{ contains = 'two' }}"),
        "expected to find \"two\"",
    );
    project.fails(&format!("{read}{{ error = '' }}"), "expected an error");
    project.fails(
        &format!("{read}{{ files = {{ a = 'b' }} }}"),
        "it holds \"[1.0]\"",
    );
    project.fails(
        "tool = 'fail'\narguments = { message = 'no' }\nexpect = {}",
        "the call failed: no",
    );
    project.fails(
        "tool = 'fail'\narguments = { message = 'no' }\nexpect = { error = 'yes' }",
        "expected to find",
    );
    project.fails("tool = 'raed'\nexpect = {}", "no tool `raed`");
    project
        .test(&format!("[[case]]\nname = 'it'\n{read}{{ txet = '' }}"))
        .fails(2, "txet");
    project.test("").fails(2, "no cases");
}

#[test]
fn a_case_stays_inside_its_workspace() {
    let project = Project::of(PROBE);
    let outside = project.pen.write("outside.txt", "old");
    let write = format!(
        "tool = 'write_one'\narguments = {{ path = {outside:?}, content = 'new' }}\nexpect = {{}}"
    );
    project.fails(&write, "outside a test's workspace");
    let files = format!(
        "[[case]]\nname = 'it'\ntool = 'random'\nfiles = {{ {outside:?} = 'new' }}\nexpect = {{}}"
    );
    project.test(&files).fails(2, "inside the workspace");
    assert_eq!(fs::read_to_string(outside).unwrap(), "old");
}

#[test]
fn requests_get_canned_replies_and_reach_no_server() {
    let (project, web) = (Project::of(NETPROBE), Web::start(|_| Response::ok("real")));
    let (old, new, other) = (web.url("/old"), web.url("/new?a=1"), web.url("/other"));
    let http = format!(
        "http = [{{ url = '{old}', status = 302, headers = {{ location = '{new}' }} }},
                 {{ url = '{new}', body = 'canned' }}, {{ method = 'POST', url = '{new}', body = 'posted' }}]"
    );
    let fetch = |request: &str| {
        format!("tool = 'fetch'\n{http}\narguments = {{ requests = [{{ {request} }}] }}")
    };
    for (call, body) in [
        (fetch(&format!("url = '{old}'")), "canned"),
        (
            fetch(&format!("url = '{new}', method = 'POST', body_mib = 1")),
            "posted",
        ),
        (
            format!("tool = 'fetch_token'\n{http}\narguments = {{ url = '{new}' }}"),
            "canned",
        ),
    ] {
        project
            .test(&format!(
                "[[case]]\nname = 'it'\n{call}\nexpect = {{ contains = '{body}' }}"
            ))
            .ok();
    }
    project.fails(
        &(fetch(&format!("url = '{other}', ignore = true")) + "\nexpect = {}"),
        &format!("is for GET {other}"),
    );
    project.fails(
        &format!("tool = 'fetch_unrequested'\n{http}\narguments.url = '{new}'\nexpect = {{}}"),
        "refused",
    );
    assert_eq!(web.connections(), 0);

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let arguments = format!(
        "{{ address = 'tcp://{}', send = 'a' }}",
        listener.local_addr().unwrap()
    );
    project.fails(
        &format!("tool = 'tcp'\narguments = {arguments}\nexpect = {{}}"),
        "a test has no network",
    );
}

#[test]
fn dev_outlives_a_failed_build_and_carries_grants() {
    let project = Project::of(PROBE);
    let (pen, dev) = (&project.pen, project.dev());
    assert!(dev.installs());
    pen.write("a.txt", "a");
    pen.config("[tools.demo_env]\nallow = ['env:PROBE_VALUE']");
    pen.run(&["grant", "demo", "read:."]).ok();
    pen.call("demo_env", json!({}), &[]).ok();

    project.save(b"not a plugin");
    assert!(!dev.installs());
    project.save(&version(PROBE, 1));
    assert!(dev.installs());
    assert_eq!(
        pen.call("demo_read", json!({ "path": "a.txt" }), &[]).ok(),
        "a\n"
    );
    pen.call("demo_env", json!({}), &[]).ok();
    assert_eq!(
        pen.log()
            .iter()
            .filter(|entry| entry["event"] == "carry")
            .count(),
        1
    );
}

#[test]
fn dev_does_not_take_the_grants_of_a_plugin_that_had_the_name() {
    let project = Project::of(PROBE);
    let pen = &project.pen;
    pen.install(PROBE, "demo.wasm");
    pen.run(&["grant", "demo", "read:."]).ok();
    let dev = project.dev();
    assert!(dev.installs());
    project.save(&version(PROBE, 1));
    assert!(dev.installs());
    pen.call("demo_read", json!({ "path": "a.txt" }), &["--yes"])
        .fails(3, "has changed since it was granted");
}
