//! The first step: checking the arguments, and working out from them what the call wants.

use std::sync::OnceLock;

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use toolpen_policy::{Kind, Want};

use super::run::stopped;
use super::{Call, Exit, Outcome, Status};
use crate::catalog::{PluginKind, Tool};
use crate::engine::Check;
use crate::host::Shared;
use crate::services::exec::without_denied_writes;
use crate::services::sql::LONGEST_QUERY;
use crate::session::Session;
use crate::terms::{Terms, real};
use crate::types::limits::{exceeded, length};
use crate::types::text::shortened;

/// How much of each string, and of them all, a question shows.
const PREVIEW_STRING: usize = 300;
const PREVIEW: usize = 4000;

/// A call whose arguments fit its tool's schema.
pub(super) struct Validated<'a> {
    session: &'a Session,
    tool: &'a Tool,
    arguments: &'a Value,
    json: String,
    dry_run: bool,
    identity: OnceLock<String>,
    wants: Vec<Want>,
}

impl<'a> Validated<'a> {
    pub async fn new(
        session: &'a Session,
        tool: &'a Tool,
        call: &'a mut Call,
    ) -> Result<Self, Exit> {
        let host = &session.host().shared;
        let limits = &host.config.limits;
        let invalid = |why| {
            Outcome::new(
                Status::InvalidArguments,
                format!("Invalid arguments for {}: {why}", tool.name()),
            )
        };
        let too_large = |why| {
            Outcome::new(
                Status::OverLimit,
                format!("{} did not run: {why}.", tool.name()),
            )
        };

        if let Some(unparsed) = &call.unparsed {
            call.arguments = unparsed
                .arguments_for(tool)
                .map_err(|error| invalid(error.to_string()))?;
            call.unparsed = None;
        }
        let (arguments, dry_run) = (&mut call.arguments, call.dry_run);
        if nests_deeper(arguments, limits.json_depth) {
            return Err(too_large(exceeded(
                "the depth of its arguments",
                limits.json_depth,
                "json_depth",
            ))
            .into());
        }
        let checkers = tool.checkers().map_err(|error| {
            Outcome::new(
                Status::Failed,
                format!(
                    "{} cannot be called, because its schema is wrong: {error}",
                    tool.name()
                ),
            )
        })?;
        let verdict = match checkers.input.arguments(arguments) {
            Ok(()) => Ok(()),
            Err(crate::catalog::schema::CheckError::Mismatch(problems)) => {
                Err(problems.to_string())
            }
            Err(crate::catalog::schema::CheckError::TooSlow) => {
                let apart = host
                    .sandbox
                    .check_arguments(slow_check(host, tool, tool.input_schema()), arguments);
                Box::pin(apart)
                    .await
                    .map_err(|stop| stopped(tool, &stop, ""))?
            }
        };
        verdict.map_err(invalid)?;
        let json = sonic_rs::to_string(arguments).map_err(|error| invalid(error.to_string()))?;
        if json.len() > length(limits.arguments) {
            return Err(too_large(exceeded(
                "the size of its arguments",
                limits.arguments,
                "arguments",
            ))
            .into());
        }

        let mut wants = Vec::new();
        for request in &tool.manifest().capabilities {
            let filled = request
                .fill(arguments, &host.places)
                .map_err(|error| invalid(error.to_string()))?;
            wants.extend(filled.into_iter().map(|want| match want {
                Want::Exact(capability) => Want::Exact(real(capability, &host.places)),
                Want::Fixed(capability) => Want::Fixed(real(capability, &host.places)),
                open => open,
            }));
        }
        let is_foreign = matches!(
            tool.plugin().kind(),
            PluginKind::Functions | PluginKind::Command
        );
        wants.extend(is_foreign.then_some(Want::Granted));
        let mut call = Self {
            session,
            tool,
            arguments,
            json,
            dry_run,
            identity: OnceLock::new(),
            wants,
        };
        let denies = &call.terms().denies;
        without_denied_writes(&mut call.wants, denies, call.arguments);
        Ok(call)
    }

    pub fn session(&self) -> &'a Session {
        self.session
    }

    pub fn host(&self) -> &'a Shared {
        &self.session.host().shared
    }

    pub fn tool(&self) -> &'a Tool {
        self.tool
    }

    pub fn terms(&self) -> &'a Terms {
        terms(self.host(), self.tool)
    }

    pub fn arguments(&self) -> &Value {
        self.arguments
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run
    }

    pub fn wants(&self) -> &[Want] {
        &self.wants
    }

    /// Equal for two calls exactly when the same caller asks the same bytes for the same thing in the same place.
    pub fn identity(&self) -> &str {
        self.identity.get_or_init(|| self.hash())
    }

    fn hash(&self) -> String {
        let mut arguments = self.arguments.clone();
        arguments.sort_all_objects();
        let workspace = self
            .host()
            .places
            .workspace
            .as_ref()
            .map(|path| path.as_os_str());
        let call = (
            self.session.id(),
            self.tool.name(),
            self.tool.plugin().digest(),
            workspace,
            self.dry_run,
            arguments,
        );
        let mut hasher = Sha256::new();
        serde_json::to_writer(&mut hasher, &call)
            .expect("a hasher takes every byte, and these types always serialise");
        format!("{:x}", hasher.finalize())
    }

    /// The arguments for a person to read. Each string is cut by itself, so that a long one cannot hide the others.
    pub fn preview(&self) -> String {
        if self
            .tool
            .manifest()
            .capabilities
            .iter()
            .any(|request| request.kind() == Kind::Sql)
        {
            // The end of a query matters as much as its start.
            return abridged(self.arguments, LONGEST_QUERY).to_string();
        }
        shortened(
            &abridged(self.arguments, PREVIEW_STRING).to_string(),
            PREVIEW,
        )
        .into_owned()
    }
}

fn terms<'a>(host: &Shared, tool: &'a Tool) -> &'a Terms {
    tool.terms
        .get_or_init(|| Terms::of(tool, &host.config, &host.flags, &host.places))
}

/// A check against one of `tool`'s schemas that may be too slow for the host's own thread.
pub(super) fn slow_check<'a>(
    host: &Shared,
    tool: &'a Tool,
    schema: &'a Map<String, Value>,
) -> Check<'a> {
    let &Terms {
        timeout, memory, ..
    } = terms(host, tool);
    Check {
        code: &tool.plugin().code,
        schema,
        timeout,
        memory,
    }
}

fn abridged(value: &Value, limit: usize) -> Value {
    match value {
        Value::String(text) => shortened(text, limit).into(),
        Value::Array(items) => items.iter().map(|item| abridged(item, limit)).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| (name.clone(), abridged(field, limit)))
            .collect(),
        scalar => scalar.clone(),
    }
}

fn nests_deeper(value: &Value, depth: u8) -> bool {
    match value {
        Value::Array(items) => depth == 0 || items.iter().any(|item| nests_deeper(item, depth - 1)),
        Value::Object(fields) => {
            depth == 0 || fields.values().any(|field| nests_deeper(field, depth - 1))
        }
        _ => false,
    }
}
