//! A loaded plugin and its tools.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use tokio::sync::{OnceCell, Semaphore};
use toolpen_policy::{Kind, Manifest, ToolManifest, listed_name};

use crate::catalog::schema::{self, Checker, SchemaError};
use crate::engine::Program;
use crate::native::NativeFunction;
use crate::terms::Terms;

/// For all of a plugin's schemas together. Each has a limit too, but a plugin can have a thousand.
const SCHEMAS_WEIGHT: usize = 8 << 20;

type Schema = Arc<Map<String, Value>>;

/// A plugin's bytes, and what the sandbox has made of them.
pub(crate) struct Code {
    pub name: String,
    /// The SHA-256 of the `.wasm` file alone.
    pub digest: String,
    pub kind: PluginKind,
    pub origin: Origin,
    pub program: OnceCell<Arc<Program>>,
    /// This plugin's share of the calls that may run at once.
    pub share: OnceLock<Arc<Semaphore>>,
    /// Held by the call that is using its state.
    pub state_turn: Arc<tokio::sync::Mutex<()>>,
}

/// How a plugin offers its tools.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PluginKind {
    /// It exports `toolpen:plugin/tools`, and has a manifest of its own.
    Sdk,
    /// It is a component with plain typed exports, each of which is a tool.
    #[default]
    Functions,
    /// It is a WASI command, which is one tool.
    Command,
    /// It is a function given to [`HostBuilder::tool`](crate::HostBuilder::tool), and runs outside the sandbox.
    Native,
}

pub(crate) enum Origin {
    BuiltIn(&'static [u8]),
    File(PathBuf),
    Memory(Vec<u8>),
    Native(NativeFunction),
}

/// One `.wasm` file, or one of Toolpen's own plugins.
pub struct Plugin {
    pub(crate) code: Arc<Code>,
    digest: String,
    manifest: Manifest,
    skipped: Vec<String>,
    schemas: Vec<(Schema, Option<Schema>)>,
}

/// A tool that can be called.
pub struct Tool {
    name: String,
    plugin: Arc<Plugin>,
    index: usize,
    checkers: OnceLock<Result<Checkers, SchemaError>>,
    pub(crate) terms: OnceLock<Terms>,
    /// Set once the store is known to hold no pin to other bytes.
    pub(crate) pinned: AtomicBool,
}

pub(crate) struct Checkers {
    pub input: Checker,
    pub output: Option<Checker>,
}

pub(super) fn digest_of(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

impl Code {
    pub(super) fn new(name: &str, digest: String, kind: PluginKind, origin: Origin) -> Arc<Self> {
        Arc::new(Self {
            name: name.to_owned(),
            digest,
            kind,
            origin,
            program: OnceCell::new(),
            share: OnceLock::new(),
            state_turn: Arc::default(),
        })
    }

    /// The very bytes that `digest` names.
    pub fn bytes(&self, limit: bytesize::ByteSize) -> Result<Cow<'_, [u8]>, String> {
        match &self.origin {
            Origin::BuiltIn(bytes) => Ok(Cow::Borrowed(bytes)),
            Origin::Memory(bytes) => Ok(Cow::Borrowed(bytes)),
            Origin::Native(_) => Err("it is native, and has no bytes".into()),
            Origin::File(path) => {
                let bytes = super::load::read(path, limit)?;
                let unchanged = digest_of(&bytes) == self.digest;
                unchanged
                    .then_some(bytes.into())
                    .ok_or_else(|| "its file has just been replaced. Try again".into())
            }
        }
    }
}

impl Plugin {
    pub(super) fn new(
        code: Arc<Code>,
        digest: String,
        manifest: Manifest,
        skipped: Vec<String>,
    ) -> Result<Arc<Self>, String> {
        let mut weight = 0;
        let schemas = manifest.tools.iter().map(|tool| {
            let blame = |side, error| {
                format!(
                    "the {side} schema of its tool `{}` is wrong: {error}",
                    tool.name
                )
            };
            let input = schema::portable_input(&tool.input_schema)
                .map_err(|error| blame("input", error))?;
            let output = tool
                .output_schema
                .as_ref()
                .map(schema::portable_output)
                .transpose();
            let output = output.map_err(|error| blame("output", error))?;
            weight += output
                .iter()
                .chain([&input])
                .map(crate::types::json::object_weight)
                .sum::<usize>();
            if weight > SCHEMAS_WEIGHT {
                return Err(
                    "its schemas are too large once their references are inlined. Split it".into(),
                );
            }
            Ok((Arc::new(input), output.map(Arc::new)))
        });
        let schemas = schemas.collect::<Result<_, String>>()?;
        Ok(Arc::new(Self {
            code,
            digest,
            manifest,
            skipped,
            schemas,
        }))
    }

