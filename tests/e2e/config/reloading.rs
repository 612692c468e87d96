//! An edit to the config holds from the next call of a running server.

use std::fs;
use std::io::Read;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::approvals::{CHANGED, change_plugin, count, counting_pen};
use crate::support::listener::Listener;
use crate::support::network::{NETPROBE, hello};
use crate::support::page::Page;
use crate::support::server::{Server, TRANSPORTS, Transport};
use crate::support::web::{Response, Web};
use crate::support::{PROBE, Pen, Run, STATEPROBE, text};

const DENY_RULE: &str = "[tools.read_file]\ndeny = ['read:a.txt']";

/// A running process that takes calls.
enum Frontend {
    Mcp(Server),
    Page(Page),
}

impl Frontend {
    /// Calls a tool, and gives all that its caller is shown.
    #[track_caller]
    fn call(&mut self, tool: &str, arguments: &Value) -> String {
        match self {
            Self::Mcp(server) => text(&server.call(tool, arguments.clone())),
            Self::Page(page) => page.call(tool, arguments),
        }
    }

    #[track_caller]
    fn assert_shows(&mut self, tool: &str, arguments: &Value, expected: &str) -> String {
        let shown = self.call(tool, arguments);
        assert!(shown.contains(expected), "expected {expected:?}: {shown}");
        shown
    }

    /// Kills the process, and gives what it wrote to stderr.
    fn stop(mut self) -> String {
        let child: &mut Child = match &mut self {
            Self::Mcp(server) => server.child(),
            Self::Page(page) => &mut page.child,
        };
        child.kill().unwrap();
        let mut stderr = String::new();
        child
            .stderr
            .take()
            .unwrap()
            .read_to_string(&mut stderr)
            .unwrap();
        stderr
    }
}

/// Runs `test` under `serve`, `serve --http` and `ui`, each in a new pen.
fn under_each_frontend(new_pen: impl Fn() -> Pen, test: impl Fn(&Pen, Frontend)) {
    for transport in TRANSPORTS {
        println!("under `serve`, over {transport:?}");
        let pen = new_pen();
        let server = Server::start(transport, &mut command(&pen, &["serve"]));
        test(&pen, Frontend::Mcp(server));
    }

    println!("under `ui`");
    let pen = new_pen();
    let page = Page::start(command(&pen, &["ui", "--no-open"]).stderr(Stdio::piped()));
    test(&pen, Frontend::Page(page));
}

fn command(pen: &Pen, arguments: &[&str]) -> Command {
    let mut command = pen.command(arguments);
    command
        .env("FIRST", "first-fake-value")
        .env("SECOND", "second-fake-value");
    command
}

fn a_txt() -> Value {
    json!({"path": "a.txt"})
}

#[test]
fn a_deny_rule_is_added_and_removed() {
    under_each_frontend(counting_pen, |pen, mut frontend| {
        frontend.assert_shows("read_file", &a_txt(), "one two three");
        pen.config(DENY_RULE);
        frontend.assert_shows("read_file", &a_txt(), "rules deny read:a.txt");
        fs::remove_file(pen.home.join("config.toml")).unwrap();
        frontend.assert_shows("read_file", &a_txt(), "one two three");
    });
}

#[test]
fn edits_of_equal_length_are_seen_whether_saved_in_place_or_by_rename() {
    under_each_frontend(counting_pen, |pen, mut frontend| {
        let other_rule = DENY_RULE.replace("a.txt", "b.txt");
        for _ in 0..5 {
            pen.config(&other_rule);
            frontend.assert_shows("read_file", &a_txt(), "one two three");
            pen.config(DENY_RULE);
            frontend.assert_shows("read_file", &a_txt(), "rules deny");

            let saved = pen.write("../home/config.new", &other_rule);
            fs::rename(saved, pen.home.join("config.toml")).unwrap();
            frontend.assert_shows("read_file", &a_txt(), "one two three");
        }
    });
}

#[test]
fn a_grant_is_added_and_removed() {
    under_each_frontend(counting_pen, |pen, mut frontend| {
        frontend.assert_shows("wordcount", &a_txt(), "approval");
        pen.config("[plugins.wordcount]\nallow = ['read:.']");
        frontend.assert_shows("wordcount", &a_txt(), "words");
        pen.config("");
        frontend.assert_shows("wordcount", &a_txt(), "approval");
    });
}

