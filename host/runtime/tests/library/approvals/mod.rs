//! Random calls, answers, expiries, revocations and plugin replacements, against a reference model.
//!
//! Four hosts, one in each approval mode, share a home as four processes would. After every step,
//! the outcome, the waiting questions, the grants and the files must all be the model's. So no
//! denial is ignored, no diff is lost, and no grant is wider than what was shown.
//!
//! `APPROVAL_SEEDS=100 cargo test --test library approvals` tries more seeds.

mod checks;
mod reference;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::json;
use tempfile::TempDir;
use toolpen_runtime::policy::ApprovalMode;
use toolpen_runtime::{Answer, Call, Error, Home, Host, Outcome, Scope, Session, Topic};

use self::reference::{CallKey, Expected, NAMED_CALLER, Reference, TOOL_TEXT, Tool, capability};

const SEEDS: u64 = 6;
const STEPS: usize = 1000;
const MODES: [ApprovalMode; 4] = [
    ApprovalMode::Ask,
    ApprovalMode::Edits,
    ApprovalMode::Always,
    ApprovalMode::Never,
];

/// The most questions that any of these calls can need: to confirm, to run, and to commit.
const MAX_QUESTIONS: usize = 3;

/// The real hosts, and the model that they must agree with.
struct World {
    _root: TempDir,
    home: Home,
    workspace: PathBuf,
    /// The named caller and an anonymous one of each mode's host.
    sessions: Vec<(ApprovalMode, Session)>,
    model: Reference,
    rng: Rng,
    /// The last call, which is the likeliest to be made again.
    last: (usize, Tool),
    /// What has been done, for the report of a failure.
    steps: Vec<String>,
    /// The kinds of outcome that have come up.
    seen: BTreeSet<&'static str>,
}

