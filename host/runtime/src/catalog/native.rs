//! Listing native tools, each as a built-in plugin of its own name.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::json;
use toolpen_policy::{CapabilityRequest, Manifest, listed_name};

use super::error::{NativeToolError, PluginError};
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
            plugin_of(&name, tool)
        } else {
            Err(NativeToolError::NameTaken.into())
        };

        let plugin = plugin.map_err(|error| ConfigError::NativeTool {
            name,
            cause: error.into(),
        })?;
        built_in.push(Ok(plugin));
    }

    Ok(())
}

fn plugin_of(name: &str, tool: NativeTool) -> Result<Arc<Plugin>, PluginError> {
    let json = json!({
        "format": Manifest::FORMAT,
        "version": "native",
        "tools": [tool.manifest],
    })
    .to_string();
    let manifest = Manifest::parse(json.as_bytes()).map_err(NativeToolError::Manifest)?;

    let suggestion = listed_name(name, name);
    if suggestion != name {
        return Err(NativeToolError::UnportableName { suggestion }.into());
    }

    let mut requests = manifest.tools.iter().flat_map(|tool| &tool.capabilities);
    if let Some(request) = requests.find(|request| is_open_ended(request)) {
        return Err(NativeToolError::OpenEndedRequest(request.clone().into()).into());
    }

    let digest = digest_of(json.as_bytes());
    let origin = Origin::Native(tool.function);
    let code = Code::new(name, digest.clone(), PluginKind::Native, origin);
    let plugin = Plugin::new(code, digest, manifest, Vec::new())?;

    Tool::new(name.into(), plugin.clone(), 0)
        .checkers()
        .map_err(|error| NativeToolError::Schema(error.clone()))?;
    Ok(plugin)
}

/// Whether `request` is asked about only when the sandbox sees it used. A native tool runs outside
/// the sandbox, so that would never happen.
fn is_open_ended(request: &CapabilityRequest) -> bool {
    matches!(
        request,
        CapabilityRequest::AnyOrigin | CapabilityRequest::AnySecret
    )
}
