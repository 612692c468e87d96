//! The first step: checking the arguments, and working out from them what the call wants.

use std::fmt::Display;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use sha2::{Digest, Sha256};
use toolpen_policy::{FillError, Places, Want};

use super::run::check_failed;
use super::tool_policy::{ToolPolicy, with_real_path};
use super::{Attempt, Call, Exit, Settings};
use crate::catalog::{SchemaCheck, Tool};
use crate::engine::Engine;
use crate::services;
use crate::store::Store;
use crate::types::caller::Caller;
use crate::types::json::nests_deeper;
use crate::types::limits::{Limits, exceeded, length};
use crate::types::outcome::{Outcome, Status};

/// A call whose arguments fit its tool's schema.
pub(super) struct Validated<'a> {
    attempt: Attempt<'a>,
    tool: &'a Tool,
    policy: Arc<ToolPolicy>,
    arguments: &'a Value,
    json: String,
    is_dry_run: bool,
    wants: Vec<Want>,
    /// This is a hash of all the arguments, so it is made only if it is needed.
    identity: OnceLock<String>,
}

impl<'a> Validated<'a> {
    pub async fn new(
        attempt: Attempt<'a>,
        tool: &'a Arc<Tool>,
        call: &'a mut Call,
    ) -> Result<Self, Exit> {
        let settings = attempt.settings;
        let limits = &settings.config().limits;
        let policy = settings.policy(tool);

        if let Some(unparsed) = &call.unparsed {
            call.arguments = unparsed
                .arguments_for(tool)
                .map_err(|error| invalid(tool, error))?;
            call.unparsed = None;
        }
        let arguments = &mut call.arguments;

        if nests_deeper(arguments, limits.json_depth) {
            let limit = exceeded(
                "the depth of its arguments",
                limits.json_depth,
                "json_depth",
            );
            return Err(too_large(tool, &limit).into());
        }

        let checked = schema_check(&attempt.pipeline.engine, tool, &policy)
            .arguments(arguments)
            .await;
        checked
            .map_err(|failure| check_failed(tool, failure, |problems| invalid(tool, problems)))?;

        let json = sonic_rs::to_string(arguments).map_err(|error| invalid(tool, error))?;
        if json.len() > length(limits.arguments) {
            let limit = exceeded("the size of its arguments", limits.arguments, "arguments");
            return Err(too_large(tool, &limit).into());
        }

        let mut wants =
            wants_of(tool, arguments, settings.places()).map_err(|error| invalid(tool, error))?;
        services::narrow_wants(&mut wants, &policy.denies, arguments);

        Ok(Self {
            attempt,
            tool,
            policy,
            arguments,
            json,
            is_dry_run: call.dry_run,
            wants,
            identity: OnceLock::new(),
        })
    }

    pub fn caller(&self) -> &'a Arc<Caller> {
        self.attempt.caller
    }

    pub fn settings(&self) -> &'a Settings {
        self.attempt.settings
    }

    pub fn limits(&self) -> &'a Arc<Limits> {
        &self.settings().config().limits
    }

    pub fn workspace(&self) -> Option<&'a Path> {
        self.settings().places().workspace.as_deref()
    }

    pub fn engine(&self) -> &'a Arc<Engine> {
        &self.attempt.pipeline.engine
    }

    pub fn store(&self) -> &'a Store {
        &self.attempt.pipeline.store
    }

    pub fn tool(&self) -> &'a Tool {
        self.tool
    }

    pub fn policy(&self) -> &Arc<ToolPolicy> {
        &self.policy
    }

    pub fn arguments(&self) -> &Value {
        self.arguments
    }

    /// The arguments, as text.
    pub fn json(&self) -> &str {
        &self.json
    }

    pub fn is_dry_run(&self) -> bool {
        self.is_dry_run
    }

    /// What the tool's manifest requests, filled in with the arguments.
    pub fn wants(&self) -> &[Want] {
        &self.wants
    }

    pub fn schema_check(&self) -> SchemaCheck<'a> {
        schema_check(self.engine(), self.tool, &self.policy)
    }

    /// A value that two calls share exactly when one caller asks the same bytes for the same thing
    /// in the same place. Stored questions are found by it, so how it is made must not change.
    pub fn identity(&self) -> &str {
        self.identity.get_or_init(|| {
            let mut arguments = self.arguments.clone();
            arguments.sort_all_objects();

            let workspace = self.workspace().map(Path::as_os_str);
            let digest = self.tool.plugin().digest();
            let call = (
                self.caller().id(),
                self.tool.name(),
                digest,
                workspace,
                self.is_dry_run,
                arguments,
            );

            let mut hasher = Sha256::new();
            serde_json::to_writer(&mut hasher, &call)
                .expect("a hasher takes every byte, and these types serialise");
            format!("{:x}", hasher.finalize())
        })
    }
}

fn wants_of(tool: &Tool, arguments: &Value, places: &Places) -> Result<Vec<Want>, FillError> {
    let mut wants = Vec::new();
    for request in &tool.manifest().capabilities {
        wants.extend(
            request
                .fill(arguments, places)?
                .into_iter()
                .map(|want| match want {
                    Want::Exact(capability) => Want::Exact(with_real_path(capability, places)),
                    Want::Fixed(capability) => Want::Fixed(with_real_path(capability, places)),
                    open => open,
                }),
        );
    }

    // A foreign plugin cannot say what it needs, so it gets whatever it has been granted.
    if tool.plugin().kind().is_foreign() {
        wants.push(Want::Granted);
    }

    Ok(wants)
}

fn schema_check<'a>(engine: &'a Engine, tool: &'a Tool, policy: &ToolPolicy) -> SchemaCheck<'a> {
    SchemaCheck {
        engine,
        tool,
        timeout: policy.timeout,
        memory: policy.memory,
    }
}

fn invalid(tool: &Tool, problem: impl Display) -> Outcome {
    Outcome::new(
        Status::InvalidArguments,
        format!("Invalid arguments for {}: {problem}", tool.name()),
    )
}

fn too_large(tool: &Tool, limit: &str) -> Outcome {
    Outcome::new(
        Status::OverLimit,
        format!("{} did not run: {limit}.", tool.name()),
    )
}
