use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Context, Failure, Reply, Result};

/// The version of the manifest's layout.
const FORMAT: u32 = 1;

/// What `#[tool]` makes of a function.
pub struct Tool {
    /// Its name in the manifest.
    pub name: &'static str,
    /// Builds its entry in the manifest.
    pub describe: fn() -> Value,
    /// Parses the arguments and runs the function.
    pub call: fn(&str, &Context) -> Result<Reply>,
}

/// A plugin as the host sees it. [`plugin!`](crate::plugin!) defines one named `PLUGIN`.
pub struct Plugin {
    #[doc(hidden)]
    pub version: &'static str,
    #[doc(hidden)]
    pub description: &'static str,
    #[doc(hidden)]
    pub tools: &'static [Tool],
}

impl Plugin {
    /// The manifest, as JSON.
    pub fn describe(&self) -> String {
        let mut manifest = json!({
            "format": FORMAT,
            "version": self.version,
            "description": self.description,
        });
        manifest["tools"] = self.tools.iter().map(|tool| (tool.describe)()).collect();
        manifest.to_string()
    }

    /// Runs the tool `name` on JSON `arguments`. Their bounds are for the host to check.
    pub fn call(&self, name: &str, arguments: &str, context: &Context) -> Result<Reply> {
        match self.tools.iter().find(|tool| tool.name == name) {
            Some(tool) => (tool.call)(arguments, context),
            None => Err(Failure::new(
                "unknown_tool",
                format!("This plugin has no tool `{name}`."),
            )),
        }
    }
}

/// Reads a tool's arguments straight into their types.
pub fn parse_arguments<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| Failure::new("invalid_arguments", error.to_string()))
}
