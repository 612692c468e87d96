//! Arguments that a model sent as text.

use serde_json::{Value, json};

use crate::catalog::Tool;

/// Text that becomes arguments inside the call, so that a mistake in it is an outcome, and is
/// logged.
#[derive(Clone)]
pub(crate) enum Unparsed {
    Json(String),
    /// The value of the tool's [`freeform_argument`].
    Freeform(String),
}

/// Why a model's text does not make arguments.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ArgumentsError {
    #[error("they are not JSON: {0}. Send them again as one JSON object")]
    NotJson(#[from] serde_json::Error),
    #[error("it does not take freeform text. Call it as a function")]
    NotFreeform,
}

impl Unparsed {
    pub fn arguments_for(&self, tool: &Tool) -> Result<Value, ArgumentsError> {
        match self {
            Self::Json(text) if text.trim().is_empty() => Ok(Value::Null),
            Self::Json(text) => Ok(serde_json::from_str(text)?),
            Self::Freeform(text) => {
                let name = freeform_argument(tool).ok_or(ArgumentsError::NotFreeform)?;
                Ok(json!({ name: text }))
            }
        }
    }
}

/// The name of the tool's argument, if it has only one and that is a string.
pub(crate) fn freeform_argument(tool: &Tool) -> Option<&str> {
    let properties = tool
        .input_schema()
        .get("properties")?
        .as_object()
        .filter(|properties| properties.len() == 1)?;
    properties
        .iter()
        .find(|(_, schema)| schema["type"] == "string")
        .map(|(name, _)| name.as_str())
}
