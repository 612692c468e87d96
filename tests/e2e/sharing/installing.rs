//! `toolpen add`, `update`, `remove` and `sync`.

use std::fs;

use minisign::{KeyAlgorithm, KeyPair};
use serde_json::json;

use super::{CHANGED, COMMAND, NARROW, WIDE, add, count, lockfile, offer, read, refused, snapshot};
use crate::support::registry::{PASSWORD, Registry};
use crate::support::{ECHO, Pen, STATEPROBE, WORDCOUNT, repository};

/// `publish` makes the workspace's `notes.wasm` what `source` leads to.
fn life_of_a_plugin(pen: &Pen, other: &Pen, source: &str, publish: impl Fn()) {
    offer(pen, "notes", COMMAND, NARROW);
    publish();
    assert!(refused(pen, &["add", source], 3, "--yes").contains("requests read:a.txt"));
    pen.run(&["add", source, "--yes"]).ok();
    read(pen).fails(3, "read:a.txt");
    pen.run(&["approve", &pen.question(), "--always"]).ok();
    assert_eq!(read(pen).ok().trim(), "alpha");
    assert!(pen.run(&["update"]).ok().contains("up to date"));
    let first = snapshot(pen);

    offer(pen, "notes", COMMAND, WIDE);
    publish();
    let shown = refused(pen, &["update"], 3, "--yes");
    assert!(
        shown.contains("now requests read:b.txt") && shown.contains("inherits  read:a.txt"),
        "{shown}"
    );
    read(pen).ok();

    pen.run(&["update", "notes", "--yes"]).ok();
    assert!(
        pen.log()
            .iter()
            .any(|entry| entry["event"] == "update" && entry["by"] == json!(["--yes"]))
    );
    let asked = read(pen).fails(3, "read:b.txt");
    assert!(
        !asked.contains(CHANGED) && !asked.contains("read:a.txt"),
        "{asked}"
    );

    fs::remove_file(pen.workspace.join("notes.wasm")).unwrap();
    refused(pen, &["update", "notes", "--rollback"], 3, "--yes");
    pen.run(&["update", "notes", "--rollback", "--yes"]).ok();
    assert!(snapshot(pen) == first);
    read(pen).ok();

    offer(pen, "notes", COMMAND, NARROW);
    assert!(!lockfile(pen).contains("read:") && !lockfile(pen).contains(PASSWORD));
    other
        .run(&["sync", pen.home.join("toolpen.lock").to_str().unwrap()])
        .ok();
    assert!(snapshot(other) == first);
    read(other).fails(3, "read:a.txt");
}

#[test]
fn a_plugin_is_added_updated_rolled_back_and_synced() {
    life_of_a_plugin(&Pen::new(), &Pen::new(), "notes.wasm", || ());
}

#[test]
#[ignore = "needs docker-registry"]
fn so_it_is_through_a_registry_with_and_without_a_password() {
    for (registry, has_password) in [
        (Registry::start(), false),
        (Registry::with_password(), true),
    ] {
        let (pen, other, source) = (Pen::new(), Pen::new(), registry.reference("acme/notes:1"));
        if has_password {
            refused(&pen, &["add", &source, "--yes"], 2, "401");
            registry.log_in(&pen, PASSWORD);
            registry.log_in(&other, PASSWORD);
        }
        refused(&pen, &["add", &source, "--yes"], 2, "404");
        life_of_a_plugin(&pen, &other, &source, || {
            drop(pen.run(&["publish", "notes.wasm", &source]).ok())
        });
    }
}

#[test]
fn bad_input_changes_nothing() {
    let pen = Pen::new();
    add(&pen, "notes", COMMAND, NARROW);
    let echo = fs::read(repository().join(ECHO)).unwrap();
    pen.write("echo.wasm", &echo);
    refused(
        &pen,
        &["add", "echo.wasm", "--yes", "--sha256", &"0".repeat(64)],
        2,
        "wrong digest",
    );
    refused(
        &pen,
        &["add", "echo.wasm", "--yes", "--name", "../echo"],
        2,
        "cannot name a plugin",
    );
    refused(&pen, &["add", "absent.wasm", "--yes"], 2, "no such file");
    refused(
        &pen,
        &["update", "notes", "--rollback", "--yes"],
        2,
        "no earlier version",
    );
    refused(&pen, &["remove", "absent"], 2, "no plugin");
    let built_in = pen.run(&["inspect", "read_file"]).ok();
    refused(
        &pen,
        &[
            "add",
            "echo.wasm",
            "--yes",
            "--name",
            built_in.split(' ').next().unwrap(),
        ],
        2,
        "built-in",
    );

    pen.write("notes.toml", "capabilities = 3");
    refused(&pen, &["update", "--yes"], 2, ".toml file");
    pen.write("notes.wasm", &echo[..echo.len() / 2]);
    refused(&pen, &["update", "--yes"], 2, "cut short");
    pen.config("[limits]\nplugin_file = \"1KiB\"");
    refused(
        &pen,
        &["add", "echo.wasm", "--yes"],
        2,
        "larger than the limit",
    );
}

