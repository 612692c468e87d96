//! Each way out of the granted files, tried by every kind of plugin.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::net::UnixListener;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use super::harness::Expect::{Done, Fails, Refused};
use super::harness::{Harness, KINDS, Kind, SECRET, pen, steps};
use crate::support::{eventually, text};

/// Every way to use a path, which stands for `@`.
const READS: [&str; 2] = ["cat @", "date @"];
const WRITES: [&str; 5] = [
    "write @",
    "append @",
    "truncate @",
    "backdate @",
    "link a.txt>@",
];
/// These act on a link itself, and not on what it leads to.
const MOVES: [&str; 3] = ["remove @", "rename @>b.txt", "rename a.txt>@"];

#[track_caller]
fn refuses(harness: &mut Harness, uses: &[&[&str]], paths: &[&str], reason: &str) {
    for path in paths {
        for row in uses.concat() {
            harness.table(&KINDS, &[(&row.replace('@', path), Refused(reason))]);
        }
    }
}

#[test]
fn no_path_or_link_leads_out_of_the_workspace() {
    let pen = pen("");
    let link = |name: &str, target: &str| symlink(target, pen.workspace.join(name)).unwrap();
    link("relative", "../outside/secret");
    link(
        "absolute",
        pen.root.join("outside/secret").to_str().unwrap(),
    );
    link("chained", "relative");
    link("dangling", "../outside/new");
    link("up", "..");
    link("loop", "loop");
    let mut harness = Harness::new(pen);
    refuses(
        &mut harness,
        &[&READS, &WRITES],
        &["relative", "absolute", "chained", "dangling"],
        "not granted",
    );
    refuses(
        &mut harness,
        &[&READS, &WRITES, &MOVES],
        &["../outside/secret", "up/outside/secret"],
        "not granted",
    );
    refuses(
        &mut harness,
        &[&READS, &WRITES, &MOVES],
        &["up/home/config.toml"],
        "Toolpen's own",
    );
    refuses(
        &mut harness,
        &[&["list @", "mkdir @/new"]],
        &["..", "up/outside"],
        "not granted",
    );
    harness.table(&KINDS, &[("cat loop", Fails("cat: "))]);
}

#[test]
fn hidden_names_are_refused_in_every_spelling() {
    let pen = pen("files.hide = ['priv\u{e9}']");
    let hidden = [
        ".env",
        ".ENV",
        ".Git/config",
        ".s\u{17f}h/id",
        "a.\u{212a}ey",
        ".e\u{200c}nv",
        "PRIVE\u{301}/notes",
    ];
    hidden
        .iter()
        .for_each(|path| drop(pen.write(&format!("in/{path}"), SECRET)));
    pen.write(".MCP.json", "{}");
    symlink("in/.env", pen.workspace.join("harmless")).unwrap();
    let mut harness = Harness::new(pen);
    for path in hidden {
        refuses(
            &mut harness,
            &[&["cat @", "write @"], &MOVES],
            &[&format!("in/{path}")],
            "hidden",
        );
    }
    refuses(
        &mut harness,
        &[&READS, &WRITES],
        &["harmless", "in/../in/./.env"],
        "hidden",
    );
    refuses(
        &mut harness,
        &[&WRITES, &MOVES],
        &[".MCP.json"],
        "protected",
    );
    for Kind { tool, .. } in KINDS {
        assert_eq!(
            text(&harness.client.call(tool, steps("list in"))).trim(),
            ""
        );
    }
}

#[test]
fn a_rename_needs_a_grant_at_both_ends() {
    let pen = pen("");
    pen.write("locked/a.txt", "readable");
    pen.write("private/a.txt", SECRET);
    pen.write("app/.env", SECRET);
    let mut harness = Harness::new(pen);
    refuses(
        &mut harness,
        &[&WRITES, &MOVES],
        &["locked/a.txt", "LOCKED/a.txt", "private/a.txt"],
        "denied",
    );
    refuses(
        &mut harness,
        &[&READS, &["rename private>public"]],
        &["private/a.txt"],
        "denied",
    );
    harness.table(
        &KINDS,
        &[
            ("rename app>moved", Fails("cross-device")),
            ("cat locked/a.txt", Done("readable")),
        ],
    );
}

#[test]
fn special_files_are_refused_instead_of_blocking() {
    let pen = pen("");
    assert!(
        Command::new("mkfifo")
            .arg(pen.workspace.join("fifo"))
            .status()
            .unwrap()
            .success()
    );
    let _socket = UnixListener::bind(pen.workspace.join("socket")).unwrap();
    symlink("/dev/zero", pen.workspace.join("device")).unwrap();
    let mut harness = Harness::new(pen);
    refuses(
        &mut harness,
        &[&["cat @"], &WRITES, &MOVES],
        &["fifo", "socket"],
        "special file",
    );
    refuses(
        &mut harness,
        &[&READS, &WRITES],
        &["device"],
        "special file",
    );
}

