//! Describes what is wrong with a value, briefly and so that a model can put it right.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use serde_json::Value;

const MAX_PROBLEMS: usize = 5;
const MAX_PROBLEM_CHARS: usize = 400;
const MAX_QUOTED_CHARS: usize = 60;
const MAX_OPTIONS: usize = 20;

/// The first few problems with one value.
#[derive(Debug, Default)]
pub(crate) struct Problems {
    messages: Vec<String>,
    overflowed: bool,
}

impl Problems {
    /// Adds a problem. Its message is built only if the list is not full.
    pub(super) fn add(&mut self, message: impl FnOnce() -> String) {
        if self.messages.len() < MAX_PROBLEMS {
            self.messages.push(clip(&message(), MAX_PROBLEM_CHARS));
        } else {
            self.overflowed = true;
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    /// Adds that the property `name`, at `location`, is none of the `known` ones.
    pub(super) fn unknown(&mut self, location: &dyn Display, name: &str, known: &BTreeSet<String>) {
        self.add(|| {
            let name = clip(name, MAX_QUOTED_CHARS).to_lowercase();
            let similarity = |known: &str| strsim::jaro_winkler(&name, &known.to_lowercase());
            let nearest = known
                .iter()
                .max_by(|a, b| similarity(a).total_cmp(&similarity(b)));

            let location = quoted(&location.to_string());
            match nearest {
                Some(nearest) => format!(
                    "unknown argument {location}: did you mean {}?",
                    quoted(nearest)
                ),
                None => format!("unknown argument {location}: none is expected"),
            }
        });
    }

    /// Adds a validator's error about `root`.
    pub(super) fn invalid(&mut self, error: &ValidationError<'_>, root: &Value) {
        if let Some(closest) = closest_branch(error) {
            return closest.iter().for_each(|error| self.invalid(error, root));
        }

        let location = || display_path(error.instance_path().as_str(), root);
        match error.kind() {
            Kind::Required { property } => self.add(|| {
                let path = format!("{}.{}", location(), property.as_str().unwrap_or_default());
                format!("{} is required", quoted(path.trim_start_matches('.')))
            }),
            // The repair has reported these already, with a suggestion.
            Kind::AdditionalProperties { .. } if !self.is_empty() => {}
            _ => self.add(|| {
                let got = preview(error.instance());
                let message = match expectation(error) {
                    Some(expected) => format!("expected {expected}, got {got}"),
                    None => error.masked_with(got).to_string(),
                };
                match location().as_str() {
                    "" => message,
                    location => format!("{}: {message}", quoted(location)),
                }
            }),
        }
    }
}

impl Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("it does not match the schema");
        }

        f.write_str(&self.messages.join("; "))?;
        if self.overflowed {
            f.write_str("; and more")?;
        }
        Ok(())
    }
}

fn branches<'a>(error: &'a ValidationError<'_>) -> &'a [Vec<ValidationError<'static>>] {
    match error.kind() {
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => context,
        _ => &[],
    }
}

/// What a branch of `error` expects in place of the whole value, if it rejects that value outright.
fn whole_value_expectation(
    error: &ValidationError<'_>,
    branch: &[ValidationError<'_>],
) -> Option<String> {
    let here = branch
        .iter()
        .filter(|inner| inner.instance_path() == error.instance_path());
    // Listed values say more than their type does.
    let most_specific = here.filter_map(|inner| Some((inner.kind(), expectation(inner)?)));
    let most_specific = most_specific.min_by_key(|(kind, _)| matches!(kind, Kind::Type { .. }));
    most_specific.map(|(_, expected)| expected)
}

/// The errors of the alternative that came closest: one whose tag matches, with the fewest faults.
fn closest_branch<'a>(error: &'a ValidationError<'_>) -> Option<&'a Vec<ValidationError<'static>>> {
    let is_tag = |error: &ValidationError<'_>| matches!(error.kind(), Kind::Constant { .. });
    let plausible = branches(error)
        .iter()
        .filter(|branch| !branch.is_empty() && whole_value_expectation(error, branch).is_none());
    plausible.min_by_key(|branch| (branch.iter().any(is_tag), branch.len()))
}

/// The types or values that the schema would have taken, for errors of that sort.
fn expectation(error: &ValidationError<'_>) -> Option<String> {
    let mut options: Vec<String> = match error.kind() {
        Kind::Type {
            kind: TypeKind::Single(name),
        } => vec![name.to_string()],
        Kind::Type {
            kind: TypeKind::Multiple(names),
        } => names.iter().map(|name| name.to_string()).collect(),
        Kind::Constant { expected_value } => vec![preview(expected_value)],
        Kind::Enum { options } => options.as_array()?.iter().map(preview).collect(),
        _ => branches(error)
            .iter()
            .map(|branch| whole_value_expectation(error, branch))
            .collect::<Option<_>>()?,
    };

    if options.len() > MAX_OPTIONS {
        options.truncate(MAX_OPTIONS);
        options.push("another that the schema lists".into());
    }
    (!options.is_empty()).then(|| options.join(" or "))
}

/// Turns the JSON pointer `/a/0/b` into `a[0].b`.
fn display_path(pointer: &str, mut value: &Value) -> String {
    let mut location = String::new();
    for token in pointer.split('/').skip(1) {
        if let (true, Ok(index)) = (value.is_array(), token.parse::<usize>()) {
            location.push_str(&format!("[{index}]"));
            value = &value[index];
        } else {
            let name = token.replace("~1", "/").replace("~0", "~");
            location.push_str(if location.is_empty() { "" } else { "." });
            location.push_str(&name);
            value = &value[&name];
        }
    }
    location
}

/// A short description of a value of any size.
pub(super) fn preview(value: &Value) -> String {
    match value {
        Value::String(text) => Value::from(clip(text, MAX_QUOTED_CHARS)).to_string(),
        Value::Array(_) => "an array".into(),
        Value::Object(_) => "an object".into(),
        scalar => scalar.to_string(),
    }
}

/// The reason that a schema does not compile.
pub(super) fn describe_schema_error(error: &ValidationError<'_>) -> String {
    let hint = match error.kind() {
        Kind::Format { format } if format == "regex" => {
            " (lookaround and backreferences are not supported)"
        }
        _ => "",
    };

    let message = error.masked_with(preview(error.instance()));
    clip(
        &format!("at #{}, {message}{hint}", error.instance_path()),
        MAX_PROBLEM_CHARS,
    )
}

fn quoted(name: &str) -> String {
    format!("`{}`", clip(name, 2 * MAX_QUOTED_CHARS))
}

/// At most `limit` characters of `text`, with control characters escaped.
fn clip(text: &str, limit: usize) -> String {
    let mut chars = text.chars();
    let mut clipped = String::new();
    for c in chars.by_ref().take(limit) {
        if c.is_control() {
            clipped.extend(c.escape_debug());
        } else {
            clipped.push(c);
        }
    }
    clipped.extend(chars.next().map(|_| '…'));
    clipped
}