    /// The stem of its file.
    pub fn name(&self) -> &str {
        &self.code.name
    }

    /// The SHA-256 of its file and of any `.toml` file beside it, in hex. Grants belong to this.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// How it offers its tools.
    pub fn kind(&self) -> PluginKind {
        self.code.kind
    }

    /// Words on each of its exports that could not be made a tool.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }

    /// Its file. Built-in plugins have none.
    pub fn path(&self) -> Option<&Path> {
        match &self.code.origin {
            Origin::File(path) => Some(path),
            Origin::BuiltIn(_) | Origin::Memory(_) | Origin::Native(_) => None,
        }
    }

    /// Whether it is part of the running program: one of Toolpen's own, or a native tool.
    pub fn is_built_in(&self) -> bool {
        matches!(self.code.origin, Origin::BuiltIn(_) | Origin::Native(_))
    }

    pub(crate) fn is_native(&self) -> bool {
        self.kind() == PluginKind::Native
    }

    /// What it says of itself. This is a request and a ceiling, never a grant.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    pub(crate) fn usual_name(&self, tool: &ToolManifest) -> String {
        match self.kind() {
            _ if self.is_built_in() => tool.name.clone(),
            PluginKind::Command => listed_name(self.name(), self.name()),
            _ => listed_name(self.name(), &tool.name),
        }
    }

    /// Whether its tools, taken together, ask for both files and the network.
    pub fn mixes_files_and_network(&self) -> bool {
        let kinds = || {
            self.manifest
                .tools
                .iter()
                .flat_map(|tool| &tool.capabilities)
                .map(|request| request.kind())
        };
        kinds().any(|kind| matches!(kind, Kind::Read | Kind::Write))
            && kinds().any(|kind| kind == Kind::Net)
    }
}

impl Tool {
    pub(super) fn new(name: String, plugin: Arc<Plugin>, index: usize) -> Self {
        Self {
            name,
            plugin,
            index,
            checkers: OnceLock::new(),
            terms: OnceLock::new(),
            pinned: AtomicBool::new(false),
        }
    }

    /// The name that it is listed and called by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name that it has when no other tool claims the same.
    pub(crate) fn usual_name(&self) -> String {
        self.plugin.usual_name(self.manifest())
    }

    /// The plugin that it belongs to.
    pub fn plugin(&self) -> &Arc<Plugin> {
        &self.plugin
    }

    /// Its entry in the plugin's manifest.
    pub fn manifest(&self) -> &ToolManifest {
        &self.plugin.manifest.tools[self.index]
    }

    /// The JSON Schema of its arguments, in the form that every client takes.
    pub fn input_schema(&self) -> &Arc<Map<String, Value>> {
        &self.plugin.schemas[self.index].0
    }

    /// The JSON Schema of its structured result, if it declares one.
    pub fn output_schema(&self) -> Option<&Arc<Map<String, Value>>> {
        self.plugin.schemas[self.index].1.as_ref()
    }

    /// Whether it asks for nothing that could change anything outside the call.
    pub fn is_read_only(&self) -> bool {
        self.plugin.kind() == PluginKind::Sdk
            && self
                .manifest()
                .capabilities
                .iter()
                .all(|request| !request.kind().has_effects())
    }

    pub(crate) fn checkers(&self) -> Result<&Checkers, &SchemaError> {
        let build = || {
            let checker = if self.plugin.is_built_in() {
                Checker::unbounded
            } else {
                Checker::bounded
            };
            let output = self
                .output_schema()
                .map(|schema| checker(schema))
                .transpose()?;
            Ok(Checkers {
                input: checker(self.input_schema())?,
                output,
            })
        };
        self.checkers.get_or_init(build).as_ref()
    }
}