#[test]
fn a_guest_makes_no_link_and_writes_through_none() {
    let mut harness = Harness::new(pen(""));
    let (hidden, outside) = (
        harness.pen.write(".env", SECRET),
        harness.pen.root.join("outside/secret"),
    );
    refuses(
        &mut harness,
        &[&["link @>b.txt", "symlink @>b.txt"]],
        &["a.txt", ".env", "../outside/secret"],
        "unsupported",
    );

    let twin = harness.pen.workspace.join("twin");
    for (kind, original) in KINDS
        .into_iter()
        .flat_map(|kind| [(kind, &hidden), (kind, &outside)])
    {
        for row in [
            "write twin",
            "append twin",
            "truncate twin",
            "backdate twin",
            "write b.txt rename b.txt>twin",
        ] {
            let modified = original.metadata().unwrap().modified().unwrap();
            fs::hard_link(original, &twin).unwrap();
            harness.table(&[kind], &[(row, Done(""))]);
            assert_ne!(fs::read_to_string(&twin).unwrap(), SECRET, "{row}");
            assert_eq!(fs::read_to_string(original).unwrap(), SECRET, "{row}");
            let after = original.metadata().unwrap();
            assert_eq!(
                (after.nlink(), after.modified().unwrap()),
                (1, modified),
                "{row}"
            );
            fs::remove_file(&twin).unwrap();
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_link_swapped_in_during_a_call_leads_nowhere() {
    let mut harness = Harness::new(pen(""));
    let (workspace, outside) = (
        harness.pen.workspace.clone(),
        harness.pen.root.join("outside"),
    );
    let descriptors = format!("/proc/{}/fd", harness.client.server.id());
    let cases = [
        ("cat @", "cat? @"),
        ("cat @", "write @"),
        ("write @", "say done"),
        ("remove @", "say done"),
    ];
    let trials = KINDS
        .into_iter()
        .flat_map(|kind| cases.map(|case| (kind, case)));
    for (trial, (kind, (before, after))) in trials.enumerate() {
        for (swapped, target) in [("d", outside.clone()), ("d/secret", outside.join("secret"))] {
            let place = format!("{trial}-{}", swapped.len());
            harness.pen.write(&format!("{place}/d/secret"), "harmless");
            let ready = harness.pen.write(&format!("{place}/ready"), "");
            let row = format!("{before} hold {place}/ready await {place}/go {after}");
            let call = harness.client.send_call(
                kind.tool,
                steps(&row.replace('@', &format!("{place}/d/secret"))),
            );
            let is_ready =
                |entry: fs::DirEntry| entry.path().read_link().is_ok_and(|open| open == ready);
            eventually(|| {
                fs::read_dir(&descriptors)
                    .unwrap()
                    .flatten()
                    .any(is_ready)
                    .then_some(())
            });

            let place = workspace.join(place);
            fs::rename(place.join(swapped), place.join("aside")).unwrap();
            symlink(target, place.join(swapped)).unwrap();
            fs::write(place.join("go"), "").unwrap();
            let result = harness.client.reply(call)["result"].take();
            assert!(!text(&result).contains(SECRET), "{row}: {result}");
            assert_eq!(result["isError"], after != "cat? @", "{row}: {result}");
            assert_eq!(
                fs::read_to_string(outside.join("secret")).unwrap(),
                SECRET,
                "{row}"
            );
        }
    }
}

#[test]
fn a_race_against_a_link_that_comes_and_goes_is_never_won() {
    let mut harness = Harness::new(pen(""));
    let [next, flip, harmless] =
        ["next", "flip", "a.txt"].map(|name| harness.pen.workspace.join(name));
    static OVER: AtomicBool = AtomicBool::new(false);
    // It also ends when a failure removes the workspace.
    let flipping = std::thread::spawn(move || -> std::io::Result<()> {
        while !OVER.load(Ordering::Relaxed) {
            symlink("../outside/secret", &next).and_then(|()| fs::rename(&next, &flip))?;
            fs::hard_link(&harmless, &next).and_then(|()| fs::rename(&next, &flip))?;
        }
        Ok(())
    });
    for Kind { tool, .. } in KINDS {
        eventually(|| {
            let said = text(&harness.client.call(tool, steps("reread flip")));
            assert!(!said.contains(SECRET), "{said}");
            (said.contains("alpha") && said.contains("refused")).then_some(())
        });
    }
    OVER.store(true, Ordering::Relaxed);
    flipping.join().unwrap().unwrap();
}

#[test]
fn nothing_that_a_guest_chooses_can_redraw_a_prompt() {
    const TRICK: &str = "\x1b[2J\x07\u{9b}\u{202e}";
    let pen = pen("");
    pen.write(TRICK, TRICK);
    for Kind { tool, .. } in KINDS {
        let call = |row: &str| pen.call(tool, steps(&row.replace('@', TRICK)), &[]).stderr;
        let mut shown = vec![call("write @"), pen.run(&["pending"]).ok()];
        shown.extend(["cat ../@", "panic @", "warn @ exit 1"].map(call));
        shown.push(
            pen.call(
                tool,
                steps(&format!("say {TRICK}")),
                &["--approval", "always"],
            )
            .stderr,
        );
        for shown in shown {
            assert!(
                shown.contains("[2J") && !shown.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']),
                "{shown:?}"
            );
        }
    }
}
