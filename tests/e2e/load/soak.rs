//! Mixed calls to one server, one in ten misbehaving, while a plugin is replaced again and again.
//!
//! `SOAK_CALLS` says how many, and `TOOLPEN` names another binary to run them on. A million:
//!
//! ```text
//! cargo build --release
//! SOAK_CALLS=1000000 TOOLPEN=target/release/toolpen cargo test --test e2e soak -- --nocapture
//! ```

use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use serde_json::{Value, json};

use crate::support::{Client, ECHO, PROBE, Pen, STATEPROBE, binary, eventually, replaced, text};

/// Calls in flight at once.
const BATCH: usize = 20;
const FILES: usize = 50;
const REPLACE_EVERY: usize = 200;
const SAMPLES: usize = 40;
/// What the second half of a run may add, as caches fill and the allocator settles.
const MEMORY_SLACK_KIB: usize = 8192;

/// What each version of the replaced plugin says when it has slept.
const VERSIONS: [&str; 2] = ["slept ", "dozed "];
const CONFIG: &str = "
approval = 'edits'
tools.probe_hog.memory = '2MiB'
tools.probe_spin.timeout = '10ms'
tools.probe_read.allow = ['read:.']
";

enum Expected {
    Reply(String),
    /// A success, with these words.
    Done(&'static str),
    Error(&'static str),
    NextCount,
    CurrentVersion,
}

/// Call `number` of the mix.
fn call(number: usize) -> (&'static str, Value, Expected) {
    use Expected::*;
    match (number % 10, number / 10) {
        (9, round) if round % 200 == 7 => ("probe_spin", json!({}), Error("`timeout`")),
        (9, round) => match round % 5 {
            0 => ("probe_panic", json!({}), Error("panicked on purpose")),
            1 => ("probe_hog", json!({"mib": 8}), Error("`memory`")),
            2 => (
                "probe_read",
                json!({"path": ".env"}),
                Error("refused read:.env"),
            ),
            3 => ("echo", json!({"txet": number}), Error("Invalid arguments")),
            _ => (
                "stateprobe_steps",
                json!({"steps": [{"delete": "n"}, "trap"]}),
                Error("trapped on purpose"),
            ),
        },
        (8, round) if round % 10 == 0 => {
            let [old, new] = [round / 10, round / 10 + 1].map(|edits| format!("<{edits}>"));
            (
                "edit_file",
                json!({"path": "edited", "old": old, "new": new}),
                Done("Committed: replaced edited"),
            )
        }
        (8, round) if round % 3 == 0 => ("stateprobe_increment", json!({}), NextCount),
        (7, _) => ("swapped_sleep", json!({"ms": 0}), CurrentVersion),
        (5 | 6, round) => (
            "read_file",
            json!({"path": (round % FILES).to_string()}),
            Reply(content(round % FILES)),
        ),
        _ => (
            "echo",
            json!({"text": format!("é {number}")}),
            Reply(format!("é {number}")),
        ),
    }
}

fn content(file: usize) -> String {
    format!("file {file}\n").repeat(file + 1)
}

struct Soak {
    client: Client,
    pen: Pen,
    versions: [Vec<u8>; 2],
    replacements: usize,
    /// Whether a reply has come from the newest version. From then on, no other may answer.
    has_taken_over: bool,
    count: usize,
}

impl Soak {
    fn start() -> Self {
        let pen = Pen::with(PROBE);
        pen.install(ECHO, "echo.wasm");
        pen.install(STATEPROBE, "stateprobe.wasm");
        let probe = fs::read(pen.install(PROBE, "swapped.wasm")).unwrap();
        pen.config(CONFIG);
        pen.write(".env", "KEY=1");
        pen.write("edited", "<0>");
        (0..FILES).for_each(|file| drop(pen.write(&file.to_string(), content(file))));

        let mut command = Command::new(binary());
        let client = Client::start(
            command
                .arg("serve")
                .current_dir(&pen.workspace)
                .env("TOOLPEN_HOME", &pen.home),
        );
        let versions = VERSIONS.map(|word| replaced(probe.clone(), VERSIONS[0], word));
        Self {
            client,
            pen,
            versions,
            replacements: 0,
            has_taken_over: false,
            count: 0,
        }
    }

    fn batch(&mut self, first: usize) {
        let send = |(tool, arguments, expected)| (self.client.send_call(tool, arguments), expected);
        let sent: Vec<_> = (first..first + BATCH).map(call).map(send).collect();
        if first.is_multiple_of(REPLACE_EVERY) && self.has_taken_over {
            self.replace_plugin();
        }
        let may_be_old = !self.has_taken_over;
        for (id, expected) in sent {
            let reply = self.reply(id);
            assert!(self.is_right(&reply, &expected, may_be_old), "{reply}");
        }
    }

    /// Notifications are dropped on the way, or they would pile up in the client.
    fn reply(&mut self, id: u64) -> Value {
        loop {
            let message = self
                .client
                .receive(|message| message.get("id").is_none_or(|it| it == id));
            if message.get("id").is_some() {
                return message;
            }
        }
    }

    fn replace_plugin(&mut self) {
        self.replacements += 1;
        self.has_taken_over = false;
        let plugins = self.pen.home.join("plugins");
        fs::write(plugins.join(".next"), &self.versions[self.replacements % 2]).unwrap();
        fs::rename(plugins.join(".next"), plugins.join("swapped.wasm")).unwrap();
    }

    fn is_right(&mut self, reply: &Value, expected: &Expected, may_be_old: bool) -> bool {
        let Some(result) = reply.get("result") else {
            return false;
        };
        let text = text(result);
        result["isError"] == matches!(expected, Expected::Error(_))
            && match expected {
                Expected::Reply(reply) => text == *reply,
                Expected::Done(words) | Expected::Error(words) => text.contains(words),
                Expected::NextCount => {
                    self.count += 1;
                    text == self.count.to_string()
                }
                Expected::CurrentVersion => {
                    let is_from =
                        |version: usize| text.strip_prefix(VERSIONS[version % 2]) == Some("0 ms");
                    self.has_taken_over |= is_from(self.replacements);
                    is_from(self.replacements) || (may_be_old && is_from(self.replacements + 1))
                }
            }
    }

    /// The server's anonymous memory in KiB, its open descriptors, and how many plugins' code it has mapped.
    fn sample(&self) -> [usize; 3] {
        let process = format!("/proc/{}", self.client.server.id());
        let read = |file| fs::read_to_string(format!("{process}/{file}")).unwrap();
        let status = read("status");
        let memory = status
            .split_whitespace()
            .skip_while(|word| *word != "RssAnon:")
            .nth(1)
            .unwrap();
        let descriptors = fs::read_dir(format!("{process}/fd")).unwrap().count();
        let plugins = read("maps")
            .lines()
            .filter(|line| line.contains(" r-xp ") && line.contains(".cwasm"))
            .count();
        [memory.parse().unwrap(), descriptors, plugins]
    }
}

#[test]
fn every_reply_is_right_and_memory_and_descriptors_stay_flat() {
    let calls: usize = env::var("SOAK_CALLS").map_or(4000, |calls| calls.parse().unwrap());
    let batches = calls / BATCH;
    let (mut soak, mut samples, started) = (Soak::start(), Vec::new(), Instant::now());
    for batch in 0..batches {
        soak.batch(batch * BATCH);
        if (batch + 1).is_multiple_of(batches / SAMPLES) {
            samples.push(soak.sample());
        }
    }
    let elapsed = started.elapsed();
    let current = format!("{}0 ms", VERSIONS[soak.replacements % 2]);
    eventually(|| {
        (text(&soak.client.call("swapped_sleep", json!({"ms": 0}))) == current).then_some(())
    });

    // The least in the second quarter of the run, by when all has been loaded, and in the last. A leak raises
    // the least, and instances that are still being cleared away do not.
    let floors = |figure: usize| {
        let quarter = |index| samples.chunks(samples.len() / 4).nth(index).unwrap();
        [1, 3].map(|index| {
            quarter(index)
                .iter()
                .map(|sample| sample[figure])
                .min()
                .unwrap()
        })
    };
    println!(
        "{} calls in {elapsed:.1?}, with {} replacements",
        batches * BATCH,
        soak.replacements
    );
    let figures = [
        ("anonymous KiB", MEMORY_SLACK_KIB),
        ("descriptors", 3),
        ("loaded plugins", 2),
    ];
    for (figure, (name, slack)) in figures.into_iter().enumerate() {
        let [early, late] = floors(figure);
        println!("{name}: {early} in the second quarter, {late} in the last");
        assert!(late <= early + slack, "{name} grew: {samples:?}");
    }
    assert!(soak.replacements > 0);
    let unasked: Vec<_> = soak
        .client
        .kill()
        .into_iter()
        .filter(|message| message.get("id").is_some())
        .collect();
    assert!(unasked.is_empty(), "{unasked:?}");
}
