//! The third step: running the tool, and checking what it returns.

use std::sync::Arc;

use serde_json::Value;
use toolpen_files::ChangeSet;
use toolpen_policy::{Capability, Want};

use super::record::Record;
use super::validate::slow_check;
use super::{Authorized, Exit, Outcome, Part, Status};
use crate::catalog::Tool;
use crate::engine::{Failure, Job, Powers, Reply, Stop, Success};
use crate::host::Shared;
use crate::services::secrets::{Redactor, Secret, SecretError};
use crate::state::Draft;
use crate::store::{HeldReply, Receipt};
use crate::types::progress::Listener;
use crate::types::text::tail;

/// How much of a crashed guest's last output goes into the result: enough for a panic or a traceback.
const LAST_WORDS: usize = 2000;

/// A call that has run and replied as its tool declares. Its changes are fixed, and not yet on disk.
pub(super) struct Sealed<'a> {
    call: Authorized<'a>,
    changes: ChangeSet,
    reply: HeldReply,
}

impl<'a> Authorized<'a> {
    pub async fn run(
        self,
        listener: Option<Listener>,
        record: &mut Record<'_>,
    ) -> Result<Sealed<'a>, Exit> {
        let call = self.call();
        let (tool, terms) = (call.tool(), call.terms());
        if tool.plugin().is_native()
            || self
                .access()
                .iter()
                .any(|capability| capability.kind().has_effects())
        {
            record.starting()?;
        }
        let (secrets, unset) = self.secrets()?;
        let redactor = Redactor::of(&secrets);
        let context = format!(r#"{{"call_id":"{}",{}}}"#, record.id(), terms.context);
        let job = Job {
            plugin: tool.plugin().name(),
            tool: &tool.manifest().name,
            workspace: call.host().places.workspace.as_deref(),
            arguments: call.arguments(),
            json: call.json(),
            context: &context,
            powers: Powers {
                allowed: self.access().to_vec(),
                denied: terms.denies.clone(),
                dry_run: call.is_dry_run(),
                runner: self.runner(),
                databases: Some(call.host().databases.clone()),
                secrets,
                redactor: redactor.clone(),
                model: call.host().model.clone(),
            },
            listener,
            state: Some(Draft::new(call.session(), tool.plugin())),
            timeout: terms.timeout,
            memory: terms.memory,
        };
        let mut ran = call
            .host()
            .sandbox
            .run(&tool.plugin().code, job, &mut record.trace)
            .await;
        record.trace.problems.extend(unset);
        if let Some(redactor) = &redactor {
            redact(redactor, &mut ran, &mut record.trace.console);
        }
        let failure = match ran {
            Ok(Ok(Success {
                reply,
                staged,
                state,
            })) => {
                let outcome = decoded(reply).map_err(|why| broken(tool, &why))?;
                check_output(call.host(), tool, outcome.structured.as_ref()).await?;
                let (changes, witness) =
                    staged.map_err(|stale| call.host().conflict(&stale.path))?;
                let reply = HeldReply {
                    outcome,
                    witness,
                    state,
                    receipt: Receipt::default(),
                };
                return Ok(Sealed {
                    call: self,
                    changes,
                    reply,
                });
            }
            Ok(Err(failure)) if record.trace.limits_met.is_empty() => failed(failure),
            Ok(Err(failure)) => Outcome {
                status: Status::OverLimit,
                ..failed(failure)
            },
            Err(stop) => stopped(tool, &stop, &record.trace.console),
        };
        Err(self.escalate(record)?.unwrap_or(failure).into())
    }

    /// The secrets that the call holds, and the words on those that it can do without and are not set.
    fn secrets(&self) -> Result<(Vec<Arc<Secret>>, Vec<String>), Exit> {
        let (mut secrets, mut unset) = (Vec::new(), Vec::new());
        for capability in self.access() {
            let Capability::Secret(name) = capability else {
                continue;
            };
            let is_needed = self
                .call()
                .wants()
                .iter()
                .any(|want| matches!(want, Want::Fixed(own) if own == capability));
            match self.call().host().secret(name) {
                Ok(secret) => secrets.push(secret),
                Err(SecretError::Host(fault)) => return Err(fault.into()),
                Err(why) if is_needed => {
                    return Err(Outcome::new(
                        Status::Failed,
                        format!("{} did not run: {why}.", self.call().tool().name()),
                    )
                    .into());
                }
                Err(why) => unset.push(format!("A secret was not sent: {why}")),
            }
        }
        Ok((secrets, unset))
    }
}

