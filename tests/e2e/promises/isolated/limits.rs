//! Each limit on a call, just under and just over, in every kind of plugin.

use std::fs;

use serde_json::json;

use super::harness::Expect::{Done, Fails};
use super::harness::{
    COMMAND, Confined, Expect, Harness, KINDS, Kind, PREVIEW_1, SDK, TYPED, pen, steps,
};

const SMALL: &str = "limits = { memory = '8MiB', result = '64KiB', staged = '64KiB', staged_files = 20, open_files = 64 }";

/// A step that is within a limit, one that is over it, and the words that name the limit.
type Edge = (&'static str, &'static str, &'static str);

const EDGES: [Edge; 7] = [
    ("hog 6", "hog 8", "`memory`"),
    ("bytes 65500", "bytes 65537", "`result`"),
    ("fill 65536", "fill? 65537", "`staged`"),
    ("extend 65536", "extend? 65537", "`staged`"),
    ("extend 0", "extend? 1099511627776", "`staged`"),
    ("create 20", "create? 21", "`staged_files`"),
    ("open 64", "open 65", "`open_files`"),
];

/// What a guest can make the host allocate. Preview 1 cannot ask for these.
const EDGES_IN_THE_HOST: [Edge; 9] = [
    ("pollables 4090", "pollables 4097", "8192 handles"),
    ("directories 10", "directories 8193", "8192 handles"),
    ("poll 10000", "poll 20000", "8192 handles"),
    ("random 1048576", "random 1048577", "exceeds limit"),
    (
        "zeroes 65536 skip 4294967295",
        "zeroes 4294967295",
        "more zeroes",
    ),
    ("fields 45", "fields 70", "`memory`"),
    ("methods 4", "methods 9", "`memory`"),
    ("requests 3", "requests 4", "`memory`"),
    ("responses 3", "responses 4", "`memory`"),
];

fn try_edges(harness: &mut Harness, kinds: &[Kind], edges: &[Edge]) {
    for &(under, over, words) in edges {
        harness.table(kinds, &[(over, Fails(words)), (under, Done(""))]);
    }
}

const CRASHES: [(&str, Expect); 4] = [
    ("write a.txt panic on-purpose", Fails("on-purpose")),
    ("write a.txt recurse 0", Fails("it trapped")),
    ("write a.txt exit 1", Fails("exited with status 1")),
    ("cat a.txt", Done("alpha")),
];

#[test]
fn each_limit_holds_at_its_edge() {
    let mut harness = Harness::new(pen(SMALL));
    try_edges(&mut harness, &KINDS, &EDGES);
    harness.table(
        &[COMMAND, PREVIEW_1],
        &[("bytes 1000000000000", Fails("`result`"))],
    );
}

#[test]
fn the_defaults_hold_at_their_edges() {
    let edges = [
        ("hog 250", "hog 256", "256.0 MiB"),
        ("bytes 16777200", "bytes 16777217", "16.0 MiB"),
        (
            "extend 268435456 remove big",
            "extend? 268435457",
            "256.0 MiB",
        ),
        ("open 256", "open 257", "limit of 256"),
        ("methods 240", "methods 256", "256.0 MiB"),
    ];
    try_edges(&mut Harness::new(pen("")), &[TYPED], &edges);
}

#[test]
fn what_the_host_holds_for_a_guest_is_limited() {
    try_edges(
        &mut Harness::new(pen(SMALL)),
        &[SDK, TYPED, COMMAND],
        &EDGES_IN_THE_HOST,
    );
}

#[test]
fn a_result_far_over_the_limit_is_not_even_copied() {
    let config = "limits.result = '64KiB'";
    Harness::new(pen(config)).table(&[SDK], &[("bytes 3000000", Fails("handed over at once"))]);
}

#[test]
fn open_listings_count_as_memory() {
    let pen = pen("limits.memory = '2MiB'");
    (0..400).for_each(|name| drop(pen.write(&format!("crowd/{name:0250}"), "")));
    try_edges(
        &mut Harness::new(pen),
        &[SDK, TYPED, COMMAND],
        &[("listings 2", "listings 20", "`memory`")],
    );
}

#[test]
fn json_that_would_swell_in_the_host_counts_as_memory() {
    let mut harness = Harness::new(pen("limits.memory = '8MiB'"));
    harness.expect(
        "probe_json",
        json!({"item": "0", "times": 100_000}),
        Done("[0,0"),
    );
    harness.expect(
        "probe_json",
        json!({"item": "0", "times": 300_000}),
        Fails("to read its JSON passed the limit"),
    );
    harness.expect(
        "probe_json",
        json!({"item": json!(",".repeat(300_000)).to_string(), "times": 1}),
        Done(",,"),
    );
}

#[test]
fn a_crash_is_explained_and_the_server_goes_on() {
    let mut harness = Harness::new(pen(""));
    harness.table(&KINDS, &CRASHES);
    harness.table(
        &[SDK, TYPED],
        &[(
            "write a.txt exit 0",
            Fails("exited with status 0 before it replied"),
        )],
    );
}

#[test]
fn time_runs_out_in_the_guest_and_in_the_host() {
    let rows = [
        "write a.txt spin 0",
        "write a.txt sleep 220",
        "await nothing",
    ]
    .map(|row| (row, Fails("after 200ms")));
    Harness::new(pen("limits.timeout = '200ms'")).table(&KINDS, &rows);
    Harness::new(pen("")).table(&KINDS, &[("sleep 220", Done(""))]);
}

#[test]
fn the_memory_of_all_calls_is_limited_and_given_back() {
    let edges = [
        ("hog 16", "hog 24", "`total_memory`"),
        ("extend 0", "extend? 25165824", "`total_memory`"),
    ];
    let mut harness = Harness::new(pen("limits.total_memory = '24MiB'"));
    try_edges(&mut harness, &KINDS, &edges);
    try_edges(
        &mut harness,
        &[TYPED],
        &[("requests 7", "requests 12", "`total_memory`"); 3],
    );
}

#[test]
fn arguments_are_limited_in_size_and_depth() {
    let mut harness = Harness::new(pen("limits = { arguments = '1KiB', json_depth = 2 }"));
    let of_size =
        |size: usize| json!({"args": ["say", "x".repeat(size - r#"{"args":["say",""]}"#.len())]});
    for Kind { tool, .. } in KINDS {
        harness.expect(tool, of_size(1024), Done("xxx"));
        harness.expect(tool, of_size(1025), Fails("`arguments`"));
        harness.expect(tool, json!({"args": [[]]}), Fails("`json_depth`"));
    }
}

#[test]
fn the_end_of_what_a_guest_prints_is_kept() {
    let pen = pen("limits.console = '1KiB'");
    for (kind, noise) in KINDS
        .into_iter()
        .flat_map(|kind| [(kind, "noise 1024"), (kind, "noise 1025")])
    {
        let printed = format!("{:?}", pen.call(kind.tool, steps(noise), &[]));
        assert!(
            printed.contains(&"x".repeat(1024)) && !printed.contains(&"x".repeat(1025)),
            "{printed}"
        );
    }
}

#[test]
fn a_plugin_file_is_limited() {
    for Kind { plugin, .. } in KINDS {
        let pen = pen("");
        let size = fs::metadata(pen.home.join(format!("plugins/{plugin}.wasm")))
            .unwrap()
            .len();
        for (limit, is_over) in [(size - 1, true), (size, false)] {
            pen.config(&format!("limits.plugin_file = {limit}"));
            let run = pen.run(&["inspect", plugin]);
            assert_eq!(
                (run.code != Some(0), run.stderr.contains("`plugin_file`")),
                (is_over, is_over),
                "{run:?}"
            );
        }
    }
}

#[test]
fn each_stop_has_its_exit_code_and_its_word_in_the_log() {
    let pen = pen(SMALL);
    for (row, timeout, outcome) in [
        ("spin 0", "100ms", "timed_out"),
        ("hog 8", "1m", "over_limit"),
        ("panic 0", "1m", "trapped"),
    ] {
        for Kind { tool, .. } in KINDS {
            pen.call(tool, steps(row), &["--timeout", timeout])
                .fails(4, "changed no file");
            assert_eq!(pen.log().last().unwrap()["outcome"], outcome);
        }
    }
}

/// Each of these compiles anew, so the two smallest plugins stand for all.
#[test]
#[cfg(target_os = "linux")]
fn the_limits_hold_with_little_address_space_and_with_no_privileges() {
    for confined in [Confined::AddressSpace, Confined::Unprivileged] {
        let pen = pen(SMALL);
        let mut harness = Harness::confined(pen, confined);
        harness.table(&[TYPED, PREVIEW_1], &CRASHES);
        try_edges(&mut harness, &[TYPED, PREVIEW_1], &EDGES);
        harness.table(&[PREVIEW_1], &[("write a.txt cat a.txt", Done("defaced"))]);
    }
}