#[test]
fn a_change_that_cannot_be_audited_is_taken_back() {
    let pen = Pen::new();
    add(&pen, "notes", COMMAND, NARROW);
    offer(&pen, "notes", COMMAND, WIDE);
    fs::remove_file(pen.home.join("data/audit.jsonl")).unwrap();
    fs::create_dir(pen.home.join("data/audit.jsonl")).unwrap();
    refused(
        &pen,
        &["add", "notes.wasm", "--yes", "--name", "other"],
        2,
        "audit",
    );
    refused(&pen, &["update", "--yes"], 2, "audit");
    refused(&pen, &["remove", "notes"], 2, "audit");
}

#[test]
fn every_way_of_installing_is_logged() {
    let pen = Pen::new();
    add(&pen, "notes", COMMAND, NARROW);
    for command in [&["sync"][..], &["update", "--yes"]] {
        fs::remove_file(pen.home.join("plugins/notes.wasm")).unwrap();
        pen.run(command).ok();
        pen.run(command).ok();
    }
    let logged: Vec<_> = pen
        .log()
        .iter()
        .map(|entry| json!([entry["event"], entry["plugin"], entry["by"][0]]))
        .collect();
    assert_eq!(
        logged,
        ["--yes", "toolpen sync", "--yes"].map(|by| json!(["install", "notes", by]))
    );
}

#[test]
fn a_lockfile_that_is_a_link_stays_one() {
    let pen = Pen::new();
    std::os::unix::fs::symlink(
        pen.root.join("dotfiles.lock"),
        pen.home.join("toolpen.lock"),
    )
    .unwrap();
    add(&pen, "notes", COMMAND, NARROW);
    assert!(
        fs::read_to_string(pen.root.join("dotfiles.lock"))
            .unwrap()
            .contains("[plugins.notes]")
    );
}

#[test]
fn sync_verifies_everything_before_it_installs_anything() {
    let (pen, other) = (Pen::new(), Pen::new());
    add(&pen, "first", ECHO, "");
    add(&pen, "notes", COMMAND, NARROW);
    let (lock, sync) = (lockfile(&pen), ["sync", "team.lock"]);
    other.write("team.lock", lock.replace("format = 1", "format = 2"));
    refused(&other, &sync, 2, "format 2");
    other.write(
        "team.lock",
        lock.replace("plugins.notes", "plugins.\"../notes\""),
    );
    refused(&other, &sync, 2, "cannot name a plugin");

    other.write(
        "team.lock",
        format!("\u{feff}{}", lock.replace('\n', "\r\n")),
    );
    offer(&pen, "notes", COMMAND, WIDE);
    refused(&other, &sync, 2, "not the one that was locked");
    offer(&pen, "notes", WORDCOUNT, NARROW);
    refused(&other, &sync, 2, "wrong digest");
    offer(&pen, "notes", COMMAND, NARROW);
    other.run(&sync).ok();

    fs::write(other.home.join("plugins/first.wasm"), "damaged").unwrap();
    assert_eq!(
        other.run(&["sync"]).ok(),
        "Installed first.\nnotes is as locked.\n"
    );
    assert!(snapshot(&other) == snapshot(&pen));
}

