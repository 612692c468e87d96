//! Which tools exist, under what names, as plugin files come and go.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::approvals::approve;
use crate::support::{Client, ECHO, PROBE, Pen, Run, WORDCOUNT, eventually, repository, text};

fn names(tools: &[Value]) -> Vec<String> {
    tools
        .iter()
        .map(|tool| tool["name"].as_str().unwrap().to_owned())
        .collect()
}

fn listed(pen: &Pen) -> Vec<String> {
    names(&serde_json::from_str::<Vec<_>>(&pen.run(&["list", "--format", "json"]).ok()).unwrap())
}

fn has(client: &mut Client, tool: &str) -> bool {
    client.tools().iter().any(|listed| listed["name"] == tool)
}

fn await_change(client: &mut Client) {
    client.receive(|message| message["method"] == "notifications/tools/list_changed");
}

fn echo_bytes() -> Vec<u8> {
    fs::read(repository().join(ECHO)).unwrap()
}

/// The echo plugin with every `from` overwritten by `to`.
fn echo_with<const N: usize>(from: &[u8; N], to: &[u8; N]) -> Vec<u8> {
    let mut wasm = echo_bytes();
    while let Some(start) = wasm.windows(N).position(|window| window == from) {
        wasm[start..start + N].copy_from_slice(to);
    }
    wasm
}

fn put(pen: &Pen, file_name: &str, bytes: &[u8]) {
    fs::write(pen.home.join("plugins").join(file_name), bytes).unwrap();
}

/// Gives `pen` an empty cache of its own.
fn empty_cache(pen: &Pen) {
    fs::remove_file(pen.home.join("cache")).unwrap();
}

/// The compiled plugins in the cache.
fn compiled(pen: &Pen) -> Vec<std::path::PathBuf> {
    let entries = fs::read_dir(pen.home.join("cache"))
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    entries
        .filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "cwasm")
        })
        .collect()
}

#[test]
fn odd_names_become_short_stable_and_unique() {
    let pen = Pen::with(PROBE);
    pen.install(ECHO, "My Notes.v2.wasm");
    pen.install(ECHO, "日本語.wasm");
    let names = listed(&pen);
    let is_plain = |name: &String| {
        name.bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
    };
    assert!(
        names.iter().all(|name| name.len() <= 48 && is_plain(name)),
        "{names:?}"
    );
    assert_eq!(names, listed(&pen));
    assert_eq!(
        pen.run(&["call", "my_notes_v2_echo", "text=hi"]).ok(),
        "hi\n"
    );
    for (prefix, arguments, reply) in [
        ("probe_a_tool", json!({}), "long\n"),
        ("echo_", json!({"text": "hi"}), "hi\n"),
    ] {
        let name = names.iter().find(|name| name.starts_with(prefix)).unwrap();
        assert_eq!(pen.call(name, arguments, &[]).ok(), reply);
    }
}

#[test]
fn plugins_whose_names_fold_alike_are_both_listed() {
    let pen = Pen::new();
    pen.install(ECHO, "a-b.wasm");
    pen.install(ECHO, "a.b.wasm");
    let names: Vec<_> = listed(&pen)
        .into_iter()
        .filter(|name| name.starts_with("a_b_echo_"))
        .collect();
    assert!(names.len() == 2 && names[0] != names[1], "{names:?}");
}

#[test]
fn two_plugins_can_each_have_a_count() {
    let pen = Pen::with(PROBE);
    pen.install(PROBE, "other.wasm");
    for tool in ["probe_count", "other_count"] {
        assert_eq!(
            serde_json::from_str::<Value>(&pen.run(&["call", tool, "text=abc"]).ok()).unwrap()["count"],
            3
        );
    }
    assert_eq!(
        pen.log()
            .iter()
            .map(|entry| &entry["plugin"])
            .collect::<Vec<_>>(),
        ["probe", "other"]
    );
}

#[test]
fn two_plugins_with_one_name_are_an_error() {
    let pen = Pen::with(ECHO);
    pen.write("more/echo.wasm", echo_bytes());
    pen.run(&["call", "echo", "text=hi", "--plugins", "more"])
        .fails(2, "has the same name");
}

#[test]
fn broken_files_give_their_reason_and_block_nothing() {
    let pen = Pen::with(ECHO);
    let broken = [
        ("cut", echo_bytes()[..5000].to_vec(), "cut short"),
        ("words", b"hello".to_vec(), "not a WebAssembly file"),
        ("empty", Vec::new(), "not a WebAssembly file"),
        (
            "needy",
            echo_with(b"wasi:io/", b"acme:io/"),
            "imports `acme:io/",
        ),
    ];
    broken
        .iter()
        .for_each(|(name, bytes, _)| put(&pen, &format!("{name}.wasm"), bytes));
    let report = pen.run(&["list"]).fails(0, "is broken");
    for (name, _, reason) in broken {
        let file = format!("{name}.wasm");
        assert!(
            report
                .lines()
                .any(|line| line.contains(&file) && line.contains(reason)),
            "{report}"
        );
        pen.run(&["call", &format!("{name}_echo")]).fails(2, reason);
    }
    assert_eq!(pen.run(&["call", "echo", "text=hi"]).ok(), "hi\n");
}

