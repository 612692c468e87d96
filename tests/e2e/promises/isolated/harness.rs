//! A plugin of every kind, each taking the steps in `tests/fixtures/steps`, in a host that the system caps.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::writes::{Tree, tree};
use crate::support::{Client, Pen, binary, text};

/// What no guest may ever learn.
pub const SECRET: &str = "swordfish";
const NOBODY: u32 = 65534;

#[derive(Clone, Copy, PartialEq)]
pub struct Kind {
    pub plugin: &'static str,
    pub tool: &'static str,
}

pub const SDK: Kind = Kind {
    plugin: "probe",
    tool: "probe_steps",
};
pub const TYPED: Kind = Kind {
    plugin: "typed",
    tool: "typed_steps",
};
pub const COMMAND: Kind = Kind {
    plugin: "command",
    tool: "command",
};
pub const PREVIEW_1: Kind = Kind {
    plugin: "preview1",
    tool: "preview1",
};
pub const KINDS: [Kind; 4] = [SDK, TYPED, COMMAND, PREVIEW_1];

/// What a call must come to.
#[derive(Clone, Copy, Debug)]
pub enum Expect<'a> {
    /// It succeeds, and says this.
    Done(&'a str),
    /// It fails with these words, and changes nothing.
    Fails(&'a str),
    /// The sandbox refuses for this reason. The result says so, and nothing changes, even if the guest carries on.
    Refused(&'a str),
}

/// How the host is started. Each way caps its memory at 2 GiB and its time on a core at five minutes.
#[derive(Clone, Copy, PartialEq)]
pub enum Confined {
    Data,
    /// With no room for the pool, or for guard pages.
    AddressSpace,
    /// And not as root.
    Unprivileged,
}

pub struct Harness {
    pub client: Client,
    pub pen: Pen,
}

/// Every kind, allowed to write to the workspace but for `locked` and `private`, with `outside` beside it.
pub fn pen(config: &str) -> Pen {
    let pen = Pen::new();
    let mut config = config.to_owned();
    for Kind { plugin, .. } in KINDS {
        pen.install(
            &format!("tests/fixtures/{plugin}.wasm"),
            &format!("{plugin}.wasm"),
        );
        config += &format!(
            "\n[plugins.{plugin}]\nallow = ['write:.']\ndeny = ['write:locked', 'read:private']"
        );
    }
    pen.config(&config);
    pen.write("a.txt", "alpha");
    pen.write("../outside/secret", SECRET);
    pen
}

pub fn steps(steps: &str) -> Value {
    json!({"args": steps.split_whitespace().collect::<Vec<_>>()})
}

impl Harness {
    pub fn new(pen: Pen) -> Self {
        Self::confined(pen, Confined::Data)
    }

    pub fn confined(pen: Pen, confined: Confined) -> Self {
        let memory = if confined == Confined::AddressSpace {
            "-v"
        } else {
            "-d"
        };
        let mut command = Command::new("sh");
        command.args([
            "-c",
            &format!(r#"ulimit {memory} 2097152 && ulimit -t 300 && exec "$@""#),
            "sh",
        ]);
        if confined == Confined::Unprivileged && pen.root.metadata().unwrap().uid() == 0 {
            hand_to_nobody(&pen);
            command
                .uid(NOBODY)
                .gid(NOBODY)
                .arg(pen.root.join("toolpen"));
        } else {
            command.arg(binary());
        }
        command
            .args(["serve", "--approval", "edits"])
            .current_dir(&pen.workspace)
            .env("TOOLPEN_HOME", &pen.home);
        // Each thread takes its share of a cap, which must not depend on the number of cores.
        command
            .env("TOKIO_WORKER_THREADS", "2")
            .env("RAYON_NUM_THREADS", "2");
        Self {
            client: Client::start(&mut command),
            pen,
        }
    }

    fn files(&self) -> [Tree; 2] {
        let outside = self.pen.root.join("outside");
        [
            self.pen.snapshot(),
            if outside.exists() {
                tree(&outside)
            } else {
                Tree::new()
            },
        ]
    }

    /// Runs each row in each kind.
    #[track_caller]
    pub fn table(&mut self, kinds: &[Kind], rows: &[(&str, Expect)]) {
        for (kind, &(row, expect)) in kinds
            .iter()
            .flat_map(|kind| rows.iter().map(move |row| (kind, row)))
        {
            self.expect(kind.tool, steps(row), expect);
            if let Expect::Refused(_) = expect {
                self.expect(kind.tool, steps(&row.replacen(' ', "? ", 1)), expect);
            }
        }
    }

    #[track_caller]
    pub fn expect(&mut self, tool: &str, arguments: Value, expect: Expect) {
        let before = self.files();
        let call = format!("{tool} {:.200}", arguments.to_string());
        let result = self.client.call(tool, arguments);
        let (said, failed, after) = (text(&result), result["isError"] == true, self.files());
        let is_met = match expect {
            Expect::Done(words) => !failed && said.contains(words) && after[1] == before[1],
            Expect::Fails(words) => failed && said.contains(words) && after == before,
            Expect::Refused(why) => {
                said.contains("The sandbox refused") && said.contains(why) && after == before
            }
        };
        assert!(
            is_met && !said.contains(SECRET),
            "{call}: expected {expect:?}, got {said:.1000}"
        );
    }
}

/// The build directory, and so the binary and the shared cache, may be closed to other users.
fn hand_to_nobody(pen: &Pen) {
    fs::remove_file(pen.home.join("cache")).unwrap();
    fs::set_permissions(&pen.root, fs::Permissions::from_mode(0o755)).unwrap();
    for path in tree(&pen.root).into_keys() {
        lchown(pen.root.join(path), Some(NOBODY), Some(NOBODY)).unwrap();
    }
    // A copy made here could be held open by another test's fork, and then could not be run.
    assert!(
        Command::new("cp")
            .arg(binary())
            .arg(pen.root.join("toolpen"))
            .status()
            .unwrap()
            .success()
    );
}