#[tokio::test]
async fn hosts_agree_with_the_reference_model() {
    let seeds = std::env::var("APPROVAL_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    let mut seen = BTreeSet::new();

    for seed in 0..seeds {
        let mut world = World::new(seed).await;
        for _ in 0..STEPS {
            world.step().await;
            world.compare().await;
        }
        seen.append(&mut world.seen);
    }

    let every_kind = [
        "already applied",
        "confirmation",
        "conflict",
        "denied by a person",
        "denied by the mode",
        "diff",
        "done",
        "escalation",
        "failed",
        "permission",
        "same question",
    ];
    assert_eq!(seen, every_kind.into());
}

impl World {
    async fn new(seed: u64) -> Self {
        let root = TempDir::new().unwrap();
        let workspace = root.path().canonicalize().unwrap().join("work");
        let home = crate::home_in(&root);

        fs::create_dir_all(workspace.join("docs")).unwrap();
        fs::create_dir_all(&home.plugins).unwrap();
        fs::write(&home.config, "limits.concurrent_calls = 2").unwrap();
        let probe = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/probe.wasm");
        fs::copy(probe, home.plugins.join("probe.wasm")).unwrap();
        fs::write(home.plugins.join("probe.toml"), "# 0").unwrap();

        let mut sessions = Vec::new();
        for mode in MODES {
            let host = Host::builder()
                .home(home.clone())
                .workspace(&workspace)
                .approval(mode)
                .open()
                .unwrap();
            host.watch().unwrap();
            host.check_store().await.unwrap();
            sessions.extend([
                (mode, host.named_session(NAMED_CALLER)),
                (mode, host.session()),
            ]);
        }

        let mut world = Self {
            _root: root,
            home,
            workspace,
            sessions,
            model: Reference::default(),
            rng: Rng::with_seed(seed),
            last: (0, Tool::Free),
            steps: vec![format!("seed {seed}")],
            seen: BTreeSet::new(),
        };
        (0..3).for_each(|file| world.edit_file(file));
        world
    }

    async fn step(&mut self) {
        // Faults show when several things happen to one call, so each step leans to the last call's
        // file.
        let file = match self.last.1 {
            Tool::Read(file) | Tool::Write(file) | Tool::Browse(file) if self.rng.bool() => file,
            _ => self.rng.usize(0..3),
        };
        let session = self.rng.usize(0..self.sessions.len());
        let tools = [
            Tool::Free,
            Tool::Read(file),
            Tool::Write(file),
            Tool::Write(file),
            Tool::Browse(file),
        ];
        let tool = self.rng.choice(tools).unwrap();

        match self.rng.u8(0..100) {
            0..10 => drop(self.call(session, tool).await),
            10..40 => drop(self.call(self.last.0, self.last.1).await),
            // The named caller's calls are the same ones in every mode.
            40..47 => drop(self.call(session & !1, self.last.1).await),
            47..51 => self.call_until_done(session, tool).await,
            51..75 => self.answer_from_elsewhere().await,
            75..89 => self.edit_file(file),
            89..92 => self.grant().await,
            92..95 => self.revoke().await,
            95..97 => self.replace_plugin().await,
            97..99 => self.pass_time(),
            _ => self.end_session(session | 1).await,
        }
    }

    async fn call(&mut self, session: usize, tool: Tool) -> Outcome {
        self.last = (session, tool);
        let (mode, caller) = &self.sessions[session];
        let key = self.key(session, tool);
        self.steps.push(format!("call {key:?} under {mode}"));

        let expected = self.model.call(&key, *mode);
        let outcome = caller.call(real_call(tool)).await.unwrap();
        self.check_outcome(&key, &outcome, expected);
        outcome
    }

    /// Approves whatever the call asks, as `--yes` or a client's form would.
    async fn call_until_done(&mut self, session: usize, tool: Tool) {
        let key = self.key(session, tool);
        let mut outcome = self.call(session, tool).await;

        for _ in 0..MAX_QUESTIONS {
            let Some(question) = outcome.question else {
                return;
            };
            let answer = self.random_approval();
            let (mode, caller) = &self.sessions[session];
            self.steps.push(format!("resume with {answer:?}"));

            let expected = match (self.model.answer(&key, &answer, true), question.topic) {
                (false, _) => Expected::Failed,
                (true, Topic::Changes(_)) => Expected::Done,
                (true, _) => self.model.call(&key, *mode),
            };
            outcome = caller
                .resume(real_call(tool), &question.id, &answer, "test")
                .await
                .unwrap();
            self.check_outcome(&key, &outcome, expected);
        }

        assert!(outcome.question.is_none(), "the call keeps asking");
    }

    async fn answer_from_elsewhere(&mut self) {
        // Ids are random, so the choice goes by age. The newest is the likeliest to be called
        // again.
        let pending = self.host().pending().await.unwrap();
        let chosen = if self.rng.bool() {
            pending.last()
        } else {
            self.rng.choice(&pending)
        };
        let Some(question) = chosen else { return };

        let answer = if self.rng.u8(0..4) == 0 {
            Answer::Deny { reason: None }
        } else {
            self.random_approval()
        };
        let key = &self.model.waiting()[&question.id];
        self.steps.push(format!("answer {key:?} with {answer:?}"));

        match (
            self.model.answer(key, &answer, false),
            self.host().answer(&question.id, &answer, "test").await,
        ) {
            (true, Ok(_)) => {}
            (false, Err(Error::NotCommitted(_))) => drop(self.seen.insert("conflict")),
            (expected, answered) => panic!("expected success to be {expected}: {answered:?}"),
        }

        let again = self.host().answer(&question.id, &answer, "test").await;
        assert!(matches!(again, Err(Error::NoQuestion(_))), "{again:?}");
    }

    fn edit_file(&mut self, file: usize) {
        let text = format!("edit {}", self.steps.len());
        self.steps.push(format!("edit file {file}"));

        fs::write(self.workspace.join(file.to_string()), &text).unwrap();
        self.model.write(file, &text);
    }

    async fn grant(&mut self) {
        let granted = self
            .rng
            .choice(["read:/w/docs", "read:/w/docs", "commit:/w"])
            .unwrap();
        self.steps.push(format!("grant {granted}"));

        let result = self
            .host()
            .grant("probe", &capability(&granted.replace("/w", ".")))
            .await;
        assert_eq!(
            result.is_ok(),
            self.model.grant(capability(granted)),
            "{result:?}"
        );
    }

    async fn revoke(&mut self) {
        let revoked = self
            .rng
            .choice([None, Some("write:/w"), Some("read:/w"), Some("commit:/w")])
            .unwrap();
        self.steps.push(format!("revoke {revoked:?}"));

        let relative = revoked.map(|text| capability(&text.replace("/w", ".")));
        self.host()
            .revoke("probe", relative.as_ref())
            .await
            .unwrap();
        self.model.grants.retain(|_, grant| {
            revoked.is_some_and(|text| !capability(text).covers(&grant.capability))
        });
    }

    /// The `.toml` file beside a plugin is part of its digest, so changing that compiles nothing.
    async fn replace_plugin(&mut self) {
        let version = (self.model.version + self.rng.usize(1..3)) % 3;
        self.steps
            .push(format!("replace the plugin by version {version}"));
        let old_digest = self
            .host()
            .plugin("probe")
            .await
            .unwrap()
            .digest()
            .to_owned();

        let draft = self.home.config.with_file_name("draft");
        fs::write(&draft, format!("# {version}")).unwrap();
        fs::rename(draft, self.home.plugins.join("probe.toml")).unwrap();

        for (_, session) in &self.sessions {
            let mut listings = session.host().watch().unwrap();
            let replaced = listings.wait_for(|listing| {
                listing
                    .plugin("probe")
                    .is_some_and(|probe| probe.digest() != old_digest)
            });
            replaced.await.unwrap();
        }
        self.model.replace_plugin(version);
    }

    /// Moves every stored expiry back, which is the same as moving the clock on.
    fn pass_time(&mut self) {
        const MINUTES: u32 = 35;
        self.steps.push(format!("pass {MINUTES} minutes"));

        let store = rusqlite::Connection::open(self.home.data.join("store.db")).unwrap();
        for table in ["questions", "replies", "grants"] {
            store
                .execute(
                    &format!("UPDATE {table} SET expires = expires - ?"),
                    [MINUTES * 60_000],
                )
                .unwrap();
        }
        self.model.pass_time(MINUTES);
    }

    async fn end_session(&mut self, session: usize) {
        let host = self.sessions[session].1.host().clone();
        let ended = std::mem::replace(&mut self.sessions[session].1, host.session());
        self.steps.push(format!("end the session {}", ended.id()));

        self.model
            .grants
            .retain(|_, grant| grant.session.as_deref() != Some(ended.id()));
        drop(ended);
        host.flush().await;
    }

    fn random_approval(&mut self) -> Answer {
        let scope = if self.rng.u8(0..5) == 0 {
            Scope::Wide
        } else {
            Scope::Exact
        };
        let answers = [
            Answer::Once,
            Answer::Once,
            Answer::Once,
            Answer::Session { scope },
            Answer::Always { scope },
        ];
        self.rng.choice(answers).unwrap()
    }

    fn key(&self, session: usize, tool: Tool) -> CallKey {
        CallKey {
            caller: self.sessions[session].1.id().into(),
            tool,
            version: self.model.version,
        }
    }

    fn host(&self) -> &Host {
        self.sessions[0].1.host()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The steps were:\n{}", self.steps.join("\n"));
        }
    }
}

fn real_call(tool: Tool) -> Call {
    match tool {
        Tool::Free => Call::new("probe_counter", json!({})),
        Tool::Read(file) => Call::new("probe_read_one", json!({"path": file.to_string()})),
        Tool::Write(file) => Call::new(
            "probe_write_one",
            json!({"path": file.to_string(), "content": TOOL_TEXT}),
        ),
        Tool::Browse(file) => Call::new("probe_read", json!({"path": file.to_string()})),
    }
}
