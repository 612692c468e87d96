//! The catalog at one moment: every tool under a name of its own.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use toolpen_policy::{distinct_name, listed_name};

use super::load::{LoadState, plugin_name};
use super::search::Index;
use super::{Plugin, PluginError, Tool};
use crate::types::text::{nearest, shortened};

/// The tools that a server offers for reaching the others. No plugin's tool is listed under these
/// names.
pub const RESERVED_NAMES: [&str; 2] = ["tool_search", "tool_call"];

/// The tools, plugins and broken files of a host, as they were at one moment.
#[derive(Default)]
pub struct Listing {
    plugins: Vec<Arc<Plugin>>,
    tools: Vec<Arc<Tool>>,
    by_name: HashMap<String, usize>,
    broken: Vec<Broken>,
    /// Whether every file has been described.
    is_complete: bool,
    index: OnceLock<Index>,
}

/// A file in a plugin directory that cannot be used.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Broken {
    /// The name that it would have had.
    pub name: String,
    /// The file.
    pub path: PathBuf,
    /// What is wrong with it.
    pub reason: String,
}

impl Broken {
    pub(super) fn new(name: &str, path: &Path, error: &PluginError) -> Self {
        Self {
            name: name.into(),
            path: path.into(),
            reason: error.to_string(),
        }
    }

    /// Whether `tool` is a name that one of its tools could have had.
    pub(crate) fn would_own(&self, tool: &str) -> bool {
        let rest = tool.strip_prefix(&listed_name(&self.name, &self.name));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
    }
}

impl fmt::Display for Broken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is broken: {}", self.path.display(), self.reason)
    }
}

impl Listing {
    /// Lists these plugins. Unchanged tools are shared with `previous`, and so keep their checkers.
    pub(super) fn new<'a>(
        built_in: &[Result<Arc<Plugin>, Broken>],
        files: impl Iterator<Item = (&'a Path, &'a LoadState)>,
        previous: &Self,
    ) -> Self {
        let mut listing = Self {
            is_complete: true,
            ..Self::default()
        };
        for plugin in built_in.iter().cloned() {
            match plugin {
                Ok(plugin) => listing.plugins.push(plugin),
                Err(broken) => listing.broken.push(broken),
            }
        }

        let mut files_by_name = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (path, state) in files {
            files_by_name
                .entry(plugin_name(path))
                .or_default()
                .insert(path, state);
        }

        for (name, files) in &files_by_name {
            let is_reserved = built_in
                .iter()
                .flatten()
                .any(|plugin| plugin.name() == name);

            for (&path, state) in files {
                let duplicate = files.keys().find(|&&other| other != path);
                let mut reject =
                    |error: &PluginError| listing.broken.push(Broken::new(name, path, error));

                match (duplicate, state) {
                    _ if is_reserved => reject(&PluginError::BuiltInName),
                    (Some(&other), _) => reject(&PluginError::DuplicateName(other.into())),
                    (None, LoadState::Broken(error)) => reject(error),
                    (None, LoadState::Ready(plugin)) => listing.plugins.push(plugin.clone()),
                    (None, LoadState::Undescribed(_)) => listing.is_complete = false,
                }
            }
        }

        listing.name_tools(previous);
        listing
    }

    /// Gives each tool its name. When two tools would share a name neither gets it, so that no
    /// plugin can take another's calls.
    fn name_tools(&mut self, previous: &Self) {
        let mut candidates = Vec::new();
        let mut claims = HashMap::from(RESERVED_NAMES.map(|name| (name.to_owned(), 1)));
        for plugin in &self.plugins {
            for (index, tool) in plugin.manifest().tools.iter().enumerate() {
                let name = plugin.usual_name(tool);
                *claims.entry(name.clone()).or_default() += 1;
                candidates.push((name, plugin, index));
            }
        }

        for (mut name, plugin, index) in candidates {
            if claims[&name] > 1 && !plugin.is_built_in() {
                name = distinct_name(plugin.name(), &plugin.manifest().tools[index].name);
            }
            if self.by_name.contains_key(&name) {
                continue;
            }

            let tool = match previous.tool(&name) {
                Some(tool) if Arc::ptr_eq(tool.plugin(), plugin) => tool.clone(),
                _ => Arc::new(Tool::new(name.clone(), plugin.clone(), index)),
            };
            self.by_name.insert(name, self.tools.len());
            self.tools.push(tool);
        }
    }

    /// The built-in plugins, then the others by name.
    pub fn plugins(&self) -> &[Arc<Plugin>] {
        &self.plugins
    }

    /// The plugin called `name`.
    pub fn plugin(&self, name: &str) -> Option<&Arc<Plugin>> {
        self.plugins.iter().find(|plugin| plugin.name() == name)
    }

    /// The plugins' tools, in a stable order.
    pub fn tools(&self) -> &[Arc<Tool>] {
        &self.tools
    }

    /// The tool listed as `name`.
    pub fn tool(&self, name: &str) -> Option<&Arc<Tool>> {
        self.by_name.get(name).map(|&index| &self.tools[index])
    }

    /// The files that could not be loaded.
    pub fn broken(&self) -> &[Broken] {
        &self.broken
    }

    /// The tools that match `query`, best first.
    pub(crate) fn search(&self, query: &str) -> impl Iterator<Item = &Arc<Tool>> {
        self.index
            .get_or_init(|| Index::new(&self.tools))
            .search(query)
            .map(|position| &self.tools[position])
    }

    /// Why no tool is listed as `name`, and what to try.
    pub(crate) fn explain_absence(&self, name: &str, is_visible: impl Fn(&str) -> bool) -> String {
        let broken = self.broken.iter().find(|broken| broken.would_own(name));
        let visible_names = self
            .tools
            .iter()
            .map(|tool| tool.name())
            .filter(|name| is_visible(name));

        let hint = if let Some(broken) = broken.filter(|_| is_visible(name)) {
            broken.to_string()
        } else if let Some(similar) = nearest(name, visible_names) {
            format!("Did you mean `{similar}`?")
        } else {
            "List the tools to see their names.".into()
        };

        format!("There is no tool `{}`. {hint}", shortened(name, 100))
    }

    pub(super) fn is_complete(&self) -> bool {
        self.is_complete
    }

    pub(super) fn has_same_tools(&self, other: &Self) -> bool {
        self.tools.len() == other.tools.len()
            && self
                .tools
                .iter()
                .zip(&other.tools)
                .all(|(a, b)| Arc::ptr_eq(a, b))
    }
}