#[test]
fn a_grant_that_an_edit_adds_is_pinned_to_the_bytes_that_first_use_it() {
    let pen = counting_pen();
    let mut server = Server::start(Transport::Stdio, &mut pen.command(&["serve"]));
    server.call("wordcount", json!({"path": "b.txt"}));
    pen.config("[plugins.wordcount]\nallow = ['read:.']");
    assert_eq!(
        server.call("wordcount", a_txt())["structuredContent"]["words"],
        3
    );

    change_plugin(&pen, "wordcount");
    count(&pen, "a.txt", &[]).fails(3, CHANGED);
}

#[test]
fn the_approval_mode_changes() {
    under_each_frontend(Pen::new, |pen, mut frontend| {
        let write = |path| json!({"path": path, "content": "new"});
        frontend.assert_shows("write_file", &write("a.txt"), "approval");
        pen.config("approval = 'edits'");
        frontend.assert_shows("write_file", &write("b.txt"), "Committed");
        pen.config("approval = 'never'");
        frontend.assert_shows("write_file", &write("c.txt"), "`never`");
        assert_eq!(pen.snapshot().len(), 1);
    });
}

#[test]
fn a_flag_still_beats_the_edited_config() {
    let pen = counting_pen();
    let flags = ["serve", "--approval", "never", "--deny", "read:b.txt"];
    let mut frontend = Frontend::Mcp(Server::start(Transport::Stdio, &mut pen.command(&flags)));
    pen.config(&format!("approval = 'edits'\n{DENY_RULE}"));

    frontend.assert_shows("read_file", &a_txt(), "rules deny");
    frontend.assert_shows("read_file", &json!({"path": "b.txt"}), "rules deny");
    frontend.assert_shows(
        "write_file",
        &json!({"path": "c.txt", "content": ""}),
        "`never`",
    );
}

#[test]
fn files_become_hidden_and_protected() {
    under_each_frontend(counting_pen, |pen, mut frontend| {
        frontend.assert_shows("read_file", &a_txt(), "one two three");
        pen.config("approval = 'edits'\n[files]\nhide = ['a.txt']\nprotect = ['b.txt']");
        frontend.assert_shows("read_file", &a_txt(), "refused read:a.txt");
        frontend.assert_shows(
            "write_file",
            &json!({"path": "b.txt", "content": ""}),
            "refused write:b.txt",
        );
    });
}

#[test]
fn limits_change() {
    let new_pen = || {
        let pen = Pen::with(STATEPROBE);
        pen.write("a.txt", "x".repeat(2000));
        pen
    };
    under_each_frontend(new_pen, |pen, mut frontend| {
        let sleep = json!({"steps": [{"sleep": 60_000}]});
        let fill = json!({"steps": [{"fill": {"key": "large", "mib": 2}}]});
        frontend.assert_shows("read_file", &a_txt(), "xxxx");

        pen.config("[limits]\nresult = '1KB'");
        frontend.assert_shows("read_file", &a_txt(), "`result`");
        pen.config("[limits]\nstate = '1MiB'");
        frontend.assert_shows("stateprobe_steps", &fill, "`state`");
        pen.config("[plugins.stateprobe]\ntimeout = '123ms'");
        frontend.assert_shows("stateprobe_steps", &sleep, "123");
    });
}

#[test]
fn a_toolset_changes() {
    for transport in TRANSPORTS {
        let pen = counting_pen();
        pen.config("toolsets.few = ['read_file']");
        let mut server = Server::start(transport, &mut pen.command(&["serve", "--toolset", "few"]));
        assert_eq!(server.tools(), ["read_file"]);

        pen.config("toolsets.few = ['list_dir']");
        assert_eq!(server.call("read_file", a_txt())["isError"], true);
        assert!(text(&server.call("list_dir", json!({}))).contains("a.txt"));
        assert_eq!(server.tools(), ["list_dir"]);
    }
}

