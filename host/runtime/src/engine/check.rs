//! Checks against a plugin's schema that could take long. They run apart from the host, under the call's limits.

use std::time::Duration;

use bytesize::ByteSize;
use serde_json::{Map, Value};

use super::child::{Chore, Unfinished};
use super::deadline::Deadline;
use super::{Sandbox, Stop};
use crate::catalog::Code;
use crate::catalog::schema::Checker;
use crate::types::limits::exceeded;

/// One check, for which [`Checker`] gave no verdict.
pub(crate) struct Check<'a> {
    pub code: &'a Code,
    pub schema: &'a Map<String, Value>,
    pub timeout: Duration,
    pub memory: ByteSize,
}

impl Sandbox {
    /// As [`Checker::arguments`].
    pub async fn check_arguments(
        &self,
        check: Check<'_>,
        arguments: &mut Value,
    ) -> Result<Result<(), String>, Stop> {
        let repaired = self.check(Chore::CheckArguments, check, arguments).await?;
        Ok(repaired
            .and_then(|json| parse(&json))
            .map(|repaired| *arguments = repaired))
    }

    /// As [`Checker::output`].
    pub async fn check_output(
        &self,
        check: Check<'_>,
        output: &Value,
    ) -> Result<Result<(), String>, Stop> {
        Ok(self
            .check(Chore::CheckOutput, check, output)
            .await?
            .map(drop))
    }

    async fn check(
        &self,
        chore: Chore,
        check: Check<'_>,
        value: &Value,
    ) -> Result<Result<Vec<u8>, String>, Stop> {
        let work = async {
            let _turn = self.queue.turn(check.code).await?;
            let input = format!("{}\n{value}", Value::Object(check.schema.clone()));
            match chore
                .run(self.compiler.program.as_deref(), input.into(), check.memory)
                .await
            {
                Ok(output) => Ok(Ok(output)),
                Err(Unfinished::Rejected(problems)) => Ok(Err(problems)),
                Err(Unfinished::Died) => Err(Stop::OverLimit(exceeded(
                    "checking its schema",
                    check.memory,
                    "memory",
                ))),
                Err(Unfinished::Unstartable(why)) => Err(Stop::Unloadable(why)),
            }
        };
        Deadline::after(check.timeout).bound(work).await
    }
}

pub(super) fn arguments(input: &[u8]) -> Result<Vec<u8>, String> {
    let (checker, mut arguments) = read(input)?;
    checker
        .arguments(&mut arguments)
        .map_err(|error| error.to_string())?;
    Ok(arguments.to_string().into())
}

pub(super) fn output(input: &[u8]) -> Result<Vec<u8>, String> {
    let (checker, output) = read(input)?;
    checker
        .output(&output)
        .map_err(|error| error.to_string())
        .map(|()| Vec::new())
}

/// A schema on one line, and a value on the next.
fn read(input: &[u8]) -> Result<(Checker, Value), String> {
    let (schema, value) = input.split_at(memchr::memchr(b'\n', input).unwrap_or_default());
    let checker = Checker::unbounded(&parse(schema)?)
        .map_err(|error| format!("nothing can match, because {error}"))?;
    Ok((checker, parse(value)?))
}

fn parse<T: serde::de::DeserializeOwned>(json: &[u8]) -> Result<T, String> {
    serde_json::from_slice(json).map_err(|error| error.to_string())
}
