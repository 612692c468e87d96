//! What a plugin says about itself.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::CapabilityRequest;

const MAX_BYTES: usize = 4 << 20;
const MAX_TOOLS: usize = 1000;
const MAX_CAPABILITIES: usize = 256;

/// A plugin's tools and what they request. Unknown fields are ignored, so the format can grow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The version of the manifest format: [`Manifest::FORMAT`].
    pub format: u32,
    /// The plugin's own version.
    pub version: String,
    /// The plugin's own description of what it is for.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The tools, in the order that they are listed.
    pub tools: Vec<ToolManifest>,
}

/// One tool of a [`Manifest`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolManifest {
    /// The tool's name within its plugin; see [`listed_name`](crate::listed_name).
    pub name: String,
    /// What the tool does, for a model to read.
    #[serde(default)]
    pub description: String,
    /// The JSON Schema of the tool's arguments.
    pub input_schema: Value,
    /// The JSON Schema of the tool's structured result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    /// The most that the tool may ever be given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<CapabilityRequest>,
    /// When the tool wants a person's approval even though it holds its capabilities.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// Whether model APIs should hold the model strictly to the schema.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
    /// Whether model APIs should load the tool only when a search finds it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub defer_loading: bool,
    /// The grammar of the tool's input, for model APIs that have freeform tools.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grammar: Option<Grammar>,
}

/// A tool's request that a person approve its calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    /// The reason that the plugin gives.
    pub reason: String,
    /// The values, by argument, that call for approval. Empty means every call.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub when: BTreeMap<String, Vec<Value>>,
}

/// The grammar of a freeform tool's input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grammar {
    /// The notation, such as `lark` or `regex`.
    pub syntax: String,
    /// The grammar in that notation.
    pub definition: String,
}

/// Why a manifest cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ManifestError {
    /// The manifest is over the size limit.
    #[error("the manifest is over {} MiB; shorten its schemas and descriptions", MAX_BYTES >> 20)]
    TooLarge,
    /// The manifest is not JSON of the right shape.
    #[error("the manifest is malformed: {0}")]
    Malformed(String),
    /// The manifest was written for a later Toolpen.
    #[error(
        "the manifest has format {0}, but this Toolpen reads format {known}; upgrade Toolpen",
        known = Manifest::FORMAT
    )]
    NewerFormat(u32),
    /// The manifest has more tools than the limit.
    #[error("the manifest has over {MAX_TOOLS} tools; split the plugin")]
    TooManyTools,
    /// One of the tools is invalid.
    #[error("the manifest's tool {tool:?} {problem}")]
    Tool {
        /// The tool's name.
        tool: String,
        /// What is wrong with the tool.
        problem: ToolProblem,
    },
}

/// What is wrong with one tool of a manifest. Each message gives the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ToolProblem {
    /// The name is blank.
    #[error("has an empty name; give it one")]
    EmptyName,
    /// Another tool has the same name.
    #[error("appears twice; rename one")]
    DuplicateName,
    /// The tool requests more capabilities than the limit.
    #[error("requests over {MAX_CAPABILITIES} capabilities; merge some")]
    TooManyCapabilities,
    /// A capability or the approval names an argument that the input schema does not declare.
    #[error(
        "refers to the argument {0:?}, which its input schema lacks; add it to `properties` or \
         correct the name"
    )]
    UndeclaredArgument(String),
}

impl Manifest {
    /// The format that this crate reads and writes.
    pub const FORMAT: u32 = 1;

    /// Reads and checks a manifest from a source that is not trusted.
    pub fn parse(json: &[u8]) -> Result<Self, ManifestError> {
        #[derive(Deserialize)]
        struct Header {
            format: std::num::NonZeroU32,
        }

        if json.len() > MAX_BYTES {
            return Err(ManifestError::TooLarge);
        }
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let malformed = |error: serde_json::Error| ManifestError::Malformed(error.to_string());

        // The format comes first, because the rest of a newer manifest may not parse.
        let Header { format } = serde_json::from_slice(json).map_err(malformed)?;
        if format.get() > Self::FORMAT {
            return Err(ManifestError::NewerFormat(format.get()));
        }

        let manifest: Self = serde_json::from_slice(json).map_err(malformed)?;
        if manifest.tools.len() > MAX_TOOLS {
            return Err(ManifestError::TooManyTools);
        }

        let mut names = HashSet::new();
        for tool in &manifest.tools {
            if !names.insert(&tool.name) {
                return Err(tool.error(ToolProblem::DuplicateName));
            }
            tool.check()?;
        }
        Ok(manifest)
    }
}

impl ToolManifest {
    fn check(&self) -> Result<(), ManifestError> {
        if self.name.trim().is_empty() {
            return Err(self.error(ToolProblem::EmptyName));
        }
        if self.capabilities.len() > MAX_CAPABILITIES {
            return Err(self.error(ToolProblem::TooManyCapabilities));
        }

        let in_capabilities = self
            .capabilities
            .iter()
            .flat_map(CapabilityRequest::arguments);
        let in_approval = self
            .approval
            .iter()
            .flat_map(|approval| approval.when.keys());
        for name in in_capabilities.chain(in_approval.map(String::as_str)) {
            if !self.declares(name) {
                return Err(self.error(ToolProblem::UndeclaredArgument(name.into())));
            }
        }
        Ok(())
    }

    fn declares(&self, argument: &str) -> bool {
        let root = &self.input_schema;

        // Some schema libraries put even the root type behind a reference.
        let referred = root["$ref"]
            .as_str()
            .and_then(|target| root.pointer(target.strip_prefix('#')?));

        let has_property = |schema: &Value| schema["properties"].get(argument).is_some();
        has_property(root) || referred.is_some_and(has_property)
    }

    fn error(&self, problem: ToolProblem) -> ManifestError {
        let tool = self.name.chars().take(100).collect();
        ManifestError::Tool { tool, problem }
    }
}

impl Approval {
    /// Whether this call needs approval: it does if `when` is empty, or if an argument named in
    /// `when` is a listed value or an array that holds one. Strings match in any ASCII case.
    ///
    /// An absent argument matches nothing, so fill in the schema's defaults first.
    pub fn applies(&self, arguments: &Value) -> bool {
        if self.when.is_empty() {
            return true;
        }

        self.when.iter().any(|(name, values)| {
            let given = arguments.get(name);
            given.is_some_and(|given| values.iter().any(|listed| matches(given, listed)))
        })
    }
}

fn matches(given: &Value, listed: &Value) -> bool {
    match (given, listed) {
        (Value::String(given), Value::String(listed)) => given.eq_ignore_ascii_case(listed),
        (Value::Number(given), Value::Number(listed)) => given.as_f64() == listed.as_f64(),
        _ if given == listed => true,
        (Value::Array(items), _) => items.iter().any(|item| matches(item, listed)),
        _ => false,
    }
}