#[test]
fn a_broken_file_is_not_blamed_for_another_plugins_tool() {
    let pen = Pen::with(ECHO);
    put(&pen, "e.wasm", b"");
    pen.run(&["call", "ecko"]).fails(2, "Did you mean `echo`?");
}

#[test]
fn plugins_present_at_launch_are_in_the_first_list() {
    let pen = Pen::with(WORDCOUNT);
    put(
        &pen,
        "echo.wasm",
        &echo_with(b"toolpen-manifest", b"some-other-stamp"),
    );
    empty_cache(&pen);
    let names = names(&pen.serve(&[]).tools());
    assert!(
        names.ends_with(&["echo".into(), "wordcount".into()]),
        "{names:?}"
    );
}

#[test]
fn listing_stamped_plugins_compiles_nothing() {
    let pen = Pen::with(ECHO);
    empty_cache(&pen);
    assert!(listed(&pen).contains(&"echo".into()));
    assert!(compiled(&pen).is_empty());
    pen.run(&["call", "echo", "text=hi"]).ok();
    assert_eq!(compiled(&pen).len(), 1);
}

#[test]
fn an_unstamped_plugin_is_described_once() {
    let pen = Pen::new();
    put(
        &pen,
        "echo.wasm",
        &echo_with(b"toolpen-manifest", b"some-other-stamp"),
    );
    empty_cache(&pen);
    assert!(listed(&pen).contains(&"echo".into()));
    fs::remove_file(&compiled(&pen)[0]).unwrap();
    assert!(listed(&pen).contains(&"echo".into()));
    assert!(compiled(&pen).is_empty());
}

#[test]
fn a_half_copied_file_loads_once_it_is_whole() {
    let pen = Pen::new();
    let mut client = pen.serve(&[]);
    let wasm = echo_bytes();
    put(&pen, "echo.wasm", &wasm[..wasm.len() / 2]);
    let mut call = || {
        client.request(
            "tools/call",
            json!({"name": "echo", "arguments": {"text": "hi"}}),
        )
    };
    eventually(|| {
        call()["error"]["message"]
            .as_str()?
            .contains("cut short")
            .then_some(())
    });

    put(&pen, "echo.wasm", &wasm);
    await_change(&mut client);
    assert_eq!(text(&client.call("echo", json!({"text": "hi"}))), "hi");
}

#[test]
fn a_call_in_flight_outlives_its_plugins_replacement_and_removal() {
    let pen = Pen::new();
    let mut client = pen.serve(&[]);
    assert!(!has(&mut client, "p_sleep"));
    let file = pen.install(PROBE, "p.wasm");
    await_change(&mut client);
    client.call("p_counter", json!({}));
    let in_flight = client.send_call("p_sleep", json!({"ms": 2000}));
    client.call("p_counter", json!({}));

    fs::rename(pen.install(ECHO, "next"), &file).unwrap();
    await_change(&mut client);
    assert!(has(&mut client, "p_echo") && !has(&mut client, "p_sleep"));
    fs::remove_file(file).unwrap();
    await_change(&mut client);
    assert!(!has(&mut client, "p_echo"));
    assert_eq!(text(&client.reply(in_flight)["result"]), "slept 2000 ms");
}

#[test]
#[ignore = "needs the wasm32-wasip2 target"]
fn a_plugin_built_elsewhere_appears_asks_and_is_remembered_until_it_changes() {
    let pen = Pen::new();
    pen.write("a.txt", "quiet");
    let sdk = repository().join("sdk/rust");
    pen.write(
        "shout/Cargo.toml",
        format!(
            "[package]\nname = 'shout'\nversion = '0.1.0'\nedition = '2024'\n\
             [lib]\ncrate-type = ['cdylib']\n[dependencies]\ntoolpen-sdk = {{ path = {sdk:?} }}"
        ),
    );
    pen.write(
        "shout/Cargo.lock",
        fs::read(repository().join("plugins/Cargo.lock")).unwrap(),
    );
    let install = |description: &str| {
        let source = r#"
            #[toolpen_sdk::tool(capabilities("read:{path}"))]
            fn shout(path: &str) -> std::io::Result<String> { Ok(std::fs::read_to_string(path)?.to_uppercase()) }
            toolpen_sdk::plugin!(shout);"#;
        pen.write("shout/src/lib.rs", format!("/// {description}{source}"));
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("guest");
        Run::of(
            pen.command(&["build", "shout", "--install"])
                .env("CARGO_TARGET_DIR", target),
            b"",
        )
        .ok();
    };
    let shout = |client: &mut Client| text(&client.call("shout", json!({"path": "a.txt"})));

    let mut client = pen.serve(&[]);
    install("Shouts a file.");
    await_change(&mut client);
    assert!(shout(&mut client).contains("needs      read:a.txt"));
    approve(&pen, &["--always"]);
    assert_eq!(shout(&mut client), "QUIET");

    let mut client = pen.serve(&[]);
    assert_eq!(shout(&mut client), "QUIET");
    install("Bellows a file.");
    await_change(&mut client);
    assert!(shout(&mut client).contains("has a new description: \"Bellows a file.\""));
}
