//! `toolpen setup`, always with a temporary HOME.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Client, Pen, Run, binary, text};

const CODEX: &str = "../user/.codex/config.toml";

fn command(pen: &Pen, arguments: &[&str]) -> Command {
    let mut command = pen.command(&["setup"]);
    command
        .args(arguments)
        .env("HOME", pen.root.join("user"))
        .env_remove("CODEX_HOME");
    command
}

fn setup(pen: &Pen, arguments: &[&str]) -> Run {
    Run::of(&mut command(pen, arguments), b"")
}

fn program() -> PathBuf {
    binary().canonicalize().unwrap()
}

fn parse(path: &Path) -> Value {
    let text = fs::read_to_string(path).unwrap();
    let text = text.trim_start_matches('\u{feff}');
    if path.ends_with("config.toml") {
        toml::from_str(text).unwrap()
    } else {
        serde_json::from_str(text).unwrap()
    }
}

/// What `setup` makes of a config. Also checks that a second run leaves the file alone.
fn edited(pen: &Pen, client: &str, path: &str, before: &str) -> String {
    let path = pen.write(path, before);
    setup(pen, &[client]).ok();
    let inode = fs::metadata(&path).unwrap().ino();
    assert!(setup(pen, &[client]).ok().contains("already set up"));
    assert_eq!(fs::metadata(&path).unwrap().ino(), inode);
    fs::read_to_string(path).unwrap()
}

#[test]
fn each_client_gets_its_own_format_and_print_shows_it() {
    let in_editor = json!(["serve", "--workspace", "${workspaceFolder}"]);
    for (client, path, servers, mut entry) in [
        (
            "claude-code",
            ".mcp.json",
            "mcpServers",
            json!({"type": "stdio", "args": ["serve"]}),
        ),
        ("codex", CODEX, "mcp_servers", json!({"args": ["serve"]})),
        (
            "cursor",
            ".cursor/mcp.json",
            "mcpServers",
            json!({"type": "stdio", "args": in_editor}),
        ),
        (
            "vscode",
            ".vscode/mcp.json",
            "servers",
            json!({"type": "stdio", "args": in_editor}),
        ),
        (
            "gemini",
            ".gemini/settings.json",
            "mcpServers",
            json!({"args": ["serve"]}),
        ),
    ] {
        let pen = Pen::new();
        let path = pen.workspace.join(path);
        let printed = setup(&pen, &[client, "--print"]).ok();
        assert!(!path.exists());
        setup(&pen, &[client]).ok();
        entry["command"] = json!(program());
        entry["env"] = json!({"TOOLPEN_HOME": pen.home});
        assert_eq!(parse(&path), json!({servers: {"toolpen": entry}}));
        assert_eq!(fs::read_to_string(path).unwrap(), printed);
    }
}

#[test]
fn the_entry_starts_the_same_server_from_any_directory() {
    let pen = Pen::new();
    pen.write("café \"x\"/a.txt", "hello");
    pen.write("café \"x\"/b.txt", "private");
    let flags = [
        "cursor",
        "--workspace",
        "café \"x\"",
        "--timeout=2m",
        "--deny",
        "read:b.txt",
        "--deny",
        "model",
    ];
    Run::of(command(&pen, &flags).env("TOOLPEN_HOME", "../home"), b"").ok();

    let entry = &parse(&pen.workspace.join(".cursor/mcp.json"))["mcpServers"]["toolpen"];
    let workspace = pen.workspace.join("café \"x\"");
    let args = json!([
        "serve",
        "--workspace",
        workspace,
        "--timeout",
        "2m",
        "--deny",
        "read:b.txt",
        "--deny",
        "model"
    ]);
    assert_eq!(entry["args"], args);
    assert_eq!(
        entry["env"],
        json!({"TOOLPEN_HOME": pen.workspace.join("../home")})
    );

    let mut server = Command::new(entry["command"].as_str().unwrap());
    server
        .args(
            args.as_array()
                .unwrap()
                .iter()
                .map(|arg| arg.as_str().unwrap()),
        )
        .current_dir(&pen.root);
    server
        .env(
            "TOOLPEN_HOME",
            entry["env"]["TOOLPEN_HOME"].as_str().unwrap(),
        )
        .env("HOME", pen.root.join("user"));
    let mut client = Client::start(&mut server);
    assert_eq!(
        text(&client.call("read_file", json!({"path": "a.txt"}))),
        "hello"
    );
    assert_eq!(
        client.call("read_file", json!({"path": "b.txt"}))["isError"],
        true
    );

    setup(&pen, &["cursor", "--config", "missing.toml"]).fails(2, "--config missing.toml");
}

