//! The third step: running the tool, and checking what it returns.

use std::string::FromUtf8Error;

use serde_json::Value;

use super::record::CallRecord;
use super::{Authorized, Exit};
use crate::catalog::{CheckFailure, Tool};
use crate::engine::{Invocation, RunError, Success};
use crate::services::{CallPermissions, CallServices, CallSetup, Failure, Reply, StartError};
use crate::store::{HeldReply, ProposedChanges, Receipt};
use crate::types::audit::relative_path;
use crate::types::error::{CommitFailure, Error};
use crate::types::outcome::{Outcome, Part, Status};
use crate::types::progress::Listener;
use crate::types::stop::Stop;
use crate::types::text::tail;

/// How much of a crashed guest's last output goes into the result, which is enough for a panic or a
/// traceback.
const LAST_OUTPUT_BYTES: usize = 2000;

/// A call that has run and replied as its tool declares. Its changes are fixed, and not yet on
/// disk.
pub(super) struct Sealed<'a> {
    call: Authorized<'a>,
    staged: ProposedChanges,
}

/// How a reply breaks its tool's own declarations.
#[derive(Debug, thiserror::Error)]
enum BadReply {
    #[error("its JSON reply is not JSON: {0}")]
    NotJson(serde_json::Error),
    #[error("its text reply is not UTF-8: {0}")]
    NotUtf8(#[from] FromUtf8Error),
    #[error("its `meta` is not a JSON object: {0}")]
    BadMeta(serde_json::Error),
    #[error("it declares an output schema, and its reply has no JSON part")]
    NoJson,
    #[error("its reply does not match its output schema: {0}")]
    Mismatch(String),
}

impl<'a> Authorized<'a> {
    pub async fn run(
        self,
        listener: Option<Listener>,
        record: &mut CallRecord<'_>,
    ) -> Result<Sealed<'a>, Exit> {
        let call = self.call();
        let (tool, policy) = (call.tool(), call.policy());

        if tool.plugin().is_native()
            || self
                .access()
                .iter()
                .any(|capability| capability.kind().has_effects())
        {
            record.log_start()?;
        }

        let services = self.start_services(listener).await?;
        let context = format!(r#"{{"call_id":"{}",{}}}"#, record.id(), policy.context);
        let invocation = Invocation {
            code: tool.plugin().code(),
            tool: &tool.manifest().name,
            arguments: call.arguments(),
            json: call.json(),
            context: &context,
            services: call.settings().services(),
            timeout: policy.timeout,
            memory: policy.memory,
        };

        let failure = match call
            .engine()
            .run(&invocation, services, &mut record.activity)
            .await
        {
            Ok(success) => return self.seal(success).await,
            Err(RunError::Failed(failure)) => {
                failed(failure, !record.activity.limits_met.is_empty())
            }
            Err(RunError::Stopped(stop)) => stopped(tool, &stop, &record.activity.console),
        };

        match self.escalation(&record.activity) {
            Some(permission) => Err(Box::pin(call.ask_permission(permission, record)).await),
            None => Err(failure.into()),
        }
    }

    async fn start_services(&self, listener: Option<Listener>) -> Result<Box<CallServices>, Exit> {
        let call = self.call();
        let setup = CallSetup {
            plugin: call.tool().plugin().version(),
            caller: call.caller(),
            workspace: call.workspace(),
            permissions: CallPermissions {
                allowed: self.access().to_vec(),
                denied: call.policy().denies.clone(),
                dry_run: call.is_dry_run(),
            },
            wants: call.wants(),
            approved: self.approved(),
            listener,
        };

        call.settings()
            .services()
            .start_call(setup)
            .await
            .map_err(|error| match error {
                StartError::Host(fault) => fault.into(),
                StartError::NotSetUp(cause) => Outcome::new(
                    Status::Failed,
                    format!("{} did not run: {cause}.", call.tool().name()),
                )
                .into(),
            })
    }

