//! Plugins that were never written for Toolpen: components with plain typed exports, and WASI
//! commands.

pub(super) mod command;
mod functions;
mod schema;
mod values;

pub(super) use self::functions::Functions;
use crate::services::{Failure, Reply};

/// Why a foreign plugin gave no reply.
pub(super) enum ForeignError {
    /// The guest reported an error of its own.
    Failed(Failure),
    /// The guest trapped, or could not be called.
    Trap(wasmtime::Error),
}

impl ForeignError {
    fn failed(code: &str, message: String) -> Self {
        Self::Failed(Failure {
            code: code.into(),
            message,
        })
    }

    /// Gives a failure in the shape that an SDK plugin returns it, so that it gets the same size
    /// check and filtering. A trap stays an error.
    pub fn into_returned(self) -> wasmtime::Result<Returned> {
        match self {
            Self::Failed(failure) => Ok(Err(failure)),
            Self::Trap(error) => Err(error),
        }
    }
}

/// What the `call` export of an SDK plugin returns.
type Returned = Result<Reply, Failure>;

impl From<wasmtime::Error> for ForeignError {
    fn from(error: wasmtime::Error) -> Self {
        Self::Trap(error)
    }
}
