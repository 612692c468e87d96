//! Checks a call's arguments, and a tool's output, against a schema.

use jsonschema::{Draft, PatternOptions, Validator};
use serde_json::Value;

use super::problems::{Problems, describe_schema_error};
use super::rate::rate;
use super::repair::repair;
use super::shape::Shape;
use super::{Schema, SchemaError};
use crate::types::json::weight;

/// The validator gathers every error before it yields one, so heavier values get only their first.
const MAX_WEIGHT_FOR_ALL_ERRORS: usize = 64 << 10;

/// The most steps, as [`rate`] counts them, that a bounded checker spends on a verdict.
const VERDICT_STEPS: usize = 128 << 20;
/// The most steps that a bounded checker spends on saying what is wrong. Each of these allocates.
const MESSAGE_STEPS: usize = 1 << 20;

/// Checks values against a schema. Its errors are short messages that name the field and what was
/// expected.
///
/// A check takes time in proportion to the schema times the value, and cannot be interrupted. So a
/// bounded checker gives [`CheckError::TooSlow`] for a check that could be slow, and leaves that
/// check to an unbounded checker in another process.
pub(crate) struct Checker {
    /// `None` when the schema could be slow even to compile.
    compiled: Option<Compiled>,
}

/// Why a value did not pass a check.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CheckError {
    /// A bounded checker gave no verdict. An unbounded one never returns this.
    #[error("checking it against the schema could take too long")]
    TooSlow,
    #[error("{0}")]
    Mismatch(Problems),
}

struct Compiled {
    validator: Validator,
    shape: Shape,
    /// The steps that a check takes for each unit of weight. Only a bounded checker has a rate.
    rate: Option<usize>,
}

impl Checker {
    /// Compiles a schema that [`portable_input`](super::portable_input) or
    /// [`portable_output`](super::portable_output) gave. Patterns match in linear time, and nothing
    /// is ever fetched.
    pub(crate) fn unbounded(schema: &Schema) -> Result<Self, SchemaError> {
        let compiled = Some(Compiled::new(schema, None)?);
        Ok(Self { compiled })
    }

    /// Like [`Self::unbounded`], for an untrusted schema.
    pub(crate) fn bounded(schema: &Schema) -> Result<Self, SchemaError> {
        rate(schema)
            .map(|rate| Compiled::new(schema, Some(rate)))
            .transpose()
            .map(|compiled| Self { compiled })
    }

    /// Compiles the meta-schema, which is most of the cost of a process's first checker.
    pub(crate) fn warm_up() {
        // An empty schema would not be checked against it.
        drop(Self::unbounded(&Schema::from_iter([(
            "type".into(),
            "object".into(),
        )])));
    }

    /// Repairs `arguments` in place, fills in defaults, and validates the result.
    ///
    /// At any depth, JSON sent as a string is unwrapped where a string does not fit, null for an
    /// optional property counts as absent, and an undeclared property is an error unless the schema
    /// allows others or declares none.
    pub(crate) fn arguments(&self, arguments: &mut Value) -> Result<(), CheckError> {
        let compiled = self.compiled.as_ref().ok_or(CheckError::TooSlow)?;
        let spare_weight = compiled.spare_weight(arguments, VERDICT_STEPS)?;

        let problems =
            repair(&compiled.shape, arguments, spare_weight).ok_or(CheckError::TooSlow)?;
        compiled.validate(arguments, problems)
    }

    /// Validates a tool's output as it is.
    pub(crate) fn output(&self, value: &Value) -> Result<(), CheckError> {
        let compiled = self.compiled.as_ref().ok_or(CheckError::TooSlow)?;
        compiled.spare_weight(value, VERDICT_STEPS)?;
        compiled.validate(value, Problems::default())
    }
}

impl Compiled {
    fn new(schema: &Schema, rate: Option<usize>) -> Result<Self, SchemaError> {
        let schema = Value::Object(schema.clone());
        let validator = jsonschema::options()
            .with_draft(Draft::Draft202012)
            .with_pattern_options(PatternOptions::regex())
            .offline()
            .build(&schema)
            .map_err(|error| SchemaError::Invalid(describe_schema_error(&error)))?;

        Ok(Self {
            validator,
            shape: Shape::of(&schema),
            rate,
        })
    }

    /// How much heavier `value` could be and still be checked in so many steps.
    fn spare_weight(&self, value: &Value, steps: usize) -> Result<usize, CheckError> {
        let Some(rate) = self.rate else {
            return Ok(usize::MAX);
        };
        (steps / rate)
            .checked_sub(weight(value))
            .ok_or(CheckError::TooSlow)
    }

    fn validate(&self, value: &Value, mut problems: Problems) -> Result<(), CheckError> {
        if self.validator.is_valid(value) {
            if problems.is_empty() {
                return Ok(());
            }
            return Err(CheckError::Mismatch(problems));
        }

        self.spare_weight(value, MESSAGE_STEPS)?;
        if weight(value) <= MAX_WEIGHT_FOR_ALL_ERRORS {
            for error in self.validator.iter_errors(value) {
                problems.invalid(&error, value);
            }
        } else if let Err(error) = self.validator.validate(value) {
            problems.invalid(&error, value);
        }
        Err(CheckError::Mismatch(problems))
    }
}

#[cfg(test)]
mod tests;