#[test]
fn a_pinned_key_refuses_unsigned_and_differently_signed_versions() {
    let pen = Pen::new();
    let [ours, theirs] =
        [(); 2].map(|()| KeyPair::generate_unencrypted_keypair(KeyAlgorithm::Ed25519).unwrap());
    let release = |plugin: &str, pair: &KeyPair| {
        let wasm = fs::read(repository().join(plugin)).unwrap();
        pen.write("notes.wasm", &wasm);
        pen.write(
            "notes.wasm.minisig",
            minisign::sign(None, &pair.sk, &wasm[..], None, None)
                .unwrap()
                .into_string(),
        )
    };
    release(ECHO, &ours);
    refused(
        &pen,
        &[
            "add",
            "notes.wasm",
            "--yes",
            "--key",
            &theirs.pk.to_base64(),
        ],
        2,
        "different key",
    );
    pen.run(&["add", "notes.wasm", "--yes", "--key", &ours.pk.to_base64()])
        .ok();

    let signature = release(WORDCOUNT, &theirs);
    refused(&pen, &["update", "--yes"], 2, "different key");
    fs::remove_file(signature).unwrap();
    refused(&pen, &["update", "--yes"], 2, "not signed");
    refused(&pen, &["add", "notes.wasm", "--yes"], 2, "not signed");
    pen.write("keyless.lock", lockfile(&pen).replace("key =", "# key ="));
    refused(&pen, &["sync", "keyless.lock"], 2, "pinned here");
    release(WORDCOUNT, &ours);
    pen.run(&["update", "--yes"]).ok();
}

#[test]
fn only_an_update_hands_on_config_grants_even_if_they_were_never_used() {
    let second = format!("{NARROW} # second");
    for table in ["plugins", "tools"] {
        for way in ["add", "remove", "sync", "update"] {
            let (pen, other) = (Pen::new(), Pen::new());
            pen.config(&format!("[{table}.notes]\nallow = [\"read:a.txt\"]"));
            add(&pen, "notes", COMMAND, NARROW);
            match way {
                "add" => add(&pen, "notes", COMMAND, &second),
                "remove" => {
                    pen.run(&["remove", "notes"]).ok();
                    add(&pen, "notes", COMMAND, &second);
                }
                "sync" => {
                    add(&other, "notes", COMMAND, &second);
                    pen.run(&["sync", other.home.join("toolpen.lock").to_str().unwrap()])
                        .ok();
                }
                _ => {
                    offer(&pen, "notes", COMMAND, &second);
                    assert!(
                        pen.run(&["update", "--yes"])
                            .ok()
                            .contains("inherits  read:a.txt (by the config)")
                    );
                    read(&pen).ok();
                    continue;
                }
            }
            read(&pen).fails(3, CHANGED);
        }
    }
}

#[test]
fn remove_takes_grants_along_and_asks_about_state() {
    let pen = Pen::new();
    add(&pen, "counter", STATEPROBE, "");
    pen.run(&["grant", "counter", "read:."]).ok();
    assert_eq!(count(&pen).ok().trim(), "1");
    refused(&pen, &["remove", "counter"], 3, "--keep-state");
    pen.run(&["remove", "counter", "--keep-state"]).ok();
    assert!(!pen.run(&["grants"]).ok().contains("counter") && !lockfile(&pen).contains("counter"));
    assert_eq!(snapshot(&pen).len(), 1);
    add(&pen, "counter", STATEPROBE, "");
    assert_eq!(count(&pen).ok().trim(), "2");

    offer(&pen, "counter", STATEPROBE, "# second");
    assert!(
        pen.run(&["update", "--yes"])
            .ok()
            .contains("its stored state")
    );
    assert_eq!(count(&pen).ok().trim(), "3");

    pen.run(&["remove", "counter", "--keep-state"]).ok();
    add(&pen, "counter", STATEPROBE, "# another plugin");
    count(&pen).fails(3, CHANGED);
    pen.run(&["remove", "counter", "--delete-state"]).ok();
    assert!(pen.pending().is_empty());
    add(&pen, "counter", STATEPROBE, "# another plugin");
    assert_eq!(count(&pen).ok().trim(), "1");
}

#[test]
fn a_plugins_words_are_escaped_and_set_apart() {
    let pen = Pen::new();
    offer(
        &pen,
        "notes",
        COMMAND,
        r#"description = "Notes\u001b[2J\n  signed    by us""#,
    );
    let shown = refused(&pen, &["add", "notes.wasm"], 3, "--yes");
    assert!(
        !shown.contains('\u{1b}') && shown.contains("|   signed    by us"),
        "{shown}"
    );
}

#[test]
fn commands_at_once_lose_no_entry() {
    let pen = Pen::new();
    let names = ["a", "b", "c", "d"];
    std::thread::scope(|scope| {
        for name in names {
            let pen = &pen;
            scope.spawn(move || add(pen, name, ECHO, ""));
        }
    });
    assert_eq!(lockfile(&pen).matches("[plugins.").count(), names.len());
}
