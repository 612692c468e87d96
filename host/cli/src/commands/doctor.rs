//! `toolpen doctor`.

use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use toolpen_runtime::{Error, Host, visible_lines};

use super::Exit;
use crate::options::HostOptions;
use crate::project::{LANGUAGES, Language};
use crate::terminal::print;

const PROBE_PATIENCE: Duration = Duration::from_secs(20);

struct Finding {
    level: Level,
    topic: &'static str,
    text: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Ok,
    /// Something optional is missing.
    Note,
    Fault,
}

pub async fn run(options: HostOptions) -> Result<Exit> {
    let mut findings = match options.open() {
        Ok(host) => examine(&host).await,
        Err(error) => {
            let topic = if matches!(error.downcast_ref(), Some(Error::Store { .. })) {
                "store"
            } else {
                "config"
            };
            let cause = format!("{error:#}");
            vec![Level::Fault.of(
                topic,
                format!(
                    "{}\nFix this first: it stops the other checks",
                    cause.trim_end()
                ),
            )]
        }
    };
    findings.extend(join_all(LANGUAGES.iter().map(toolchain)).await);

    for Finding { level, topic, text } in &findings {
        let text = visible_lines(text).replace('\n', &format!("\n{:19}", ""));
        print(&format!("{:<7}{topic:<12}{text}", level.word()))?;
    }
    Ok(
        if findings.iter().any(|finding| finding.level == Level::Fault) {
            Exit::ToolFailed
        } else {
            Exit::Done
        },
    )
}

async fn examine(host: &Host) -> Vec<Finding> {
    let listing = host.listing().await;
    let broken = listing
        .broken()
        .iter()
        .map(|broken| format!("{broken}\nRebuild, replace or delete the file"));
    let loaded = format!(
        "{} loaded, with {} tools",
        listing.plugins().len(),
        listing.tools().len()
    );
    let store = host.check_store().err().map(|error| error.to_string());
    let has_store = store.is_none();

    let mut findings = faults_or("config", host.unmatched_config().await, "valid".into());
    findings.extend(faults_or(
        "store",
        store,
        format!("in {}", host.home().data.display()),
    ));
    findings.extend(faults_or("plugins", broken, loaded));
    if has_store {
        findings.extend(secrets(host));
    }
    findings.push(match host.check_os_sandbox().await {
        Ok(()) => Level::Ok.of("sandbox", "native commands can be confined"),
        Err(why) => Level::Note.of(
            "sandbox",
            format!("{why}\nUntil then, each native command asks to run unconfined"),
        ),
    });
    findings
}

fn secrets(host: &Host) -> Vec<Finding> {
    let known = match host.secrets() {
        Ok(known) => known,
        Err(error) => return vec![Level::Fault.of("secrets", error.to_string())],
    };
    let unset = known
        .iter()
        .filter(|secret| secret.source.is_none())
        .map(|secret| {
            // This fails for a secret that `secret set` would refuse too, and says what to do instead.
            let name = &secret.name;
            let fix = host
                .secret_binding(name, None, None)
                .err()
                .map(|error| error.to_string());
            format!(
                "{name} has no value: {}",
                fix.unwrap_or_else(|| format!("run `toolpen secret set {name}`"))
            )
        });
    faults_or("secrets", unset, format!("{} set", known.len()))
}

/// A finding for each fault, or one that says `fine`.
fn faults_or(
    topic: &'static str,
    faults: impl IntoIterator<Item = String>,
    fine: String,
) -> Vec<Finding> {
    let faults: Vec<_> = faults
        .into_iter()
        .map(|text| Level::Fault.of(topic, text))
        .collect();
    if faults.is_empty() {
        vec![Level::Ok.of(topic, fine)]
    } else {
        faults
    }
}

async fn toolchain(language: &'static Language) -> Finding {
    match timeout(PROBE_PATIENCE, spawn_blocking(language.is_installed)).await {
        Ok(Ok(true)) => Level::Ok.of(language.name, "the toolchain is installed"),
        _ => Level::Note.of(
            language.name,
            format!("to build plugins in it, {}", language.install),
        ),
    }
}

impl Level {
    fn of(self, topic: &'static str, text: impl Into<String>) -> Finding {
        Finding {
            level: self,
            topic,
            text: text.into(),
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Note => "note",
            Self::Fault => "FAULT",
        }
    }
}
