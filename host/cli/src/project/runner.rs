//! Running cases through the real pipeline, with none of the user's files, grants or secrets, and
//! with no network.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use serde_json::json;
use tempfile::TempDir;
use toolpen_runtime::policy::{ApprovalMode, Capability, CapabilityRequest};
use toolpen_runtime::{
    Answer, Approver, Call, Home, Host, HostBuilder, Question, Subject, Tool, Topic,
};

use super::cases::{Case, WorkspacePath};
use super::{Project, write_if_changed};
use crate::options::HostOptions;

/// A plugin never sees a secret, so this one need not be sent anywhere.
const DUMMY_SECRET: &str = "toolpen-dummy-secret";
const DUMMY_ORIGIN: &str = "https://secret.invalid";

/// A built plugin, ready to run cases.
pub struct CaseRunner {
    plugin: String,
    /// A plugins directory that holds a copy of the plugin, and nothing else.
    plugins: TempDir,
    options: HostOptions,
}

/// Approves whatever stays inside the workspace.
struct TestApprover<'a> {
    workspace: &'a Path,
}

impl CaseRunner {
    pub fn new(project: &Project, options: HostOptions) -> Result<Self> {
        let plugins = tempfile::tempdir()?;
        let built = project.output();
        let copy = plugins.path().join(format!("{}.wasm", project.name));
        fs::copy(&built, copy).with_context(|| format!("cannot read {}", built.display()))?;

        Ok(Self {
            plugin: project.name.clone(),
            plugins,
            options,
        })
    }

    /// Runs a case in a home and a workspace of its own, and describes each thing that went wrong.
    pub async fn run(&self, case: &Case) -> Result<Vec<String>> {
        let scratch = tempfile::tempdir()?;
        let workspace = scratch.path().canonicalize()?.join("workspace");
        fs::create_dir(&workspace)?;
        for (WorkspacePath(path), text) in &case.files {
            write_if_changed(&workspace.join(path), text.as_bytes())?;
        }

        let unanswered = Arc::default();
        let builder = self
            .builder(case, &scratch.path().join("home"))?
            .workspace(&workspace);
        let host = with_canned_replies(builder, case, Arc::clone(&unanswered))?.open()?;
        let tool = self.tool(&host, &case.tool).await?;
        set_dummy_secrets(&host, &tool).await?;

        let call = Call::new(tool.name(), case.arguments.clone().into());
        let approver = TestApprover {
            workspace: &workspace,
        };
        let outcome = host.session().call_with(call, &approver).await;

        // The home is deleted when this function returns, so no write may be under way.
        host.flush().await;
        let outcome = outcome?;

        let mut problems: Vec<_> = unanswered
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
        let plugin = host.plugin(&self.plugin).await?;
        let listing = host.listing().await;
        let found = listing
            .tools()
            .iter()
            .filter(|tool| tool.plugin().name() == plugin.name())
            .find(|tool| tool.manifest().name == name || tool.name() == name);
        if let Some(tool) = found {
            return Ok(tool.clone());
        }

        let tools = &plugin.manifest().tools;
        let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
        bail!(
            "the plugin has no tool `{name}`. It has: {}",
            names.join(", ")
        )
    }
}

async fn set_dummy_secrets(host: &Host, tool: &Tool) -> Result<()> {
    for request in &tool.manifest().capabilities {
        if let CapabilityRequest::Fixed(Capability::Secret(name)) = request {
            let binding = host.secret_binding(name, Some(DUMMY_ORIGIN), None).await?;
            host.set_secret(name, &binding, DUMMY_SECRET).await?;
        }
    }
    Ok(())
}

/// Takes the host offline, so that its requests get the case's replies.
///
/// A request with no reply is added to `unanswered`, so that the case fails even if the tool
/// carries on.
fn with_canned_replies(
    builder: HostBuilder,
    case: &Case,
    unanswered: Arc<Mutex<BTreeSet<String>>>,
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
            unanswered.lock().insert(request);
        }
        reply
    }))
}

impl TestApprover<'_> {
    fn allows(&self, capability: &Capability) -> bool {
        match capability {
            Capability::Read(path) | Capability::Write(path) => path.starts_with(self.workspace),
            // A native command is not kept to the workspace.
            Capability::Exec(_) => false,
            _ => true,
        }
    }
}

impl Approver for TestApprover<'_> {
    fn name(&self) -> &str {
        "toolpen test"
    }

    async fn ask(&self, question: &Question) -> Option<Answer> {
        let capabilities = match &question.topic {
            Topic::Changes(_) => return Some(Answer::Once),
            Topic::Permission(permission) => &permission.capabilities,
            _ => return None,
        };

        match capabilities.iter().find(|wanted| !self.allows(wanted)) {
            Some(outside) => Some(Answer::Deny {
                reason: Some(format!("{outside} reaches outside a test's workspace")),
            }),
            None => Some(Answer::Once),
        }
    }
}
