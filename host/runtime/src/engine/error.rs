//! Why a plugin cannot be loaded, and why a call gives no reply.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use tokio::task::JoinError;

use super::child::JobError;
use crate::services::Failure;
use crate::types::limits::exceeded;
use crate::types::stop::Stop;

/// Why a plugin's code cannot be used. Each message is a clause about the plugin.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LoadError {
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] io::Error),

    #[error("it is not a regular file")]
    NotAFile,

    #[error("{}", exceeded("its size", .0, "plugin_file"))]
    TooLarge(ByteSize),

    #[error("its file has just been replaced. Try again")]
    Replaced,

    #[error("it is native, and has no bytes")]
    Native,

    #[error("the engine cannot start: {:#}", .0.as_ref())]
    NoEngine(Arc<wasmtime::Error>),

    #[error(transparent)]
    Compiler(JobError),

    #[error(transparent)]
    OverLimit(CompileLimit),

    #[error("it is not tried again within a minute, since {0}")]
    RecentlyOverLimit(CompileLimit),

    #[error("it cannot be loaded: {0:#}")]
    Deserialize(wasmtime::Error),

    #[error("it cannot be linked: {0:#}")]
    Link(wasmtime::Error),

    #[error("it did not give its manifest: {0}")]
    NoManifest(#[from] Stop),

    #[error(transparent)]
    Interrupted(#[from] JoinError),
}

/// A limit that compiling a plugin passed.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum CompileLimit {
    #[error("{}", exceeded("the compiler was stopped, most likely as it", .0, "compile_memory"))]
    Memory(ByteSize),

    #[error("{}", exceeded("compiling it", format_args!("{:?}", .0), "compile_timeout"))]
    Time(Duration),
}

/// Why a tool gave no reply.
pub(crate) enum RunError {
    /// The tool reported an error of its own.
    Failed(Failure),
    /// The host ended the tool.
    Stopped(Stop),
}

impl From<Failure> for RunError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Stop> for RunError {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}
