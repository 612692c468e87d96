//! A `NAME.toml` that the user wrote or edited is never deleted or overwritten.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use super::{CHANGED, COMMAND, NARROW, WIDE, lockfile, read, refused, snapshot};
use crate::support::{Pen, repository};

const MINE: &str = "description = 'My notes'\ncapabilities = ['read:a.txt']";
const KEPT: &str = "your own";
const CONFLICT: &str = "notes.toml is a file that you wrote or edited";

const ADD: &[&str] = &["add", "notes.wasm", "--yes"];
const UPDATE: &[&str] = &["update", "--yes"];
const ROLLBACK: &[&str] = &["update", "notes", "--rollback", "--yes"];

/// The plugin's bytes, which an extra custom section makes different for each version.
fn wasm(version: u8) -> Vec<u8> {
    let mut wasm = fs::read(repository().join(COMMAND)).unwrap();
    wasm.extend([0, 3, 1, b'v', version]);
    wasm
}

/// Makes the workspace's `notes.wasm` this version, with this sidecar or none.
fn release(pen: &Pen, version: u8, sidecar: Option<&str>) {
    pen.write("notes.wasm", wasm(version));
    let path = pen.write("notes.toml", sidecar.unwrap_or_default());
    if sidecar.is_none() {
        fs::remove_file(path).unwrap();
    }
}

fn sidecar_path(pen: &Pen) -> PathBuf {
    pen.home.join("plugins/notes.toml")
}

/// Version 1 is added with the source's `sidecar`, and then the user saves their own.
fn customised(sidecar: Option<&str>) -> Pen {
    let pen = Pen::new();
    release(&pen, 1, sidecar);
    pen.run(ADD).ok();
    fs::write(sidecar_path(&pen), MINE).unwrap();
    pen
}

/// Writes `team.lock`, as another machine would that has this version.
fn team_lockfile(pen: &Pen, version: u8, sidecar: Option<&str>) -> Pen {
    let other = Pen::new();
    release(&other, version, sidecar);
    other.run(ADD).ok();
    pen.write("team.lock", lockfile(&other));
    other
}

#[track_caller]
fn assert_installed(pen: &Pen, version: u8, sidecar: Option<&str>) {
    assert!(fs::read(pen.home.join("plugins/notes.wasm")).unwrap() == wasm(version));
    let found = fs::read_to_string(sidecar_path(pen)).ok();
    assert_eq!(found.as_deref(), sidecar);
}

/// Checks that a command succeeds and mentions the user's file, and gives its stdout.
#[track_caller]
fn keeps(pen: &Pen, arguments: &[&str]) -> String {
    let run = pen.run(arguments);
    let notice = format!("{KEPT} {}", sidecar_path(pen).display());
    assert!(
        run.stdout.contains(&notice) || run.stderr.contains(&notice),
        "{run:?}"
    );
    run.ok()
}

#[test]
fn a_plugin_with_the_users_file_is_up_to_date_when_its_code_is() {
    for sidecar in [None, Some(NARROW)] {
        let pen = customised(sidecar);
        let before = snapshot(&pen);

        assert_eq!(keeps(&pen, &["sync"]), "notes is as locked.\n");
        assert_eq!(keeps(&pen, UPDATE), "notes is up to date.\n");
        assert!(!keeps(&pen, ADD).contains("It replaces"));

        release(&pen, 1, Some(WIDE));
        let run = pen.run(UPDATE);
        assert!(run.stderr.contains("in place of the source's"), "{run:?}");
        assert_eq!(run.ok(), "notes is up to date.\n");
        assert!(snapshot(&pen) == before);
    }
}

#[test]
fn an_update_and_its_rollback_hand_the_grants_to_the_plugin_that_really_loads() {
    for (first, second) in [(None, None), (Some(WIDE), Some(WIDE)), (Some(WIDE), None)] {
        let pen = customised(first);
        read(&pen).fails(3, "read:a.txt");
        pen.run(&["approve", &pen.question(), "--always"]).ok();

        release(&pen, 2, second);
        for (command, version) in [(UPDATE, 2), (ROLLBACK, 1), (ROLLBACK, 2)] {
            let shown = keeps(&pen, command);
            assert!(
                shown.contains("none of its tools") && shown.contains("inherits  read:a.txt"),
                "{shown}"
            );
            assert_installed(&pen, version, Some(MINE));
            assert_eq!(read(&pen).ok().trim(), "alpha");
        }
    }
}

