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

const PROBE_TIMEOUT: Duration = Duration::from_secs(20);
const LEVEL_WIDTH: usize = 7;
const TOPIC_WIDTH: usize = 12;

/// The result of one check.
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
        Ok(host) => check_host(&host).await,
        Err(error) => vec![cannot_open(&error)],
    };
    findings.extend(join_all(LANGUAGES.iter().map(check_toolchain)).await);

    let continuation = format!("\n{}", " ".repeat(LEVEL_WIDTH + TOPIC_WIDTH));
    for Finding { level, topic, text } in &findings {
        let label = level.label();
        let text = visible_lines(text).replace('\n', &continuation);
        print(&format!("{label:LEVEL_WIDTH$}{topic:TOPIC_WIDTH$}{text}"))?;
    }

    if findings.iter().any(|finding| finding.level == Level::Fault) {
        return Ok(Exit::ToolFailed);
    }
    Ok(Exit::Done)
}

fn cannot_open(error: &anyhow::Error) -> Finding {
    let topic = match error.downcast_ref() {
        Some(Error::Store { .. }) => "store",
        _ => "config",
    };
    let cause = format!("{error:#}");
    let text = format!(
        "{}\nFix this first: it stops the other checks",
        cause.trim_end()
    );
    Finding::new(Level::Fault, topic, text)
}

async fn check_host(host: &Host) -> Vec<Finding> {
    let plugins = check_plugins(host).await;
    let mut findings = faults_or("config", host.unmatched_config().await, "valid".into());

    let store_fault = host
        .check_store()
        .await
        .err()
        .map(|error| error.to_string());
    let store_works = store_fault.is_none();
    let location = format!("in {}", host.home().data.display());
    findings.extend(faults_or("store", store_fault, location));
    findings.extend(plugins);

    // The secrets are listed in the store, so checking them would only repeat its fault.
    if store_works {
        findings.extend(check_secrets(host).await);
    }
    findings.push(check_sandbox(host).await);
    findings
}

async fn check_plugins(host: &Host) -> Vec<Finding> {
    let listing = host.listing().await;
    let faults = listing
        .broken()
        .iter()
        .map(|broken| format!("{broken}\nRebuild, replace or delete the file"));

    let plugins = listing.plugins().len();
    let tools = listing.tools().len();
    faults_or(
        "plugins",
        faults,
        format!("{plugins} loaded, with {tools} tools"),
    )
}

async fn check_secrets(host: &Host) -> Vec<Finding> {
    let secrets = match host.secrets().await {
        Ok(secrets) => secrets,
        Err(error) => return vec![Finding::new(Level::Fault, "secrets", error.to_string())],
    };

    let mut faults = Vec::new();
    for secret in secrets.iter().filter(|secret| secret.source.is_none()) {
        // Where `secret set` would refuse the secret, its error says what to do instead.
        let name = &secret.name;
        let fix = match host.secret_binding(name, None, None).await {
            Ok(_) => format!("run `toolpen secret set {name}`"),
            Err(error) => error.to_string(),
        };
        faults.push(format!("{name} has no value: {fix}"));
    }
    faults_or("secrets", faults, format!("{} set", secrets.len()))
}

async fn check_sandbox(host: &Host) -> Finding {
    match host.check_os_sandbox().await {
        Ok(()) => Finding::new(Level::Ok, "sandbox", "native commands can be confined"),
        Err(cause) => {
            let text = format!("{cause}\nUntil then, each native command asks to run unconfined");
            Finding::new(Level::Note, "sandbox", text)
        }
    }
}

async fn check_toolchain(language: &'static Language) -> Finding {
    match timeout(PROBE_TIMEOUT, spawn_blocking(language.is_installed)).await {
        Ok(Ok(true)) => Finding::new(Level::Ok, language.name, "the toolchain is installed"),
        _ => {
            let text = format!("to build plugins in it, {}", language.install_advice);
            Finding::new(Level::Note, language.name, text)
        }
    }
}

/// A finding for each fault, or else one finding with the text `healthy`.
fn faults_or(
    topic: &'static str,
    faults: impl IntoIterator<Item = String>,
    healthy: String,
) -> Vec<Finding> {
    let mut findings: Vec<_> = faults
        .into_iter()
        .map(|text| Finding::new(Level::Fault, topic, text))
        .collect();
    if findings.is_empty() {
        findings.push(Finding::new(Level::Ok, topic, healthy));
    }
    findings
}

impl Finding {
    fn new(level: Level, topic: &'static str, text: impl Into<String>) -> Self {
        Self {
            level,
            topic,
            text: text.into(),
        }
    }
}

impl Level {
    fn label(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Note => "note",
            Self::Fault => "FAULT",
        }
    }
}
