//! A loaded plugin and its tools.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value};
use toolpen_policy::{Kind, Manifest, ToolManifest, listed_name};

use super::schema::{self, Checker, SchemaError};
use crate::engine::{Code, Origin};
use crate::types::json::object_weight;
use crate::types::plugin::{PluginKind, PluginVersion};

/// For all of a plugin's schemas together. Each has a limit too, but a plugin can have a thousand.
const SCHEMAS_WEIGHT: usize = 8 << 20;

type Schema = Arc<Map<String, Value>>;

/// One `.wasm` file, or one of Toolpen's own plugins.
pub struct Plugin {
    code: Arc<Code>,
    version: Arc<PluginVersion>,
    skipped: Vec<String>,
    schemas: Vec<(Schema, Option<Schema>)>,
}

/// A tool that can be called.
pub struct Tool {
    name: String,
    plugin: Arc<Plugin>,
    index: usize,
    checkers: OnceLock<Result<Checkers, SchemaError>>,
}

pub(crate) struct Checkers {
    pub input: Checker,
    pub output: Option<Checker>,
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
                .map(object_weight)
                .sum::<usize>();
            if weight > SCHEMAS_WEIGHT {
                return Err(
                    "its schemas are too large once their references are inlined. Split it".into(),
                );
            }
            Ok((Arc::new(input), output.map(Arc::new)))
        });
        let schemas = schemas.collect::<Result<_, String>>()?;
        let version = Arc::new(PluginVersion {
            name: code.name.clone(),
            digest,
            manifest,
            kind: code.kind,
            is_built_in: matches!(code.origin, Origin::BuiltIn(_) | Origin::Native(_)),
        });

        Ok(Arc::new(Self {
            code,
            version,
            skipped,
            schemas,
        }))
    }

    pub(crate) fn code(&self) -> &Arc<Code> {
        &self.code
    }

    pub(crate) fn version(&self) -> &Arc<PluginVersion> {
        &self.version
    }

    /// The stem of its file.
    pub fn name(&self) -> &str {
        &self.code.name
    }

    /// The SHA-256 of its file and of any `.toml` file beside it, in hex. Grants belong to this.
    pub fn digest(&self) -> &str {
        &self.version.digest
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
        self.version.is_built_in
    }

    pub(crate) fn is_native(&self) -> bool {
        self.kind() == PluginKind::Native
    }

    /// What it says of itself. This is a request and a ceiling, never a grant.
    pub fn manifest(&self) -> &Manifest {
        &self.version.manifest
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
            self.manifest()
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
        &self.plugin.manifest().tools[self.index]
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