    async fn seal(self, Success { reply, staged }: Success) -> Result<Sealed<'a>, Exit> {
        let call = self.call();
        let tool = call.tool();

        let outcome = decode(reply).map_err(|problem| has_bug(tool, &problem))?;
        let checked = call
            .schema_check()
            .output(outcome.structured.as_ref())
            .await;
        checked.map_err(|failure| {
            check_failed(tool, failure, |problems| {
                has_bug(tool, &BadReply::Mismatch(problems))
            })
        })?;

        let (changes, read_set) = staged.files.map_err(|stale| {
            let path = relative_path(&stale.path, call.workspace());
            Error::from(CommitFailure::Conflict(path.to_owned()))
        })?;

        let reply = HeldReply {
            outcome,
            read_set,
            state: staged.state,
            receipt: Receipt::default(),
        };
        Ok(Sealed {
            call: self,
            staged: ProposedChanges { changes, reply },
        })
    }
}

impl<'a> Sealed<'a> {
    pub fn into_parts(self) -> (Authorized<'a>, ProposedChanges) {
        (self.call, self.staged)
    }
}

fn decode(reply: Reply) -> Result<Outcome, BadReply> {
    let mut outcome = Outcome::empty(Status::Done);

    for part in reply.parts {
        let essence = part.media_type.split(';').next().unwrap_or_default().trim();
        let is_json = essence == "application/json";
        if is_json && outcome.structured.is_none() {
            outcome.structured =
                Some(serde_json::from_slice(&part.data).map_err(BadReply::NotJson)?);
        }

        outcome
            .parts
            .push(if is_json || essence.starts_with("text/") {
                Part::Text(String::from_utf8(part.data)?)
            } else {
                Part::Media {
                    media_type: part.media_type,
                    data: part.data,
                }
            });
    }

    if !reply.meta.is_empty() {
        outcome.meta = Some(serde_json::from_str(&reply.meta).map_err(BadReply::BadMeta)?);
    }

    Ok(outcome)
}

/// The outcome of a call whose arguments or output did not pass their check.
pub(super) fn check_failed(
    tool: &Tool,
    failure: CheckFailure,
    mismatch: impl FnOnce(String) -> Outcome,
) -> Outcome {
    match failure {
        CheckFailure::Mismatch(problems) => mismatch(problems),
        CheckFailure::NoOutput => has_bug(tool, &BadReply::NoJson),
        CheckFailure::Stopped(stop) => stopped(tool, &stop, ""),
        CheckFailure::BadSchema(error) => Outcome::new(
            Status::Failed,
            format!(
                "{} cannot be called, because its schema is wrong: {error}",
                tool.name()
            ),
        ),
    }
}

fn has_bug(tool: &Tool, problem: &BadReply) -> Outcome {
    Outcome::new(
        Status::Failed,
        format!("{} has a bug: {problem}", tool.name()),
    )
}

fn failed(Failure { code, message }: Failure, has_met_limit: bool) -> Outcome {
    let status = if has_met_limit {
        Status::OverLimit
    } else {
        Status::Failed
    };
    let meta = [("code".to_owned(), Value::from(code))]
        .into_iter()
        .collect();

    Outcome {
        meta: Some(meta),
        ..Outcome::new(status, message)
    }
}

fn stopped(tool: &Tool, stop: &Stop, console: &str) -> Outcome {
    let status = match stop {
        Stop::Unloadable(_) => Status::Failed,
        Stop::Trapped(_) => Status::Trapped,
        Stop::TimedOut(_) => Status::TimedOut,
        Stop::OverLimit(_) => Status::OverLimit,
    };

    let result = if tool.plugin().is_native() {
        "what it had done stands"
    } else {
        "changed no file"
    };
    let mut text = format!("{} was stopped, and {result}: {stop}.", tool.name());

    let last_output = tail(console, LAST_OUTPUT_BYTES).trim();
    if status == Status::Trapped && !last_output.is_empty() {
        text += &format!("\nIts last output:\n{last_output}");
    }

    Outcome::new(status, text)
}