#[test]
fn a_tokens_toolset_changes() {
    let pen = counting_pen();
    let config = |tool| {
        format!("toolsets.few = ['{tool}']\ntokens.ada = {{ env = 'ADA', toolset = 'few' }}")
    };
    pen.config(&config("read_file"));
    let server = Listener::start(pen.http_command(&[]).env("ADA", "the-token-of-ada"));
    let first_tool = || server.list().by("the-token-of-ada").result()["tools"][0]["name"].take();
    assert_eq!(first_tool(), "read_file");

    pen.config(&config("list_dir"));
    assert_eq!(first_tool(), "list_dir");
}

#[test]
fn a_database_is_added_moved_and_removed() {
    under_each_frontend(Pen::new, |pen, mut frontend| {
        let query = json!({"database": "app", "query": "SELECT name FROM fruit"});
        let grant = "tools.db_query.allow = ['sql:app']";
        frontend.call("db_query", &query);

        for fruit in ["apple", "banana"] {
            let path = pen.root.join(format!("{}.db", fruit.len()));
            let database = rusqlite::Connection::open(&path).unwrap();
            database
                .execute_batch(&format!("CREATE TABLE fruit AS SELECT '{fruit}' AS name"))
                .unwrap();
            pen.config(&format!(
                "{grant}\ndatabases.app = 'sqlite://{}'",
                path.display()
            ));
            frontend.assert_shows("db_query", &query, fruit);
        }

        pen.config(grant);
        frontend.assert_shows("db_query", &query, "[databases]");
    });
}

#[test]
fn a_secret_is_added_and_changed() {
    under_each_frontend(
        || Pen::with(NETPROBE),
        |pen, mut frontend| {
            let web = hello();
            let request = json!({"url": web.url("/")});
            frontend.call("netprobe_fetch_token", &request);

            for (variable, value) in [
                ("FIRST", "first-fake-value"),
                ("SECOND", "second-fake-value"),
            ] {
                pen.config(&format!(
                    "plugins.netprobe.allow = ['{}', 'secret:TOKEN']\n\
                 secrets.TOKEN = {{ origin = '{}', header = 'X-Token: {{}}', env = '{variable}' }}",
                    web.grant(),
                    web.url("")
                ));
                frontend.assert_shows("netprobe_fetch_token", &request, "hello");
                assert_eq!(web.requests().pop().unwrap().header("x-token"), Some(value));
            }
        },
    );
}

#[test]
fn a_variable_that_comes_to_hold_a_secret_is_no_longer_shown() {
    let pen = Pen::with(PROBE);
    let grant = "plugins.probe.allow = ['env:PROBE_VALUE']";
    pen.config(grant);
    let mut server = Server::start(
        Transport::Stdio,
        pen.command(&["serve"]).env("PROBE_VALUE", "a-fake-value"),
    );
    assert!(text(&server.call("probe_env", json!({}))).contains("a-fake-value"));

    pen.config(&format!(
        "{grant}\nsecrets.TOKEN = {{ origin = 'https://localhost', env = 'PROBE_VALUE' }}"
    ));
    let result = server.call("probe_env", json!({}));
    assert!(!result.to_string().contains("a-fake-value"), "{result}");
}

