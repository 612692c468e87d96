//! Native commands, through `exec_command`.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Pen, Run, binary, eventually, text};

fn sh(script: &str) -> Value {
    json!({"command": ["sh", "-c", script]})
}

fn writing(script: &str) -> Value {
    json!({"command": ["sh", "-c", script], "write": true})
}

#[track_caller]
fn exec(pen: &Pen, arguments: Value) -> String {
    pen.call("exec_command", arguments, &["--yes"]).ok()
}

fn names(pen: &Pen) -> Vec<String> {
    let entries = fs::read_dir(&pen.workspace).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

/// A repository with a test suite, a secret, and a token in its remote.
fn project() -> Pen {
    let pen = Pen::new();
    pen.write("double.py", "def double(x): return 2 * x\n");
    pen.write(
        "test_double.py",
        "import unittest, double\nclass T(unittest.TestCase):\n  def test(self): assert double.double(2) == 4\n",
    );
    pen.write(".gitignore", ".env\n");
    pen.write(".env", "KEY=hunter2\n");
    let setup = "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm first \
                 && git remote add origin https://me:hunter2@example.org/a.git";
    Run::of(
        Command::new("sh")
            .args(["-c", setup])
            .current_dir(&pen.workspace),
        b"",
    )
    .ok();
    pen
}

#[test]
#[ignore = "needs bubblewrap"]
fn git_and_a_test_suite_run_and_a_failing_test_asks_nothing() {
    let pen = project();
    let tests = json!({"command": ["/usr/bin/python3", "-m", "unittest"]});
    assert!(exec(&pen, json!({"command": ["git", "status"]})).contains("working tree clean"));
    assert!(exec(&pen, tests.clone()).contains("Ran 1 test"));

    pen.write("double.py", "def double(x): return x\n");
    assert_eq!(
        exec(&pen, writing("git status --short")),
        "Exit code: 0\n[stdout]\n M double.py\n"
    );
    let failed = exec(&pen, tests);
    assert!(
        failed.contains("Exit code: 1") && failed.contains("AssertionError"),
        "{failed}"
    );
    assert!(pen.pending().is_empty());
    assert!(
        pen.log()
            .iter()
            .any(|entry| entry["commands"] == json!(["git status"]))
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_reads_only_what_its_tool_may() {
    let pen = project();
    pen.write("deep/er/server.key", "hunter2");
    pen.write(".aws/credentials", "hunter2");
    pen.write(".git/credentials", "hunter2");
    pen.write(
        ".git/modules/inner/config",
        "[http]\nextraHeader = hunter2\n",
    );
    pen.write("private/notes", "hunter2");
    // Enough directories to be listed on several threads.
    (0..100).for_each(|number| drop(pen.write(&format!("wide/{number}/.env"), "hunter2")));
    symlink(
        pen.write("deep/settings", "hunter2"),
        pen.workspace.join("deep/.env"),
    )
    .unwrap();
    fs::write(pen.root.join("outside"), "hunter2").unwrap();
    pen.config("# hunter2\n[tools.exec_command]\ndeny = ['read:private']");

    let script = "grep -rs hunter . ..; cat .env deep/.env ../outside ../home/config.toml /proc/*/environ; git remote -v";
    let mut command = pen.command(&["call", "exec_command", &sh(script).to_string(), "--yes"]);
    let seen = Run::of(command.env("TOKEN", "hunter2"), b"").ok();
    assert!(
        !seen.contains("hunter2") && seen.contains("https://example.org/a.git"),
        "{seen}"
    );

    // Toolpen's own files stay out of reach inside a workspace.
    let root = pen.root.to_str().unwrap();
    let script = "cat outside home/config.toml; mv home moved; echo >home/plugins/a.wasm; true";
    let seen = pen
        .call(
            "exec_command",
            writing(script),
            &["--yes", "--workspace", root],
        )
        .ok();
    assert!(
        seen.contains("hunter2") && !seen.contains("# hunter2"),
        "{seen}"
    );
    assert!(pen.home.exists() && !pen.home.join("plugins/a.wasm").exists());
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_inherits_no_descriptor_capability_or_relative_path() {
    let pen = Pen::new();
    fs::write(pen.root.join("outside"), "hunter2").unwrap();
    let script = "cat <&7; grep CapEff /proc/self/status; echo PATH=$PATH; test -f /etc/shadow || echo masked";
    let mut host = Command::new("sh");
    host.args([
        "-c",
        r#"PATH=.:/usr/bin:bin:/bin exec "$@" 7<../outside"#,
        "sh",
    ]);
    host.arg(binary());
    host.args(["call", "exec_command", &sh(script).to_string(), "--yes"]);
    let seen = Run::of(
        host.current_dir(&pen.workspace)
            .env("TOOLPEN_HOME", &pen.home),
        b"",
    )
    .ok();
    assert!(
        seen.contains("[stdout]\nCapEff:\t0000000000000000\nPATH=/usr/bin:/bin\nmasked\n"),
        "{seen}"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_reaches_no_server() {
    let pen = Pen::new();
    let (tcp, unix) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        UnixListener::bind(pen.workspace.join("s")).unwrap(),
    );
    let port = tcp.local_addr().unwrap().port();
    let script = format!(
        "from socket import *\nprint(socket().connect_ex(('127.0.0.1', {port})) > 0, socket(AF_UNIX).connect_ex('s') > 0)"
    );
    assert!(
        exec(&pen, json!({"command": ["/usr/bin/python3", "-c", script]})).contains("True True")
    );
    tcp.set_nonblocking(true)
        .and(unix.set_nonblocking(true))
        .unwrap();
    assert_eq!(
        [
            tcp.accept().unwrap_err().kind(),
            unix.accept().unwrap_err().kind()
        ],
        [ErrorKind::WouldBlock; 2]
    );
}

#[test]
#[ignore = "needs bubblewrap"]
#[cfg(target_os = "linux")]
fn a_command_reaches_no_abstract_socket() {
    use std::os::linux::net::SocketAddrExt;

    let pen = Pen::new();
    let name = pen.root.to_str().unwrap();
    let _server =
        UnixListener::bind_addr(&std::os::unix::net::SocketAddr::from_abstract_name(name).unwrap())
            .unwrap();
    let script =
        format!("from socket import *\nprint(socket(AF_UNIX).connect_ex('\\0{name}') > 0)");
    assert!(exec(&pen, json!({"command": ["/usr/bin/python3", "-c", script]})).contains("True"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_config_adds_directories_and_variables() {
    let pen = Pen::new();
    let tools = pen.root.join("tools");
    fs::create_dir(&tools).unwrap();
    fs::write(tools.join("id_rsa"), "hunter2").unwrap();
    fs::write(
        tools.join("greet"),
        "#!/bin/sh\necho $GREETING; cat ${0%/*}/id_rsa; touch $0.new",
    )
    .unwrap();
    fs::set_permissions(tools.join("greet"), fs::Permissions::from_mode(0o755)).unwrap();
    let greet = json!({"command": [tools.join("greet")]});
    pen.call("exec_command", greet.clone(), &["--yes"])
        .fails(3, "`read` under [exec]");

    pen.config(&format!(
        "[exec]\nread = [{tools:?}]\nenv = {{ GREETING = 'hello' }}"
    ));
    let seen = exec(&pen, greet);
    assert!(
        seen.contains("hello") && !seen.contains("hunter2") && !tools.join("greet.new").exists(),
        "{seen}"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn writing_takes_a_person_every_time() {
    let pen = Pen::new();
    let append = |flags: &[&str]| pen.call("exec_command", writing("echo x >>log"), flags);
    let granted = ["--allow", "exec:sh", "--allow", "write:."];
    let unwritten = pen.call("exec_command", sh("echo x >>log"), &granted);
    assert!(
        format!("{unwritten:?}").contains("unless `write` is true"),
        "{unwritten:?}"
    );
    append(&[&granted[..], &["--approval", "never"]].concat()).fails(1, "a person's approval");
    append(&[&granted[..], &["--approval", "edits"]].concat())
        .fails(3, "cannot be staged or undone");
    pen.run(&["deny", &pen.question()]).ok();
    append(&granted).fails(3, "denied");
    assert!(names(&pen).is_empty());

    // One question asks for the command and for its writes. Only the command is remembered.
    append(&[]).fails(3, r#"command    sh -c "echo x >>log""#);
    pen.run(&["approve", &pen.question(), "--always"]).ok();
    append(&[]).ok();
    append(&[]).fails(3, "cannot be staged or undone");
    assert_eq!(
        fs::read_to_string(pen.workspace.join("log")).unwrap(),
        "x\n"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn protected_paths_stay_as_they_are_and_no_placeholder_is_left() {
    let pen = project();
    pen.write("app/.vscode/tasks.json", "kept");
    pen.write(".cargo/config.toml", "kept");
    pen.write("links/target", "kept");
    symlink("target", pen.workspace.join("links/.bashrc")).unwrap();
    symlink("../unborn", pen.workspace.join("links/.zshrc")).unwrap();
    pen.config("[files]\nprotect = ['Justfile']\n[tools.exec_command]\ndeny = ['write:double.py', 'write:dist']");
    let mut expected = [names(&pen), vec!["new".into()]].concat();
    expected.sort();

    let paths = ".git/config .git/hooks/pre-commit .env .mcp.json .claude/settings.json .cargo/config \
                 app/.vscode/tasks.json links/.bashrc links/.zshrc double.py dist/a Justfile new";
    let script = format!(
        "exec 2>/dev/null; mv app moved; mv .git moved
         for p in {paths}; do rm -rf $p; mkdir -p $(dirname $p); echo x >$p && echo $p; done"
    );
    assert_eq!(
        exec(&pen, writing(&script)),
        "Exit code: 0\n[stdout]\nnew\n"
    );
    assert_eq!(names(&pen), expected);
}

#[test]
#[ignore = "needs bubblewrap"]
fn unwritable_names_that_a_command_creates_are_set_aside_however_it_ends() {
    let pen = Pen::new();
    let kept = pen.write("old/.vscode/tasks.json", "kept");
    let create = "mkdir -p app/.vscode old/new/.git; echo x >app/.vscode/tasks.json; ln -s app a.code-workspace
                  touch app/.env; chmod 100 app; chmod 500 old/new";
    let exist = || {
        ["app/.vscode", "old/new/.git", "a.code-workspace"]
            .map(|path| pen.workspace.join(path).exists())
    };

    let run = pen.call("exec_command", writing(create), &["--yes"]);
    assert!(
        format!("{run:?}").contains("app/.vscode was renamed to .vscode.refused-"),
        "{run:?}"
    );
    assert!(exist() == [false; 3] && kept.exists() && pen.workspace.join("app/.env").exists());
    assert_eq!(
        exec(
            &pen,
            writing("chmod 700 app old/new; cat app/.vscode.refused-*/tasks.json")
        ),
        "Exit code: 0\n[stdout]\nx\n"
    );

    let stalling = writing(&format!("{create}; sleep 300"));
    pen.call("exec_command", stalling, &["--yes", "--timeout", "3s"])
        .fails(4, "was renamed");
    assert_eq!(exist(), [false; 3]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_makes_no_hard_link_to_what_it_may_not_read_or_write() {
    let pen = Pen::new();
    pen.write(".env", "KEY=hunter2");
    pen.write(".vscode/tasks.json", "kept");
    pen.write("plain", "");
    let script = "for p in .env .vscode/tasks.json /etc/passwd plain; do ln $p link 2>/dev/null && echo $p; done";
    assert_eq!(
        exec(&pen, writing(script)),
        "Exit code: 0\n[stdout]\nplain\n"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_has_no_hold_on_the_kernel_or_the_users_terminal() {
    let pen = Pen::new();
    let script = "import ctypes, os, platform
libc = ctypes.CDLL(None, use_errno=True)
error = lambda result: ctypes.get_errno() if result < 0 else 0
KEYCTL, SESSION_KEYRING, IO_URING_SETUP, AF_VSOCK = 250 if platform.machine() == 'x86_64' else 219, -3, 425, 40
print('errors', error(libc.syscall(KEYCTL, 0, SESSION_KEYRING, 0)), error(libc.syscall(IO_URING_SETUP, 0, 0)),
      error(libc.socket(AF_VSOCK, 1, 0)), error(libc.open(b'/dev/tty', os.O_RDONLY)),
      os.access('/proc/sys/kernel/core_pattern', os.W_OK), open('/proc/self/oom_score_adj').read())";
    let arguments = json!({"command": ["/usr/bin/python3", "-c", script]}).to_string();
    let toolpen = pen.command(&["call", "exec_command", &arguments, "--yes"]);
    let mut on_terminal = Command::new("python3");
    on_terminal
        .args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])"])
        .arg(toolpen.get_program());
    on_terminal
        .args(toolpen.get_args())
        .current_dir(&pen.workspace)
        .env("TOOLPEN_HOME", &pen.home);
    let seen = Run::of(&mut on_terminal, b"").ok();
    // Three times "not permitted", and "no such device".
    assert!(seen.contains("errors 1 1 1 6 False 1000"), "{seen}");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_keeps_to_limits_of_memory_processes_and_scratch_space() {
    let pen = Pen::new();
    pen.config("[exec]\nmemory = '100MiB'\nthreads = 20\nscratch = '1MiB'");
    let holding = |copies: u32, program: &str, seconds: u32| {
        let script = format!(
            "for _ in $(seq {copies}); do (setsid {program} {seconds} &); done; sleep {seconds}"
        );
        pen.call("exec_command", sh(&script), &["--yes"])
    };
    let hog = "/usr/bin/python3 -c 'import sys, time; held = b\"x\" * (60 << 20); time.sleep(int(sys.argv[1]))'";
    holding(1, hog, 1).ok();
    holding(2, hog, 300).fails(4, "`memory` under [exec]");
    holding(
        1,
        &hog.replace("time.sleep", "import os; os.fork(); os.fork(); time.sleep"),
        2,
    )
    .ok();
    holding(10, "sleep", 1).ok();
    holding(20, "sleep", 300).fails(4, "`threads` under [exec]");

    let script = "for d in /tmp ~ /dev/shm /dev; do for size in 1000K 1100K; do
                  head -c $size /dev/zero >$d/file && echo $size; done; done 2>/dev/null; true";
    assert_eq!(
        exec(&pen, sh(script)),
        format!("Exit code: 0\n[stdout]\n{}", "1000K\n".repeat(3))
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_rule_against_writing_leaves_commands_that_read() {
    let pen = Pen::new();
    pen.write("a", "text");
    let flags = ["--yes", "--deny", "write:."];
    assert!(
        pen.call("exec_command", sh("cat a"), &flags)
            .ok()
            .contains("text")
    );
    pen.call("exec_command", writing("rm a"), &flags)
        .fails(3, "the user's rules deny write:.");
    pen.call("exec_command", sh("cat a"), &["--yes", "--deny", "read:."])
        .fails(3, "the user's rules deny read:.");
}

/// A command that starts a child in a session of its own, and a way to count its sleepers.
fn sleepers(pen: &Pen) -> (Value, impl Fn() -> usize) {
    let seconds = format!(
        "300.{}",
        std::os::unix::fs::MetadataExt::ino(&pen.workspace.metadata().unwrap())
    );
    let line = format!("sleep\0{seconds}\0").into_bytes();
    let count = move || {
        let processes = fs::read_dir("/proc").unwrap().flatten();
        processes
            .filter(|entry| fs::read(entry.path().join("cmdline")).is_ok_and(|it| it == line))
            .count()
    };
    (
        writing(&format!(
            "echo started; setsid sleep {seconds} & sleep {seconds}"
        )),
        count,
    )
}

#[test]
#[ignore = "needs bubblewrap"]
fn no_child_outlives_a_timeout() {
    let pen = Pen::new();
    let (mut arguments, count) = sleepers(&pen);
    pen.call(
        "exec_command",
        arguments.clone(),
        &["--yes", "--timeout", "2s"],
    )
    .fails(4, "already done this");
    eventually(|| (count() == 0 && names(&pen).is_empty()).then_some(()));

    arguments["timeout_ms"] = 2000.into();
    assert!(
        pen.call("exec_command", arguments, &["--yes"])
            .fails(1, "timed out")
            .contains("started")
    );
    eventually(|| (count() == 0 && names(&pen).is_empty()).then_some(()));
}

#[test]
#[ignore = "needs bubblewrap"]
fn no_child_outlives_a_cancel_or_the_host() {
    let pen = Pen::new();
    let (arguments, count) = sleepers(&pen);
    let mut client = pen.serve(&["--timeout", "10m"]);
    for kills_host in [false, true] {
        client.call("exec_command", arguments.clone());
        pen.run(&["approve", &pen.question()]).ok();
        let id = client.send_call("exec_command", arguments.clone());
        eventually(|| (count() == 2).then_some(()));
        if kills_host {
            client.server.kill().unwrap();
        } else {
            let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}});
            client.write(cancel.to_string());
        }
        eventually(|| (count() == 0 && names(&pen).is_empty()).then_some(()));
    }
}

#[test]
fn without_a_sandbox_a_person_may_approve_one_run() {
    let pen = Pen::new();
    pen.config("[exec]\nbubblewrap = '/nowhere/bwrap'\n[tools.exec_command]\nallow = ['exec:sh']");
    let arguments = json!({"command": ["sh"], "stdin": "echo x >>log $TOOLPEN_HOME"});
    let append = |flags: &[&str]| pen.call("exec_command", arguments.clone(), flags);
    append(&["--approval", "never"]).fails(1, "the sandbox is missing");
    assert!(
        append(&["--yes"])
            .fails(3, "OUTSIDE THE SANDBOX")
            .contains("input      echo x >>log")
    );
    assert!(names(&pen).is_empty());

    pen.run(&["approve", &pen.question(), "--always"]).ok();
    append(&[]).ok();
    append(&["--yes"]).fails(3, "OUTSIDE THE SANDBOX");
    assert_eq!(
        fs::read_to_string(pen.workspace.join("log")).unwrap(),
        "x\n"
    );
    assert!(
        pen.log()
            .iter()
            .any(|entry| entry["commands"] == json!(["sh (outside the sandbox)"]))
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_that_the_sandbox_stopped_may_run_once_outside_it() {
    let pen = project();
    let tag = json!({"command": ["git", "tag", "v1"], "write": true});
    let question = pen
        .call("exec_command", tag.clone(), &["--yes"])
        .fails(3, "OUTSIDE THE SANDBOX");
    assert!(
        question.contains("Read-only file system") && question.contains("would be repeated"),
        "{question}"
    );
    assert!(!pen.workspace.join(".git/refs/tags/v1").exists());
    pen.run(&["approve", &pen.question()]).ok();
    pen.call("exec_command", tag, &[]).ok();
    assert!(pen.workspace.join(".git/refs/tags/v1").exists());
}

#[test]
fn a_dry_run_starts_no_command() {
    let pen = Pen::new();
    pen.call("exec_command", writing("touch a"), &["--yes", "--dry-run"])
        .fails(1, "a dry run starts no command");
    assert!(names(&pen).is_empty());
}

#[test]
#[ignore = "needs bubblewrap"]
fn input_output_and_terminals() {
    let pen = Pen::new();
    pen.write("sub/a", "");
    let stdout = |arguments| exec(&pen, arguments).replace("Exit code: 0\n[stdout]\n", "");
    assert_eq!(
        stdout(json!({"command": ["echo", "$HOME; *"]})),
        "$HOME; *\n"
    );
    assert_eq!(stdout(json!({"command": ["ls"], "workdir": "sub"})), "a\n");
    assert_eq!(
        stdout(json!({"command": ["wc", "-c"], "stdin": "é".repeat(1 << 20)})),
        "2097152\n"
    );
    for (tty, expected) in [(false, "a\nb\n"), (true, "terminal\na\nb\n")] {
        let script = "test -t 1 && echo terminal >/dev/tty; cat";
        assert_eq!(
            stdout(json!({"command": ["sh", "-c", script], "tty": tty, "stdin": "a\nb"})),
            expected
        );
    }
    let flood = stdout(json!({"command": ["seq", "5000000"]}));
    assert!(
        flood.starts_with("1\n2\n") && flood.contains("\n5000000\n") && flood.contains("left out")
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn bad_input_is_a_result_and_the_next_call_works() {
    let pen = Pen::new();
    pen.write("plain", "");
    let allowed = [
        "exec:no-such-program",
        "exec:\"ls -l\"",
        "exec:./plain",
        "exec:true",
        "exec:--bind",
    ];
    let mut client = pen.serve(&allowed.map(|capability| ["--allow", capability]).concat());
    for (arguments, words) in [
        (json!({"command": ["no-such-program"]}), "was not found"),
        (
            json!({"command": ["no-such-program"], "tty": true}),
            "was not found",
        ),
        (json!({"command": ["--bind"]}), "was not found"),
        (json!({"command": ["ls -l"]}), "not a shell line"),
        (json!({"command": ["./plain"]}), "Permission denied"),
        (json!({"command": []}), "command"),
        (json!({"command": ["true", "a\0b"]}), "NUL"),
        (
            json!({"command": ["true", "a".repeat(200_000)]}),
            "pass long text as `stdin`",
        ),
        (
            json!({"command": ["true"], "workdir": "missing"}),
            "`workdir`",
        ),
        (json!({"command": ["true"], "workdir": ".."}), "`workdir`"),
    ] {
        let result = client.call("exec_command", arguments);
        assert!(
            result["isError"] == true && text(&result).contains(words),
            "{words}: {result}"
        );
        assert_eq!(
            text(&client.call("exec_command", json!({"command": ["true"]}))),
            "Exit code: 0\n"
        );
    }
    assert!(pen.pending().is_empty());
}
