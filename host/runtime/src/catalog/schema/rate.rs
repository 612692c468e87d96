//! How slow a schema could be, told without running it. Every guess errs on the slow side.

use serde_json::Value;

use super::{NODE_WEIGHT, Schema, weight};

/// For all of a schema's patterns together. More could take long, or much memory, just to compile.
const MAX_POSITIONS: usize = 20_000;

/// The most steps that checking takes for each unit of a value's [`weight`], or `None` if there is no telling.
pub(super) fn rate(schema: &Schema) -> Option<usize> {
    Rating { positions: 0 }.keywords(schema)
}

struct Rating {
    positions: usize,
}

impl Rating {
    /// The schema's weight and [`MAX_POSITIONS`] keep every sum here far from overflowing.
    fn keywords(&mut self, schema: &Schema) -> Option<usize> {
        let rates = schema
            .iter()
            .map(|(keyword, value)| match (keyword.as_str(), value) {
                ("title" | "description" | "default" | "examples", _) => Some(0),
                // Each level of these evaluates those below it again.
                ("unevaluatedItems" | "unevaluatedProperties", _) => None,
                ("uniqueItems", _) => Some(64),
                ("multipleOf", _) => Some(1024),
                ("pattern", Value::String(pattern)) => self.pattern(pattern),
                // A member meets only one of these.
                ("properties", Value::Object(named)) => named
                    .values()
                    .try_fold(0, |most, it| Some(self.schemas(it)?.max(most)))
                    .map(|most| most + named.len()),
                ("patternProperties", Value::Object(named)) => named
                    .iter()
                    .map(|(pattern, it)| Some(self.pattern(pattern)? + self.schemas(it)?))
                    .sum(),
                ("dependentSchemas" | "dependencies", Value::Object(named)) => {
                    named.values().map(|it| self.schemas(it)).sum()
                }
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
        let positions = positions(pattern);
        self.positions = self
            .positions
            .checked_add(positions)
            .filter(|&all| all <= MAX_POSITIONS)?;
        Some(positions * NODE_WEIGHT)
    }
}

/// At least the length of `pattern` with its counted repetitions written out.
fn positions(pattern: &str) -> usize {
    let mut positions = pattern.len();
    for (at, _) in pattern.match_indices('{') {
        let counts = pattern[at..]
            .split('}')
            .next()
            .unwrap_or_default()
            .split(|c: char| !c.is_ascii_digit());
        let count = counts
            .filter(|digits| !digits.is_empty())
            .map(|it| it.parse().unwrap_or(usize::MAX))
            .max();
        positions = if pattern[..at]
            .ends_with(|c: char| c.is_ascii_alphanumeric() || matches!(c, ']' | '.'))
        {
            positions.saturating_add(count.unwrap_or(0))
        } else {
            positions.saturating_mul(count.unwrap_or(1).max(1))
        };
        if positions > MAX_POSITIONS {
            break;
        }
    }
    // Unicode classes, and the flags that fold case, compile to large tables.
    let has_flags = pattern.matches("(?").count() > pattern.matches("(?:").count();
    let has_tables = has_flags || pattern.contains(r"\p") || pattern.contains(r"\P");
    positions.saturating_mul(if has_tables { 100 } else { 1 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repetitions_add_up_and_multiply_when_nested() {
        assert_eq!(positions("^[a-f]{8}-x{2,12}$"), 18 + 8 + 12);
        assert!(positions("(a{100}){100}") >= 10_000 && positions("a{100}{100}") >= 10_000);
        assert!(
            positions("a{99999999999999999999}") > MAX_POSITIONS
                && positions(r"\p{L}{50}") > MAX_POSITIONS
        );
    }
}
