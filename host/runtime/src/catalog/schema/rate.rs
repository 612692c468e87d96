//! Estimates how slow a schema could be, without running it. Every guess errs on the slow side.

use serde_json::Value;

use super::Schema;
use super::pattern::positions;
use crate::types::json::{NODE_WEIGHT, weight};

/// The most [`positions`] in all of a schema's patterns together. More could take long, or much
/// memory, just to compile.
const MAX_POSITIONS: usize = 20_000;

/// The most steps that checking takes for each unit of a value's [`weight`], or `None` if there is
/// no telling.
pub(super) fn rate(schema: &Schema) -> Option<usize> {
    Rating { positions: 0 }.keywords(schema)
}

struct Rating {
    /// The positions of the patterns seen so far.
    positions: usize,
}

impl Rating {
    /// The schema's weight and [`MAX_POSITIONS`] keep every sum here far from overflowing.
    fn keywords(&mut self, schema: &Schema) -> Option<usize> {
        let rates = schema
            .iter()
            .map(|(keyword, value)| match (keyword.as_str(), value) {
                ("title" | "description" | "default" | "examples", _) => Some(0),
                // Each level of these evaluates those below subschema again.
                ("unevaluatedItems" | "unevaluatedProperties", _) => None,
                ("uniqueItems", _) => Some(64),
                ("multipleOf", _) => Some(1024),
                ("pattern", Value::String(pattern)) => self.pattern(pattern),
                // Each member of an object is checked against only one of these.
                ("properties", Value::Object(named)) => named
                    .values()
                    .try_fold(0, |most, subschema| {
                        Some(self.schemas(subschema)?.max(most))
                    })
                    .map(|most| most + named.len()),
                ("patternProperties", Value::Object(named)) => named
                    .iter()
                    .map(|(pattern, subschema)| {
                        Some(self.pattern(pattern)? + self.schemas(subschema)?)
                    })
                    .sum(),
                ("dependentSchemas" | "dependencies", Value::Object(named)) => named
                    .values()
                    .map(|subschema| self.schemas(subschema))
                    .sum(),
                (
                    "allOf"
                    | "anyOf"
                    | "oneOf"
                    | "not"
                    | "if"
                    | "then"
                    | "else"
                    | "items"
                    | "prefixItems"
                    | "contains"
                    | "additionalItems"
                    | "additionalProperties"
                    | "propertyNames"
                    | "contentSchema",
                    _,
                ) => self.schemas(value),
                _ => Some(weight(value) / NODE_WEIGHT),
            });
        Some(1 + rates.sum::<Option<usize>>()?)
    }

    fn schemas(&mut self, value: &Value) -> Option<usize> {
        match value {
            Value::Object(schema) => self.keywords(schema),
            Value::Array(schemas) => schemas.iter().map(|schema| self.schemas(schema)).sum(),
            other => Some(weight(other) / NODE_WEIGHT),
        }
    }

    /// At worst, matching takes a step for each byte of text and each position of the pattern.
    fn pattern(&mut self, pattern: &str) -> Option<usize> {
        let positions = positions(pattern, MAX_POSITIONS - self.positions)?;
        self.positions += positions;
        Some(positions * NODE_WEIGHT)
    }
}
