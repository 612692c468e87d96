//! Why a file, some bytes or a native tool cannot be a plugin.

use std::path::PathBuf;

use toolpen_policy::{CapabilityRequest, ManifestError};
use wasmparser::BinaryReaderError;

use super::schema::SchemaError;
use crate::engine::LoadError;

/// Why a plugin cannot be used. Each message is a clause about the plugin.
#[derive(Debug, thiserror::Error)]
pub(crate) enum PluginError {
    #[error(transparent)]
    Load(#[from] LoadError),

    #[error("it is not a WebAssembly file")]
    NotWasm,

    #[error("it is cut short or damaged: {0}")]
    Malformed(MalformedWasm),

    #[error(
        "it imports `{0}`, which Toolpen does not provide. Build it for WASI 0.2 or preview 1 alone"
    )]
    UnknownImport(String),

    #[error("it is a core module with no `_start`. Build it as a WASI command, or as a component")]
    NoStart,

    #[error(
        "a plain Go command cannot run here. Build it with the Go SDK: `toolpen new NAME --lang go`"
    )]
    PlainGoCommand,

    #[error("it exports no function, or it is cut short")]
    NoExports,

    /// Every export was skipped. This holds the message about the first.
    #[error("{0}")]
    NoUsableExport(String),

    #[error("its manifest is wrong: {0}")]
    Manifest(ManifestError),

    #[error(transparent)]
    EncodeStamp(serde_json::Error),

    /// A schema cannot be put in the form that clients take. `side` is "input" or "output".
    #[error("the {side} schema of its tool `{tool}` is wrong: {cause}")]
    UnportableSchema {
        tool: String,
        side: &'static str,
        cause: SchemaError,
    },

    /// No checker can be built from a schema.
    #[error("a schema of its tool `{tool}` is wrong: {cause}")]
    UncheckableSchema { tool: String, cause: SchemaError },

    #[error("its schemas are too large once their references are inlined. Split it")]
    SchemasTooLarge,

    #[error("{}: {cause}", path.display())]
    UnreadableSidecar { path: PathBuf, cause: LoadError },

    #[error("the .toml file beside it is wrong: {0}")]
    Sidecar(SidecarError),

    #[error("a built-in plugin has this name. Rename the file")]
    BuiltInName,

    #[error("{} has the same name. Rename one of them", .0.display())]
    DuplicateName(PathBuf),

    #[error(transparent)]
    Native(#[from] NativeToolError),
}

/// Why the sections of a WebAssembly file cannot be read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum MalformedWasm {
    #[error("a module runs past the end of the file")]
    ModulePastEnd,

    #[error("it ends too soon")]
    Truncated,

    #[error(transparent)]
    Parse(#[from] BinaryReaderError),
}

/// What is wrong in the `.toml` file beside a plugin.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SidecarError {
    #[error(transparent)]
    Toml(#[from] toml::de::Error),

    #[error("there is no tool `{name}`, only {}", known.join(", "))]
    UnknownTool { name: String, known: Vec<String> },

    #[error(transparent)]
    Encode(#[from] serde_json::Error),

    #[error(transparent)]
    Manifest(#[from] ManifestError),
}

/// What is wrong with a tool that was given to the builder.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NativeToolError {
    #[error("another tool has its name")]
    NameTaken,

    #[error("clients do not take its name. Call it `{suggestion}`")]
    UnportableName { suggestion: String },

    #[error("`{0}` cannot be asked about before it runs. Name what it needs")]
    OpenEndedRequest(Box<CapabilityRequest>),

    #[error(transparent)]
    Manifest(ManifestError),

    #[error(transparent)]
    Schema(SchemaError),
}