#[test]
fn the_flags_of_serve_are_passed_on_and_shown() {
    let pen = Pen::new();
    let printed = setup(&pen, &["gemini", "--no-elicitation", "--search"]).ok();
    assert!(
        printed.contains("`toolpen serve --search --no-elicitation`"),
        "{printed}"
    );
    let entry = &parse(&pen.workspace.join(".gemini/settings.json"))["mcpServers"]["toolpen"];
    assert_eq!(
        entry["args"],
        json!(["serve", "--search", "--no-elicitation"])
    );
}

#[test]
fn codex_home_is_honoured_and_the_server_is_told_where_the_store_is() {
    let pen = Pen::new();
    let mut command = command(&pen, &["codex"]);
    command
        .env_clear()
        .env("HOME", pen.root.join("user"))
        .env("CODEX_HOME", pen.root.join("codex"));
    Run::of(command.env("XDG_DATA_HOME", pen.root.join("data")), b"").ok();
    let config = parse(&pen.root.join("codex/config.toml"));
    assert_eq!(
        config["mcp_servers"]["toolpen"]["env"],
        json!({"XDG_DATA_HOME": pen.root.join("data")})
    );
    assert!(!pen.root.join("user").exists());
}

#[test]
fn json_keeps_its_comments_order_indentation_bom_and_line_endings() {
    let head =
        "\u{feff}// café\r\n{\r\n\t\"z\": 1.50,\r\n\t\"servers\": {\r\n\t\t\"b\": {}, // mine\r\n";
    let tail = "\t},\r\n\t/* last */ \"inputs\": [ ]\r\n}";
    let after = edited(
        &Pen::new(),
        "vscode",
        ".vscode/mcp.json",
        &format!("{head}{tail}"),
    );
    let added = after
        .strip_prefix(head)
        .and_then(|rest| rest.strip_suffix(tail))
        .expect(&after);
    assert!(
        added.starts_with("\t\t\"toolpen\": {\r\n\t\t\t\"type\""),
        "{added:?}"
    );
    assert_eq!(added.matches('\n').count(), added.matches("\r\n").count());
}

#[test]
fn toml_keeps_every_byte() {
    let before = "\u{feff}# café\r\na.x = 1\r\nb = 2\r\na.y = 3\r\n[mcp_servers.other]\r\n  command = 'x'\r\n# end";
    let after = edited(&Pen::new(), "codex", CODEX, before);
    let added = after.strip_prefix(before).expect(&after);
    assert!(
        added.starts_with("\r\n\r\n[mcp_servers.toolpen]\r\n"),
        "{added:?}"
    );
    assert_eq!(added.matches('\n').count(), added.matches("\r\n").count());
}

#[test]
fn toml_servers_may_be_inline_or_dotted() {
    for before in [
        "mcp_servers = { other = { command = 'x' } }\n",
        "mcp_servers.other.command = 'x'\nmcp_servers.toolpen.command = 'old'\n",
        "[mcp_servers]\nother.command = 'x'\ntoolpen = { command = 'old' }\n",
    ] {
        let pen = Pen::new();
        edited(&pen, "codex", CODEX, before);
        let servers = &parse(&pen.workspace.join(CODEX))["mcp_servers"];
        assert_eq!(servers["other"], json!({"command": "x"}));
        assert_eq!(
            servers["toolpen"],
            json!({"command": program(), "args": ["serve"], "env": {"TOOLPEN_HOME": pen.home}})
        );
    }
}

