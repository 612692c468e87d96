//! Listing native tools, each as a built-in plugin of its own name.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::json;
use toolpen_policy::{CapabilityRequest, Manifest, listed_name};

use super::{Broken, Plugin, RESERVED_NAMES, Tool};
use crate::engine::{Code, NativeTool, Origin, digest_of};
use crate::types::error::{ConfigError, Error};
use crate::types::plugin::PluginKind;

/// Checks `tools`, and adds them to the built-in plugins.
pub(super) fn add(
    built_in: &mut Vec<Result<Arc<Plugin>, Broken>>,
    tools: Vec<NativeTool>,
) -> Result<(), Error> {
    let mut taken = HashSet::from(RESERVED_NAMES.map(str::to_owned));
    taken.extend(
        built_in
            .iter()
            .flatten()
            .flat_map(|plugin| &plugin.manifest().tools)
            .map(|tool| tool.name.clone()),
    );
    for tool in tools {
        let name = tool.manifest["name"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        let plugin = if taken.insert(name.clone()) {
            plugin(&name, tool)
        } else {
            Err("another tool has its name".into())
        };
        built_in.push(Ok(plugin.map_err(|why| ConfigError::NativeTool {
            name,
            cause: why.into(),
        })?));
    }
    Ok(())
}

fn plugin(name: &str, tool: NativeTool) -> Result<Arc<Plugin>, String> {
    let json = json!({ "format": Manifest::FORMAT, "version": "native", "tools": [tool.manifest] })
        .to_string();
    let manifest = Manifest::parse(json.as_bytes()).map_err(|error| error.to_string())?;
    if listed_name(name, name) != name {
        return Err(format!(
            "clients do not take its name. Call it `{}`",
            listed_name(name, name)
        ));
    }
    // These are asked about when the sandbox sees them used, which here would be never.
    let mut requests = manifest.tools.iter().flat_map(|tool| &tool.capabilities);
    if let Some(open) = requests.find(|request| {
        matches!(
            request,
            CapabilityRequest::AnyOrigin | CapabilityRequest::AnySecret
        )
    }) {
        return Err(format!(
            "`{open}` cannot be asked about before it runs. Name what it needs"
        ));
    }
    let digest = digest_of(json.as_bytes());
    let code = Code::new(
        name,
        digest.clone(),
        PluginKind::Native,
        Origin::Native(tool.function),
    );
    let plugin = Plugin::new(code, digest, manifest, Vec::new())?;
    Tool::new(name.into(), plugin.clone(), 0)
        .checkers()
        .map_err(ToString::to_string)?;
    Ok(plugin)
}
