//! Files and input as editors, shells and other systems save them.

use std::fs;

use serde_json::json;

use crate::support::{ECHO, Pen, Run, repository};

const TEXT: &str = "first\nZoë in Köln\nneedle\nlast\n";

/// Turns text into the bytes of a file.
type Save = fn(&str) -> Vec<u8>;

/// Every format that Toolpen reads may be saved in these ways.
const UTF8: [Save; 4] = [
    |text| text.replace('\n', "\r\n").into(),
    |text| format!("\u{feff}{text}").into(),
    |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
    |text| text.trim_end().into(),
];
const OTHERS: [Save; 3] = [
    |text| {
        utf16(&text.replace('\n', "\r\n"))
            .flat_map(u16::to_le_bytes)
            .collect()
    },
    |text| utf16(text).flat_map(u16::to_be_bytes).collect(),
    latin1,
];

fn utf16(text: &str) -> impl Iterator<Item = u16> {
    [0xfeff].into_iter().chain(text.encode_utf16())
}

fn latin1(text: &str) -> Vec<u8> {
    text.chars()
        .map(|character| u8::try_from(character).unwrap())
        .collect()
}

fn patch(chunk: &str) -> String {
    format!("*** Begin Patch\n*** Update File: f\n{chunk}\n*** End Patch\n")
}

#[test]
fn a_file_is_read_searched_and_edited_however_it_was_saved() {
    let pen = Pen::new();
    let edits = [
        (
            "edit_file",
            json!({"path": "f", "old": "needle\nlast", "new": "a\nb\nlast"}),
        ),
        (
            "apply_patch",
            json!({"input": patch("-needle\n+a\n+b\n last")}),
        ),
    ];
    for save in UTF8.into_iter().chain(OTHERS) {
        let file = pen.write("f", save(TEXT));
        let read = pen.run(&["call", "read_file", "path=f"]).ok();
        let is_warned = read.contains("Zo\u{fffd} in") && read.contains("not UTF-8");
        assert!(
            read.lines().eq(TEXT.lines()) || (is_warned && save(TEXT) == latin1(TEXT)),
            "{read:?}"
        );
        let found = pen.run(&["call", "grep", "pattern=^(first|last)$"]).ok();
        assert!(found.lines().eq(["f:1:first", "f:4:last"]), "{found:?}");

        for (tool, arguments) in &edits {
            pen.write("f", save(TEXT));
            pen.call(tool, arguments.clone(), &["--yes"]).ok();
            assert_eq!(
                fs::read(&file).unwrap(),
                save(&TEXT.replace("needle", "a\nb")),
                "{tool}"
            );
        }
    }
}

#[test]
fn an_edit_never_mixes_encodings_or_saves_a_stand_in_for_a_byte() {
    let pen = Pen::new();
    let file = pen.write("f", latin1(TEXT));
    let copied = patch("-Zo\u{fffd} in K\u{fffd}ln\n+Zo\u{fffd} in Bonn");
    pen.call("apply_patch", json!({"input": copied}), &["--yes"])
        .fails(1, "not UTF-8");
    pen.call(
        "edit_file",
        json!({"path": "f", "old": "last", "new": "café"}),
        &["--yes"],
    )
    .fails(1, "not UTF-8");
    assert_eq!(fs::read(&file).unwrap(), latin1(TEXT));

    let quoted = patch(" Zo\u{fffd} in K\u{fffd}ln\n-needle");
    pen.call("apply_patch", json!({"input": quoted}), &["--yes"])
        .ok();
    assert_eq!(
        fs::read(&file).unwrap(),
        latin1(&TEXT.replace("needle\n", ""))
    );
}

#[test]
fn a_patch_applies_however_it_and_the_files_accents_were_saved() {
    let pen = Pen::new();
    for save in UTF8 {
        let file = pen.write("f", "Zoe\u{308}\na\n");
        let input = String::from_utf8(save(&patch(" Zo\u{eb}\n-a\n+b"))).unwrap();
        pen.call("apply_patch", json!({"input": input}), &["--yes"])
            .ok();
        assert_eq!(fs::read_to_string(file).unwrap(), "Zoe\u{308}\nb\n");
    }
}

#[test]
fn a_match_is_found_at_the_end_of_a_file_of_any_size() {
    let pen = Pen::new();
    // Around the most that the plugin reads at once.
    for (name, size) in [
        ("a", (256 << 10) - 1),
        ("b", 256 << 10),
        ("c", (256 << 10) + 3),
        ("d", 1 << 20),
    ] {
        pen.write(name, "x".repeat(size - "\nneedle".len()) + "\nneedle");
    }
    assert_eq!(
        pen.run(&["call", "grep", "pattern=needle"]).ok(),
        "a:2:needle\nb:2:needle\nc:2:needle\nd:2:needle\n"
    );
}

#[test]
fn an_ignore_file_holds_from_its_first_line_to_its_last() {
    let pen = Pen::new();
    for path in ["café.txt", "built/a.txt", "kept.txt"] {
        pen.write(path, "");
    }
    for save in UTF8 {
        pen.write(".gitignore", save("café.txt\nbuilt/\n"));
        assert_eq!(
            pen.run(&["call", "find_files", "pattern=*.txt"]).ok(),
            "kept.txt\n"
        );
    }
}

#[test]
fn arguments_on_stdin_must_be_utf8_and_nothing_more() {
    let pen = Pen::with(ECHO);
    let echo = |save: Save| {
        Run::of(
            &mut pen.command(&["call", "echo", "-"]),
            &save("{\n  \"text\": \"Zoë\"\n}\n"),
        )
    };
    for save in UTF8 {
        assert_eq!(echo(save).ok(), "Zoë\n");
    }
    for save in OTHERS {
        echo(save).fails(2, "UTF-8");
    }
}

#[test]
fn so_must_the_config() {
    let pen = Pen::new();
    let list = |save: Save| {
        pen.write("c.toml", save("[toolsets]\n'café' = ['grep']\n"));
        pen.run(&["list", "--config", "c.toml", "--toolset", "café"])
    };
    for save in UTF8 {
        assert!(list(save).ok().contains("grep"));
    }
    for (save, line) in OTHERS.into_iter().zip([1, 1, 2]) {
        list(save).fails(2, &format!("c.toml: line {line} is not UTF-8"));
    }
}

#[test]
fn a_lockfile_is_followed_after_a_checkout_on_windows() {
    let first = Pen::new();
    first
        .run(&["add", repository().join(ECHO).to_str().unwrap(), "--yes"])
        .ok();
    let lockfile = fs::read_to_string(first.home.join("toolpen.lock")).unwrap();
    for save in UTF8 {
        let pen = Pen::new();
        pen.write("toolpen.lock", save(&lockfile));
        pen.run(&["sync", "toolpen.lock"]).ok();
        assert!(pen.home.join("plugins/echo.wasm").exists());
    }
}
