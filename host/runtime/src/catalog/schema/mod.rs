//! Tools' JSON Schemas: the form that clients are shown, and checking values against it.

mod checker;
mod pattern;
mod portable;
mod problems;
mod rate;
mod repair;
mod shape;

use serde_json::{Map, Value};

pub(crate) use checker::{CheckError, Checker};
pub(crate) use portable::{portable_input, portable_output};

type Schema = Map<String, Value>;

/// Why a plugin's schema cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum SchemaError {
    #[error("the schema must describe an object, with one property for each argument")]
    NotAnObject,
    #[error("the schema refers to {0}, outside itself; move that schema into `$defs`")]
    RemoteReference(String),
    #[error("the schema refers to {0}, which it does not define; point at an entry of `$defs`")]
    DanglingReference(String),
    #[error("the schema is too large once its references are inlined; simplify its types")]
    TooLarge,
    #[error(
        "the schema nests over {} levels deep; flatten its types",
        portable::MAX_DEPTH
    )]
    TooDeep,
    #[error("the schema is invalid: {0}")]
    Invalid(String),
}
