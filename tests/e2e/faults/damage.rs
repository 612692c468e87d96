//! A cache or a store that is not as it was left.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::{MARK, mark, marking_pen, marks};
use crate::support::writes::write;
use crate::support::{ECHO, Pen, eventually, replaced};

/// Where SQLite keeps `user_version`.
const VERSION_OFFSET: u64 = 60;

fn pen_with_own_cache() -> Pen {
    let pen = Pen::with(ECHO);
    fs::remove_file(pen.home.join("cache")).unwrap();
    pen
}

fn entry(pen: &Pen, extension: &str) -> Option<PathBuf> {
    let mut paths = fs::read_dir(pen.home.join("cache"))
        .ok()?
        .map(|entry| entry.unwrap().path());
    paths.find(|path| path.extension().is_some_and(|it| it == extension))
}

fn store(pen: &Pen) -> PathBuf {
    pen.home.join("data/store.db")
}

fn overwrite(path: &Path, offset: u64, bytes: &[u8]) {
    File::options()
        .write(true)
        .open(path)
        .unwrap()
        .write_all_at(bytes, offset)
        .unwrap();
}

fn alter(path: &Path, from: &str, to: &str) {
    fs::write(path, replaced(fs::read(path).unwrap(), from, to)).unwrap();
}

#[test]
fn damaged_compiled_code_is_never_run_and_is_compiled_again() {
    let pen = pen_with_own_cache();
    let echo = || assert_eq!(pen.run(&["call", "echo", "text=hi"]).ok(), "hi\n");
    echo();
    let path = entry(&pen, "cwasm").unwrap();
    let whole = fs::read(&path).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 4] ^= 1;
    for damaged in [&flipped, &whole[..whole.len() / 2]] {
        fs::write(&path, damaged).unwrap();
        echo();
        assert!(fs::read(&path).unwrap() == whole);
    }
}

#[test]
fn a_damaged_cached_manifest_is_read_again() {
    let pen = pen_with_own_cache();
    let list = || pen.run(&["list", "--format", "json"]).ok();
    let listed = list();
    // A file is remembered only once it has been still for a moment.
    let path = eventually(|| Some(list()).and_then(|_| entry(&pen, "manifest")));
    alter(&path, "\"text\"", "\"test\"");
    assert_eq!(list(), listed);
}

#[test]
fn a_damaged_store_is_named_and_left_alone_and_can_be_restored_or_moved_aside() {
    let pen = marking_pen();
    pen.call(MARK, mark("kept"), &[]).ok();
    let whole = fs::read(store(&pen)).unwrap();
    let scrambled = [&whole[..4096], &vec![0xff; whole.len() - 4096]].concat();
    for damaged in [&b"junk".repeat(2000), &whole[..whole.len() / 2], &scrambled] {
        fs::write(store(&pen), damaged).unwrap();
        for command in [
            &["call", MARK, &mark("lost").to_string()][..],
            &["serve"],
            &["undo"],
        ] {
            let message = pen.run(command).fails(2, "store.db: it is damaged");
            assert!(
                message.contains("Restore it, or move it aside"),
                "{message}"
            );
        }
        assert!(fs::read(store(&pen)).unwrap() == damaged);
    }
    fs::write(store(&pen), whole).unwrap();
    assert_eq!(marks(&pen), ["kept".into()].into());

    fs::rename(store(&pen), pen.root.join("aside")).unwrap();
    pen.call(MARK, mark("anew"), &[]).ok();
}

#[test]
fn doctor_finds_damage_that_no_start_reads() {
    let pen = marking_pen();
    pen.call(
        "stateprobe_steps",
        json!({"steps": [{"fill": {"key": "large", "mib": 1}}]}),
        &[],
    )
    .ok();
    overwrite(&store(&pen), 1 << 19, &[0; 4096]);
    pen.run(&["list"]).ok();
    let report = pen.run(&["doctor"]).stdout;
    assert!(report.contains("store.db: it is damaged"), "{report}");
}

#[test]
fn damaged_contents_are_written_by_neither_an_approval_nor_an_undo() {
    let pen = Pen::project();
    pen.write("a.txt", "the first draft");
    let change = pen.commit(&[write("a.txt", "the second draft")]);
    let question = pen.propose(&[write("b.txt", "an approved text")]);
    let before = pen.snapshot();
    alter(&store(&pen), "first", "worst");
    alter(&store(&pen), "approved text", "approved test");
    pen.run(&["undo", &change])
        .fails(2, "store.db: it is damaged");
    pen.run(&["approve", &question])
        .fails(2, "store.db: it is damaged");
    assert_eq!(pen.snapshot(), before);
}

#[test]
fn a_store_from_a_newer_version_is_refused_and_left_alone() {
    let pen = marking_pen();
    pen.call(MARK, mark("kept"), &[]).ok();
    overwrite(&store(&pen), VERSION_OFFSET, &99_u32.to_be_bytes());
    // It has left WAL mode too, which this version must not set again.
    overwrite(&store(&pen), 18, &[1, 1]);
    let newer = fs::read(store(&pen)).unwrap();
    for command in [
        &["call", MARK, &mark("lost").to_string()][..],
        &["serve"],
        &["undo"],
    ] {
        pen.run(command)
            .fails(2, "a newer Toolpen wrote it (format 99). Upgrade Toolpen");
    }
    assert!(fs::read(store(&pen)).unwrap() == newer);
}
