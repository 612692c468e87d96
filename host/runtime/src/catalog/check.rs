//! Checking a call's arguments and output against its tool's schemas.
//!
//! A check that could be slow runs in a child process, under the call's limits.

use std::time::Duration;

use bytesize::ByteSize;
use serde_json::{Map, Value};

use super::Tool;
use super::schema::{CheckError, Checker, SchemaError};
use crate::engine::{Engine, Job, JobError};
use crate::types::error::Cause;
use crate::types::limits::exceeded;
use crate::types::stop::Stop;

pub(crate) const CHECK_ARGUMENTS: Job = Job {
    name: "check-arguments",
    perform: check_arguments,
};
pub(crate) const CHECK_OUTPUT: Job = Job {
    name: "check-output",
    perform: check_output,
};

/// The checks of one call.
pub(crate) struct SchemaCheck<'a> {
    pub engine: &'a Engine,
    pub tool: &'a Tool,
    pub timeout: Duration,
    pub memory: ByteSize,
}

/// Why a value did not pass.
pub(crate) enum CheckFailure {
    /// The value does not match the schema. The message names each field and what was expected.
    Mismatch(String),
    /// The tool declares an output schema, and its reply has no JSON.
    NoOutput,
    BadSchema(SchemaError),
    Stopped(Stop),
}

#[derive(Debug, thiserror::Error)]
#[error("nothing can match, because {0}")]
struct UnusableSchema(SchemaError);

impl SchemaCheck<'_> {
    /// Repairs `arguments` in place, fills in their defaults, and validates the result.
    pub async fn arguments(&self, arguments: &mut Value) -> Result<(), CheckFailure> {
        match self.tool.checkers()?.input.arguments(arguments) {
            Ok(()) => Ok(()),
            Err(CheckError::Mismatch(problems)) => {
                Err(CheckFailure::Mismatch(problems.to_string()))
            }
            Err(CheckError::TooSlow) => {
                let repaired =
                    Box::pin(self.in_child(CHECK_ARGUMENTS, self.tool.input_schema(), arguments))
                        .await?;
                *arguments = serde_json::from_slice(&repaired)
                    .map_err(|error| CheckFailure::Mismatch(error.to_string()))?;
                Ok(())
            }
        }
    }

    /// Validates a reply's structured part, if the tool declares a schema for one.
    pub async fn output(&self, output: Option<&Value>) -> Result<(), CheckFailure> {
        let checker = self.tool.checkers()?.output.as_ref();
        let Some((checker, schema)) = checker.zip(self.tool.output_schema()) else {
            return Ok(());
        };
        let output = output.ok_or(CheckFailure::NoOutput)?;

        match checker.output(output) {
            Ok(()) => Ok(()),
            Err(CheckError::Mismatch(problems)) => {
                Err(CheckFailure::Mismatch(problems.to_string()))
            }
            Err(CheckError::TooSlow) => Box::pin(self.in_child(CHECK_OUTPUT, schema, output))
                .await
                .map(drop),
        }
    }

    async fn in_child(
        &self,
        job: Job,
        schema: &Map<String, Value>,
        value: &Value,
    ) -> Result<Vec<u8>, CheckFailure> {
        let input = format!("{}\n{value}", Value::Object(schema.clone()));
        let code = self.tool.plugin().code();

        let done = self
            .engine
            .run_job(code, job, input.into(), self.timeout, self.memory)
            .await;
        done.map_err(|error| match error {
            JobError::Rejected(problems) => CheckFailure::Mismatch(problems),
            JobError::Died => CheckFailure::Stopped(Stop::OverLimit(exceeded(
                "checking its schema",
                self.memory,
                "memory",
            ))),
            JobError::Stopped(stop) => CheckFailure::Stopped(stop),
            JobError::NotStarted { .. } => CheckFailure::Stopped(Stop::Unloadable(error.into())),
        })
    }
}

impl From<&SchemaError> for CheckFailure {
    fn from(error: &SchemaError) -> Self {
        Self::BadSchema(error.clone())
    }
}

fn check_arguments(input: &[u8]) -> Result<Vec<u8>, Cause> {
    let (checker, mut arguments) = read_input(input)?;
    checker.arguments(&mut arguments)?;

    Ok(arguments.to_string().into())
}

fn check_output(input: &[u8]) -> Result<Vec<u8>, Cause> {
    let (checker, output) = read_input(input)?;
    checker.output(&output)?;

    Ok(Vec::new())
}

/// Reads a job's input: a schema on one line, and a value on the next.
fn read_input(input: &[u8]) -> Result<(Checker, Value), Cause> {
    let (schema, value) = input.split_at(memchr::memchr(b'\n', input).unwrap_or_default());
    let checker = Checker::unbounded(&serde_json::from_slice(schema)?).map_err(UnusableSchema)?;

    Ok((checker, serde_json::from_slice(value)?))
}