#[test]
fn an_older_entry_is_updated_and_keeps_what_was_added_to_it() {
    let pen = Pen::new();
    let toml = "[mcp_servers.toolpen]\r\n# why\r\ncommand = \"OLD\" # here\r\nargs = [ 'serve' ]\r\nenabled = true\r\n\
                env = { A = 'b', TOOLPEN_HOME = \"ELSEWHERE\" }\r\n";
    let json = r#"{"mcpServers": {}, "mcpServers": {"toolpen": {"command": "OLD", /* here */ "args": [ "serve" ],
        "timeout": 5, "env": {"A": "b", "TOOLPEN_HOME": "ELSEWHERE"}}}}"#;
    for (client, path, before) in [
        ("codex", CODEX, toml),
        ("gemini", ".gemini/settings.json", json),
    ] {
        let after = before
            .replace("OLD", program().to_str().unwrap())
            .replace("ELSEWHERE", pen.home.to_str().unwrap());
        assert_eq!(edited(&pen, client, path, before), after);
    }
}

#[test]
fn a_link_is_followed_and_the_file_is_replaced_with_its_mode() {
    let pen = Pen::new();
    let target = pen.workspace.join("dotfiles/mcp.json");
    symlink("dotfiles/mcp.json", pen.workspace.join(".mcp.json")).unwrap();
    setup(&pen, &["claude-code"]).ok();
    fs::set_permissions(&target, Permissions::from_mode(0o664)).unwrap();
    let inode = fs::metadata(&target).unwrap().ino();

    setup(&pen, &["claude-code", "--approval", "edits"]).ok();
    assert!(pen.workspace.join(".mcp.json").is_symlink());
    assert_eq!(
        parse(&target)["mcpServers"]["toolpen"]["args"],
        json!(["serve", "--approval", "edits"])
    );
    let metadata = fs::metadata(&target).unwrap();
    assert_eq!(metadata.mode() & 0o777, 0o664);
    assert_ne!(metadata.ino(), inode);
    assert_eq!(fs::read_dir(target.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn a_file_that_cannot_be_understood_is_left_alone() {
    let pen = Pen::new();
    for (client, path, content, words) in [
        (
            "claude-code",
            ".mcp.json",
            &b"{\n\"a\": 1,\n\"b\": 2 \"c\": 3}"[..],
            "line 3",
        ),
        (
            "claude-code",
            ".mcp.json",
            b"{\n\"a\": \"caf\xe9\"}",
            "line 2 is not UTF-8",
        ),
        ("claude-code", ".mcp.json", b"[]", "must hold a JSON object"),
        (
            "claude-code",
            ".mcp.json",
            br#"{"mcpServers": []}"#,
            "`mcpServers` must be an object",
        ),
        (
            "claude-code",
            ".mcp.json",
            br#"{"mcpServers": {"toolpen": {"url": "x"}}}"#,
            "connects to a URL",
        ),
        ("codex", CODEX, b"a = 1\nb = \n", "line 2"),
        (
            "codex",
            CODEX,
            b"[[mcp_servers]]\n",
            "`mcp_servers` must be a table",
        ),
        (
            "codex",
            CODEX,
            b"[mcp_servers.toolpen]\nurl = 'x'\n",
            "connects to a URL",
        ),
    ] {
        let path = pen.write(path, content);
        let error = setup(&pen, &[client]).fails(2, words);
        assert!(
            error.contains(path.file_name().unwrap().to_str().unwrap()),
            "{error}"
        );
        assert_eq!(fs::read(path).unwrap(), content);
    }
}
