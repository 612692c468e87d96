//! Checks a call's arguments, and a tool's output, against a schema.

use jsonschema::{Draft, PatternOptions, Validator};
use serde_json::Value;

use super::problems::{Problems, schema_fault};
use super::rate::rate;
use super::repair::repair;
use super::shape::Shape;
use super::{Schema, SchemaError, weight};

/// The validator gathers every error before it yields one, so heavier values get only their first.
const MAX_WEIGHT_FOR_ALL_ERRORS: usize = 64 << 10;

/// The most steps, as [`rate`] counts them, that a wary checker spends on a verdict.
const VERDICT_STEPS: usize = 128 << 20;
/// And on saying what is wrong, which allocates at each step.
const WORDING_STEPS: usize = 1 << 20;

/// Checks values against a schema. Its errors are short messages that name the field and what was expected.
///
/// A check takes time in proportion to the schema times the value, and cannot be interrupted. So a
/// wary checker gives `None` for one that could be slow, and leaves it to a patient one in another process.
pub(crate) struct Checker(Option<Compiled>);

struct Compiled {
    validator: Validator,
    shape: Shape,
    /// Only a wary checker has one.
    rate: Option<usize>,
}

impl Checker {
    /// Compiles a schema that [`portable_input`](super::portable_input) or
    /// [`portable_output`](super::portable_output) gave. Patterns match in linear time, and nothing
    /// is ever fetched.
    pub(crate) fn patient(schema: &Schema) -> Result<Self, SchemaError> {
        Ok(Self(Some(Compiled::new(schema, None)?)))
    }

    /// The same, for a schema that a stranger wrote.
    pub(crate) fn wary(schema: &Schema) -> Result<Self, SchemaError> {
        rate(schema)
            .map(|rate| Compiled::new(schema, Some(rate)))
            .transpose()
            .map(Self)
    }

    /// Compiles the meta-schema, which takes a process's first checker longer than all else.
    pub(crate) fn warm_up() {
        // An empty schema would not be checked against it.
        drop(Self::patient(&Schema::from_iter([(
            "type".into(),
            "object".into(),
        )])));
    }

    /// Repairs `arguments` in place, fills in defaults, and validates the result.
    ///
    /// At any depth, JSON sent as a string is unwrapped where a string does not fit, null for an
    /// optional property counts as absent, and an undeclared property is an error unless the schema
    /// allows others or declares none.
    pub(crate) fn arguments(&self, arguments: &mut Value) -> Option<Result<(), String>> {
        let compiled = self.0.as_ref()?;
        let problems = repair(
            &compiled.shape,
            arguments,
            compiled.room(arguments, VERDICT_STEPS)?,
        )?;
        compiled.validate(arguments, problems)
    }

    /// Validates a tool's output as it is.
    pub(crate) fn output(&self, value: &Value) -> Option<Result<(), String>> {
        let compiled = self.0.as_ref()?;
        compiled.room(value, VERDICT_STEPS)?;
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
            .map_err(|error| SchemaError::Invalid(schema_fault(&error)))?;
        Ok(Self {
            validator,
            shape: Shape::of(&schema),
            rate,
        })
    }

    /// How much heavier `value` could be and still be checked in so many steps.
    fn room(&self, value: &Value, steps: usize) -> Option<usize> {
        self.rate.map_or(Some(usize::MAX), |rate| {
            (steps / rate).checked_sub(weight(value))
        })
    }

    fn validate(&self, value: &Value, mut problems: Problems) -> Option<Result<(), String>> {
        if self.validator.is_valid(value) {
            return Some(problems.into_result());
        }
        self.room(value, WORDING_STEPS)?;
        if weight(value) <= MAX_WEIGHT_FOR_ALL_ERRORS {
            for error in self.validator.iter_errors(value) {
                problems.invalid(&error, value);
            }
        } else if let Err(error) = self.validator.validate(value) {
            problems.invalid(&error, value);
        }
        Some(
            problems
                .into_result()
                .and(Err("it does not match the schema".into())),
        )
    }
}

#[cfg(test)]
mod tests;
