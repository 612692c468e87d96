//! What changed between two versions of a plugin, for the person who confirms it.

use crate::{Manifest, ToolManifest};

impl Manifest {
    /// One line for each change from this manifest to `newer`. The plugin's own words appear with
    /// their control characters escaped.
    pub fn differences(&self, newer: &Self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.version != newer.version {
            let (old, new) = (self.version.escape_debug(), newer.version.escape_debug());
            lines.push(format!("version changed from {old} to {new}"));
        }
        if self.description != newer.description {
            lines.push(format!("description changed to {:?}", newer.description));
        }
        for tool in self
            .tools
            .iter()
            .filter(|tool| newer.tool(&tool.name).is_none())
        {
            lines.push(format!("tool `{}` was removed", tool.name.escape_debug()));
        }
        for tool in &newer.tools {
            let changes = match self.tool(&tool.name) {
                Some(old) => changes(old, tool),
                None => introduction(tool),
            };
            let name = tool.name.escape_debug();
            lines.extend(
                changes
                    .iter()
                    .map(|change| format!("tool `{name}` {change}")),
            );
        }
        lines
    }

    fn tool(&self, name: &str) -> Option<&ToolManifest> {
        self.tools.iter().find(|tool| tool.name == name)
    }
}

fn introduction(tool: &ToolManifest) -> Vec<String> {
    let mut lines = vec![format!("was added: {:?}", tool.description)];
    let requests = tool.capabilities.iter();
    lines.extend(requests.map(|request| format!("requests {request}")));
    lines
}

fn changes(old: &ToolManifest, new: &ToolManifest) -> Vec<String> {
    let mut lines = Vec::new();
    if old.description != new.description {
        lines.push(format!("has a new description: {:?}", new.description));
    }
    for (verb, has, lacks) in [("now requests", new, old), ("no longer requests", old, new)] {
        let requests = has.capabilities.iter();
        let only = requests.filter(|request| !lacks.capabilities.contains(request));
        lines.extend(only.map(|request| format!("{verb} {request}")));
    }
    match (&old.approval, &new.approval) {
        (None, Some(new)) => lines.push(format!("now asks for approval: {:?}", new.reason)),
        (Some(_), None) => lines.push("no longer asks for approval".into()),
        (old, new) if old != new => lines.push("changed when or why it asks for approval".into()),
        _ => {}
    }
    let parts = [
        ("input schema", old.input_schema != new.input_schema),
        ("output schema", old.output_schema != new.output_schema),
        ("grammar", old.grammar != new.grammar),
    ];
    let changed = parts.into_iter().filter(|(_, changed)| *changed);
    lines.extend(changed.map(|(part, _)| format!("changed its {part}")));
    lines
}