impl<'a> Sealed<'a> {
    pub fn into_parts(self) -> (Authorized<'a>, ChangeSet, HeldReply) {
        (self.call, self.changes, self.reply)
    }
}

/// The guest never gets a secret from the host, but it may have found one in a file.
fn redact(
    redactor: &Redactor,
    ran: &mut Result<Result<Success, Failure>, Stop>,
    console: &mut String,
) {
    let clean = |text: &mut String| *text = redactor.text(text).into_owned();
    clean(console);
    match ran {
        Ok(Ok(Success { reply, .. })) => {
            clean(&mut reply.meta);
            reply
                .parts
                .iter_mut()
                .for_each(|part| part.data = redactor.bytes(&part.data).into_owned());
        }
        Ok(Err(failure)) => [&mut failure.code, &mut failure.message]
            .into_iter()
            .for_each(clean),
        Err(_) => {}
    }
}

fn decoded(reply: Reply) -> Result<Outcome, String> {
    let mut outcome = Outcome::empty(Status::Done);
    for part in reply.parts {
        let essence = part.media_type.split(';').next().unwrap_or_default().trim();
        let is_json = essence == "application/json";
        if is_json && outcome.structured.is_none() {
            let value = serde_json::from_slice(&part.data)
                .map_err(|error| format!("its JSON reply is not JSON: {error}"))?;
            outcome.structured = Some(value);
        }
        outcome
            .parts
            .push(if is_json || essence.starts_with("text/") {
                Part::Text(
                    String::from_utf8(part.data)
                        .map_err(|error| format!("its text reply is not UTF-8: {error}"))?,
                )
            } else {
                Part::Media {
                    media_type: part.media_type,
                    data: part.data,
                }
            });
    }
    if !reply.meta.is_empty() {
        let meta = serde_json::from_str(&reply.meta);
        outcome.meta =
            Some(meta.map_err(|error| format!("its `meta` is not a JSON object: {error}"))?);
    }
    Ok(outcome)
}

async fn check_output(host: &Shared, tool: &Tool, output: Option<&Value>) -> Result<(), Exit> {
    let checker = tool
        .checkers()
        .ok()
        .and_then(|checkers| checkers.output.as_ref());
    let Some((checker, schema)) = checker.zip(tool.output_schema()) else {
        return Ok(());
    };
    let output = output.ok_or_else(|| {
        broken(
            tool,
            "it declares an output schema, and its reply has no JSON part",
        )
    })?;
    let verdict = match checker.output(output) {
        Ok(()) => Ok(()),
        Err(crate::catalog::schema::CheckError::Mismatch(problems)) => Err(problems.to_string()),
        Err(crate::catalog::schema::CheckError::TooSlow) => {
            let apart = host
                .sandbox
                .check_output(slow_check(host, tool, schema), output);
            Box::pin(apart)
                .await
                .map_err(|stop| stopped(tool, &stop, ""))?
        }
    };
    Ok(verdict.map_err(|why| {
        broken(
            tool,
            &format!("its reply does not match its output schema: {why}"),
        )
    })?)
}

fn broken(tool: &Tool, why: &str) -> Outcome {
    Outcome::new(Status::Failed, format!("{} has a bug: {why}", tool.name()))
}

fn failed(Failure { code, message }: Failure) -> Outcome {
    let meta = [("code".to_owned(), Value::from(code))]
        .into_iter()
        .collect();
    Outcome {
        meta: Some(meta),
        ..Outcome::new(Status::Failed, message)
    }
}

pub(super) fn stopped(tool: &Tool, stop: &Stop, console: &str) -> Outcome {
    let status = match stop {
        Stop::Unloadable(_) => Status::Failed,
        Stop::Trapped(_) => Status::Trapped,
        Stop::TimedOut(_) => Status::TimedOut,
        Stop::OverLimit(_) => Status::OverLimit,
    };
    let aftermath = if tool.plugin().is_native() {
        "what it had done stands"
    } else {
        "changed no file"
    };
    let mut text = format!("{} was stopped, and {aftermath}: {stop}.", tool.name());
    let last_words = tail(console, LAST_WORDS).trim();
    if status == Status::Trapped && !last_words.is_empty() {
        text += &format!("\nIts last output:\n{last_words}");
    }
    Outcome::new(status, text)
}
