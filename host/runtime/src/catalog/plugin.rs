//! A loaded plugin and its tools.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value};
use toolpen_policy::{Kind, Manifest, ToolManifest, listed_name};

use super::PluginError;
use super::schema::{self, Checker, SchemaError};
use crate::engine::{Code, Origin};
use crate::types::json::object_weight;
use crate::types::plugin::{PluginKind, PluginVersion};

/// The limit on all of a plugin's schemas together. Each schema has a limit too, but a plugin can
/// have a thousand of them.
const MAX_SCHEMAS_WEIGHT: usize = 8 << 20;

type Schema = Arc<Map<String, Value>>;

/// One `.wasm` file, or one of Toolpen's own plugins.
pub struct Plugin {
    code: Arc<Code>,
    version: Arc<PluginVersion>,
    skipped: Vec<String>,
    schemas: Vec<ToolSchemas>,
}

/// A tool's schemas, in the form that every client takes.
struct ToolSchemas {
    input: Schema,
    output: Option<Schema>,
}

/// A tool that can be called.
pub struct Tool {
    name: String,
    plugin: Arc<Plugin>,
    /// The tool's position in its plugin's manifest.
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
    ) -> Result<Arc<Self>, PluginError> {
        let mut schemas = Vec::with_capacity(manifest.tools.len());
        let mut weight = 0;
        for tool in &manifest.tools {
            let tool_schemas = ToolSchemas::of(tool)?;
            weight += tool_schemas.weight();
            if weight > MAX_SCHEMAS_WEIGHT {
                return Err(PluginError::SchemasTooLarge);
            }
            schemas.push(tool_schemas);
        }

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

    /// A message for each of its exports that could not be made a tool.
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

    /// The plugin's manifest. This is a request and a ceiling, never a grant.
    pub fn manifest(&self) -> &Manifest {
        &self.version.manifest
    }

    /// The name that `tool` is listed by when no other tool claims the same.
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

impl ToolSchemas {
    fn of(tool: &ToolManifest) -> Result<Self, PluginError> {
        let unportable = |side, cause| PluginError::UnportableSchema {
            tool: tool.name.clone(),
            side,
            cause,
        };

        let input = schema::portable_input(&tool.input_schema)
            .map_err(|error| unportable("input", error))?;
        let output = tool
            .output_schema
            .as_ref()
            .map(schema::portable_output)
            .transpose()
            .map_err(|error| unportable("output", error))?;

        Ok(Self {
            input: Arc::new(input),
            output: output.map(Arc::new),
        })
    }

    fn weight(&self) -> usize {
        object_weight(&self.input) + self.output.as_deref().map_or(0, object_weight)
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
        &self.plugin.schemas[self.index].input
    }

    /// The JSON Schema of its structured result, if it declares one.
    pub fn output_schema(&self) -> Option<&Arc<Map<String, Value>>> {
        self.plugin.schemas[self.index].output.as_ref()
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

    /// The checkers of the tool's schemas, which are built on first use.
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
