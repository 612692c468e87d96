//! Running cases through the real pipeline, away from the user's files, grants, secrets and network.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::json;
use tempfile::TempDir;
use toolpen_runtime::policy::{ApprovalMode, Capability, CapabilityRequest};
use toolpen_runtime::{
    Answer, Approver, Call, Home, Host, HostBuilder, Question, Subject, Tool, Topic,
};

use super::cases::{Case, Inside};
use super::{Project, write_if_changed};
use crate::options::HostOptions;

/// A plugin never sees a secret, so this one need not be sent anywhere.
const DUMMY_SECRET: &str = "toolpen-dummy-secret";
const DUMMY_ORIGIN: &str = "https://secret.invalid";

/// A built plugin, ready to run cases.
pub struct Trial {
    plugin: String,
    /// Holds a copy of the plugin, and nothing else.
    plugins: TempDir,
    options: HostOptions,
}

/// Says yes to whatever stays inside the workspace.
struct Tester<'a> {
    workspace: &'a Path,
}

impl Trial {
    pub fn of(project: &Project, options: HostOptions) -> Result<Self> {
        let plugins = tempfile::tempdir()?;
        let built = project.output();
        fs::copy(
            &built,
            plugins.path().join(format!("{}.wasm", project.name)),
        )
        .with_context(|| format!("cannot read {}", built.display()))?;
        Ok(Self {
            plugin: project.name.clone(),
            plugins,
            options,
        })
    }

    /// Runs a case in a home and workspace of its own, and gives the words on each thing that went wrong.
    pub async fn run(&self, case: &Case) -> Result<Vec<String>> {
        let scratch = tempfile::tempdir()?;
        let workspace = scratch.path().canonicalize()?.join("workspace");
        fs::create_dir(&workspace)?;
        for (Inside(path), text) in &case.files {
            write_if_changed(&workspace.join(path), text.as_bytes())?;
        }

        let uncanned = Arc::default();
        let builder = self
            .builder(case, &scratch.path().join("home"))?
            .workspace(&workspace);
        let host = with_canned_replies(builder, case, Arc::clone(&uncanned))?.open()?;
        let tool = self.tool(&host, &case.tool).await?;
        for request in &tool.manifest().capabilities {
            if let CapabilityRequest::Fixed(Capability::Secret(name)) = request {
                host.set_secret(
                    name,
                    &host.secret_binding(name, Some(DUMMY_ORIGIN), None)?,
                    DUMMY_SECRET,
                )?;
            }
        }

        let call = Call::new(tool.name(), case.arguments.clone().into());
        let outcome = host
            .session()
            .call_with(
                call,
                &Tester {
                    workspace: &workspace,
                },
            )
            .await?;
        let mut problems: Vec<_> = uncanned
            .lock()
            .iter()
            .map(|request| format!("no reply under `http` is for {request}"))
            .collect();
        problems.extend(case.expect.unmet(&outcome, &workspace));
        if !problems.is_empty() && !outcome.text().contains(outcome.console.trim()) {
            problems.push(format!("it printed:\n{}", outcome.console.trim_end()));
        }
        Ok(problems)
    }

    fn builder(&self, case: &Case, home: &Path) -> Result<HostBuilder> {
        let home = Home {
            plugins: self.plugins.path().into(),
            cache: Home::locate()?.cache,
            ..Home::at(home)
        };
        let config = json!({ "plugins": { &self.plugin: { "settings": case.settings } } });
        write_if_changed(&home.config, toml::to_string(&config)?.as_bytes())?;
        let builder = self
            .options
            .clone()
            .builder(&Subject::All)?
            .config(&home.config)
            .home(home);
        Ok(builder
            .approval(ApprovalMode::Ask)
            .single_call()
            .allow(Subject::All, Capability::Write(".".into())))
    }

    async fn tool(&self, host: &Host, name: &str) -> Result<Arc<Tool>> {
        let (plugin, listing) = (host.plugin(&self.plugin).await?, host.listing().await);
        let mut tools = listing
            .tools()
            .iter()
            .filter(|tool| tool.plugin().name() == plugin.name());
        tools
            .find(|tool| tool.manifest().name == name || tool.name() == name)
            .cloned()
            .with_context(|| {
                let names: Vec<_> = plugin
                    .manifest()
                    .tools
                    .iter()
                    .map(|tool| tool.name.as_str())
                    .collect();
                format!(
                    "the plugin has no tool `{name}`. It has: {}",
                    names.join(", ")
                )
            })
    }
}

/// A request that has no reply is added to `uncanned`, so that the case fails even if the tool carries on.
fn with_canned_replies(
    builder: HostBuilder,
    case: &Case,
    uncanned: Arc<Mutex<BTreeSet<String>>>,
) -> Result<HostBuilder> {
    let mut builder = builder.allow(Subject::All, "net:*".parse()?);
    let mut replies = HashMap::new();
    for canned in &case.http {
        builder = builder.allow(Subject::All, format!("net:{}", canned.origin()?).parse()?);
        replies.insert(canned.request()?, canned.response()?);
    }
    Ok(builder.offline(move |method, url| {
        let request = format!("{method} {url}");
        let reply = replies.get(&request).cloned();
        if reply.is_none() {
            uncanned.lock().insert(request);
        }
        reply
    }))
}

impl Tester<'_> {
    fn allows(&self, capability: &Capability) -> bool {
        match capability {
            Capability::Read(path) | Capability::Write(path) => path.starts_with(self.workspace),
            // A native command is not kept to the workspace.
            Capability::Exec(_) => false,
            _ => true,
        }
    }
}

impl Approver for Tester<'_> {
    fn name(&self) -> &str {
        "toolpen test"
    }

    async fn ask(&self, question: &Question) -> Option<Answer> {
        match &question.topic {
            Topic::Changes(_) => Some(Answer::Once),
            Topic::Permission(permission) => Some(
                match permission.capabilities.iter().find(|it| !self.allows(it)) {
                    Some(outside) => Answer::Deny {
                        reason: Some(format!("{outside} reaches outside a test's workspace")),
                    },
                    None => Answer::Once,
                },
            ),
            _ => None,
        }
    }
}