#[test]
fn add_and_sync_keep_the_file_and_hand_over_nothing() {
    for sidecar in [None, Some(WIDE)] {
        let pen = customised(sidecar);
        pen.run(&["grant", "notes", "read:a.txt"]).ok();

        release(&pen, 2, sidecar);
        let shown = keeps(&pen, ADD);
        assert!(
            shown.contains("| My notes") && !shown.contains("read:b.txt"),
            "{shown}"
        );
        assert_installed(&pen, 2, Some(MINE));
        read(&pen).fails(3, CHANGED);

        fs::remove_file(pen.home.join("plugins/notes.wasm")).unwrap();
        assert_eq!(keeps(&pen, &["sync"]), "Installed notes.\n");
        assert_installed(&pen, 2, Some(MINE));

        let _other = team_lockfile(&pen, 3, sidecar);
        keeps(&pen, &["sync", "team.lock"]);
        assert_installed(&pen, 3, Some(MINE));
    }
}

#[test]
fn new_code_with_a_new_file_stops_until_the_user_moves_theirs() {
    for sidecar in [None, Some(NARROW)] {
        let pen = customised(sidecar);
        release(&pen, 2, Some(WIDE));
        let _other = team_lockfile(&pen, 2, Some(WIDE));
        for command in [UPDATE, ADD, &["sync", "team.lock"]] {
            refused(&pen, command, 2, CONFLICT);
        }

        fs::remove_file(sidecar_path(&pen)).unwrap();
        pen.run(UPDATE).ok();
        assert_installed(&pen, 2, Some(WIDE));

        // The source's first file was gone before the update, so only a sync can bring it back.
        let shown = pen.run(ROLLBACK).ok();
        assert_eq!(shown.contains("`toolpen sync`"), sidecar.is_some());
        assert_installed(&pen, 1, None);
        release(&pen, 1, sidecar);
        pen.run(&["sync"]).ok();
        assert_installed(&pen, 1, sidecar);
    }
}

#[test]
fn a_rollback_does_not_overwrite_an_edit_that_was_made_since_the_update() {
    let pen = Pen::new();
    release(&pen, 1, Some(NARROW));
    pen.run(ADD).ok();
    release(&pen, 2, Some(WIDE));
    pen.run(UPDATE).ok();

    fs::write(sidecar_path(&pen), MINE).unwrap();
    refused(&pen, ROLLBACK, 2, CONFLICT);

    fs::remove_file(sidecar_path(&pen)).unwrap();
    pen.run(ROLLBACK).ok();
    assert_installed(&pen, 1, Some(NARROW));
}

#[test]
fn a_file_that_the_new_version_cannot_load_with_is_named() {
    let pen = customised(None);
    release(&pen, 2, None);
    fs::write(sidecar_path(&pen), "[tools.gone]").unwrap();
    refused(&pen, UPDATE, 2, "notes.toml. Edit that file");

    pen.write("notes.wasm", &wasm(2)[..1000]);
    assert!(!pen.run(UPDATE).fails(2, "cut short").contains(KEPT));

    release(&pen, 2, None);
    fs::remove_file(sidecar_path(&pen)).unwrap();
    fs::create_dir(sidecar_path(&pen)).unwrap();
    refused(&pen, UPDATE, 2, "notes.toml. Fix that file");
    keeps(&pen, &["remove", "notes"]);
}

#[test]
fn remove_leaves_the_file_for_the_next_plugin_of_that_name() {
    for sidecar in [None, Some(NARROW)] {
        let pen = customised(sidecar);
        keeps(&pen, &["remove", "notes"]);
        assert!(!pen.home.join("plugins/notes.wasm").exists());

        release(&pen, 2, Some(WIDE));
        refused(&pen, ADD, 2, CONFLICT);

        release(&pen, 2, None);
        assert!(keeps(&pen, ADD).contains("| My notes"));
        assert_installed(&pen, 2, Some(MINE));
    }
}

#[test]
fn a_link_is_the_users_even_with_the_sources_contents() {
    let pen = customised(Some(NARROW));
    let target = pen.write("dotfiles/notes.toml", NARROW);
    fs::remove_file(sidecar_path(&pen)).unwrap();
    symlink(&target, sidecar_path(&pen)).unwrap();

    release(&pen, 2, Some(NARROW));
    pen.run(UPDATE).ok();
    release(&pen, 3, Some(WIDE));
    refused(&pen, UPDATE, 2, CONFLICT);
    keeps(&pen, &["remove", "notes"]);

    assert!(sidecar_path(&pen).is_symlink());
    assert_eq!(fs::read_to_string(target).unwrap(), NARROW);
}

#[test]
fn a_file_that_the_user_never_touched_follows_the_source() {
    let pen = Pen::new();
    release(&pen, 1, Some(NARROW));
    pen.run(ADD).ok();

    release(&pen, 2, None);
    assert!(!pen.run(UPDATE).ok().contains(KEPT));
    assert_installed(&pen, 2, None);
    pen.run(ROLLBACK).ok();
    assert_installed(&pen, 1, Some(NARROW));

    pen.run(&["remove", "notes"]).ok();
    assert!(!sidecar_path(&pen).exists());
}
