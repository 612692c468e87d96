//! What changed between two versions of a plugin, for the person who confirms it.

use crate::{Manifest, ToolManifest};

impl Manifest {
    /// One line for each change from this manifest to `newer`. Text that the plugin wrote
    /// appears with its control characters escaped.
    pub fn differences(&self, newer: &Self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.version != newer.version {
            let old = self.version.escape_debug();
            let new = newer.version.escape_debug();
            lines.push(format!("version changed from {old} to {new}"));
        }
        if self.description != newer.description {
            lines.push(format!("description changed to {:?}", newer.description));
        }

        for tool in &self.tools {
            if newer.tool(&tool.name).is_none() {
                lines.push(format!("tool `{}` was removed", tool.name.escape_debug()));
            }
        }

        for tool in &newer.tools {
            let changes = match self.tool(&tool.name) {
                Some(old) => describe_changes(old, tool),
                None => describe_addition(tool),
            };
            for change in changes {
                lines.push(format!("tool `{}` {change}", tool.name.escape_debug()));
            }
        }
        lines
    }

    fn tool(&self, name: &str) -> Option<&ToolManifest> {
        self.tools.iter().find(|tool| tool.name == name)
    }
}

fn describe_addition(tool: &ToolManifest) -> Vec<String> {
    let mut lines = vec![format!("was added: {:?}", tool.description)];
    for request in &tool.capabilities {
        lines.push(format!("requests {request}"));
    }
    lines
}

fn describe_changes(old: &ToolManifest, new: &ToolManifest) -> Vec<String> {
    let mut lines = Vec::new();
    if old.description != new.description {
        lines.push(format!("has a new description: {:?}", new.description));
    }

    for request in &new.capabilities {
        if !old.capabilities.contains(request) {
            lines.push(format!("now requests {request}"));
        }
    }
    for request in &old.capabilities {
        if !new.capabilities.contains(request) {
            lines.push(format!("no longer requests {request}"));
        }
    }

    match (&old.approval, &new.approval) {
        (None, Some(new)) => lines.push(format!("now asks for approval: {:?}", new.reason)),
        (Some(_), None) => lines.push("no longer asks for approval".into()),
        (old, new) if old != new => lines.push("changed when or why it asks for approval".into()),
        _ => {}
    }

    if old.input_schema != new.input_schema {
        lines.push("changed its input schema".into());
    }
    if old.output_schema != new.output_schema {
        lines.push("changed its output schema".into());
    }
    if old.grammar != new.grammar {
        lines.push("changed its grammar".into());
    }
    lines
}