#[test]
fn the_model_is_added_and_changed() {
    under_each_frontend(
        || Pen::with("plugins/dist/seed.wasm"),
        |pen, mut frontend| {
            let arguments = json!({"path": "people.csv", "description": "people", "rows": 1});
            frontend.call("seed", &arguments);

            for name in ["Ada", "Grace"] {
                let choice = json!({"message": {"role": "assistant", "content": format!("name\n{name}\n")}, "finish_reason": "stop"});
                let answer = json!({"choices": [choice], "usage": {"total_tokens": 40}});
                let model = Web::start(move |_| Response::ok(answer.to_string()));
                pen.config(&format!(
                    "approval = 'edits'\nplugins.seed.allow = ['model', 'write:.']\n\
                 model = {{ url = '{}', name = 'small', max_tokens = 500 }}",
                    model.url("/v1")
                ));
                frontend.assert_shows("seed", &arguments, "Committed");
                assert!(pen.text_of("people.csv").contains(name));
            }
        },
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_settings_of_commands_change() {
    let config =
        |fruit| format!("tools.exec_command.allow = ['exec:printenv']\nexec.env.FRUIT = '{fruit}'");
    let new_pen = || {
        let pen = Pen::new();
        pen.config(&config("apple"));
        pen
    };
    under_each_frontend(new_pen, |pen, mut frontend| {
        let arguments = json!({"command": ["printenv", "FRUIT"]});
        frontend.assert_shows("exec_command", &arguments, "apple");
        pen.config(&config("banana"));
        frontend.assert_shows("exec_command", &arguments, "banana");
    });
}

#[test]
fn a_broken_edit_keeps_the_old_config_and_says_so() {
    let new_pen = || {
        let pen = counting_pen();
        pen.config(DENY_RULE);
        pen
    };
    under_each_frontend(new_pen, |pen, mut frontend| {
        let b_txt = json!({"path": "b.txt"});
        for broken in ["[tools.read_file", "aproval = 'never'"] {
            pen.config(broken);
            for (arguments, expected) in [(&a_txt(), "rules deny"), (&b_txt, "one two three")] {
                let shown = frontend.assert_shows("read_file", arguments, expected);
                assert!(shown.contains("config"), "{shown}");
            }
        }

        pen.config("");
        let shown = frontend.assert_shows("read_file", &a_txt(), "one two three");
        assert!(!shown.contains("config"), "{shown}");

        let stderr = frontend.stop();
        assert!(
            stderr.contains("config.toml") && stderr.contains("aproval"),
            "{stderr}"
        );
    });
}

#[test]
fn a_tool_cannot_change_the_config_by_replacing_a_link_to_it() {
    let pen = counting_pen();
    let real = pen.root.join("real.toml");
    fs::write(&real, format!("approval = 'edits'\n{DENY_RULE}")).unwrap();
    fs::create_dir(pen.workspace.join("settings")).unwrap();
    std::os::unix::fs::symlink(&real, pen.workspace.join("settings/own.toml")).unwrap();

    let mut client = pen.serve(&["--config", "settings/own.toml"]);
    assert!(text(&client.call("read_file", a_txt())).contains("rules deny"));

    // The link is an ordinary name in the workspace, so a tool could have done this.
    fs::remove_file(pen.workspace.join("settings/own.toml")).unwrap();
    pen.write("settings/own.toml", "approval = 'edits'");

    let shown = text(&client.call("read_file", a_txt()));
    assert!(
        shown.contains("rules deny") && shown.contains("config"),
        "{shown}"
    );
}

#[test]
fn a_rule_that_is_added_while_a_diff_waits_holds_for_that_diff() {
    for (rule, reason) in [
        ("[tools.write_file]\ndeny = ['write:src']", "denied"),
        ("[files]\nprotect = ['src/*.rs']", "protected"),
    ] {
        // The approval comes from the same workspace and config, and then from neither.
        for is_elsewhere in [false, true] {
            let pen = Pen::new();
            let config = if is_elsewhere {
                pen.root.join("other.toml")
            } else {
                pen.home.join("config.toml")
            };
            fs::write(&config, "").unwrap();

            let arguments = json!({"path": "src/x.rs", "content": "x"});
            pen.call(
                "write_file",
                arguments,
                &["--config", config.to_str().unwrap()],
            )
            .fails(3, "wants to change");
            let question = pen.question();
            let workspace = if is_elsewhere { ".." } else { "." };
            let approve = || pen.run(&["approve", &question, "--always", "--workspace", workspace]);

            fs::write(&config, rule).unwrap();
            approve().fails(1, &format!("is now {reason}"));
            assert!(!pen.workspace.join("src").exists());
            assert!(!pen.run(&["grants"]).ok().contains("commit:"));

            fs::write(&config, "").unwrap();
            approve().ok();
            assert!(pen.workspace.join("src/x.rs").exists());
        }
    }
}

#[test]
fn a_config_that_comes_through_a_pipe_is_read_once() {
    let pen = counting_pen();
    let arguments = ["call", "read_file", "path=a.txt", "--config", "/dev/stdin"];

    Run::of(&mut pen.command(&arguments), DENY_RULE.as_bytes()).fails(3, "rules deny read:a.txt");
}
