//! The catalog at one moment: every tool under a name of its own.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use toolpen_policy::{distinct_name, listed_name};

use super::load::{State, plugin_name};
use super::search::Index;
use super::{Plugin, Tool};
use crate::types::text::nearest;

/// The tools that a server offers for reaching the others. No plugin's tool is listed under these names.
pub const RESERVED_NAMES: [&str; 2] = ["tool_search", "tool_call"];

/// The tools, plugins and broken files of a host, as they were at one moment.
#[derive(Default)]
pub struct Listing {
    plugins: Vec<Arc<Plugin>>,
    tools: Vec<Arc<Tool>>,
    by_name: HashMap<String, usize>,
    broken: Vec<Broken>,
    complete: bool,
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
    pub(super) fn new<'a>(
        built_in: &[Result<Arc<Plugin>, Broken>],
        files: impl Iterator<Item = (&'a Path, &'a State)>,
        previous: &Self,
    ) -> Self {
        let mut listing = Self {
            complete: true,
            ..Self::default()
        };
        for plugin in built_in.iter().cloned() {
            match plugin {
                Ok(plugin) => listing.plugins.push(plugin),
                Err(broken) => listing.broken.push(broken),
            }
        }

        let mut namesakes = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (path, state) in files {
            namesakes
                .entry(plugin_name(path))
                .or_default()
                .insert(path, state);
        }
        for (name, files) in &namesakes {
            let reserved = built_in
                .iter()
                .flatten()
                .any(|plugin| plugin.name() == name);
            for (&path, state) in files {
                let mut reject = |reason| {
                    listing.broken.push(Broken {
                        name: name.clone(),
                        path: path.into(),
                        reason,
                    })
                };
                match (files.keys().find(|&&other| other != path), state) {
                    _ if reserved => {
                        reject("a built-in plugin has this name. Rename the file".into())
                    }
                    (Some(other), _) => reject(format!(
                        "{} has the same name. Rename one of them",
                        other.display()
                    )),
                    (None, State::Broken(reason)) => reject(reason.clone()),
                    (None, State::Ready(plugin)) => listing.plugins.push(plugin.clone()),
                    (None, State::Undescribed(_)) => listing.complete = false,
                }
            }
        }
        listing.name_tools(previous);
        listing
    }

    /// When two tools would share a name neither gets it, so that no plugin can take another's calls.
    fn name_tools(&mut self, previous: &Self) {
        let mut wishes = Vec::new();
        let mut claims = HashMap::from(RESERVED_NAMES.map(|name| (name.to_owned(), 1)));
        for plugin in &self.plugins {
            for (index, tool) in plugin.manifest().tools.iter().enumerate() {
                let name = plugin.usual_name(tool);
                *claims.entry(name.clone()).or_default() += 1;
                wishes.push((name, plugin, index));
            }
        }
        for (mut name, plugin, index) in wishes {
            if claims[&name] > 1 && !plugin.is_built_in() {
                name = distinct_name(plugin.name(), &plugin.manifest().tools[index].name);
            }
            if self.by_name.contains_key(&name) {
                continue;
            }
            let unchanged = previous
                .tool(&name)
                .filter(|tool| Arc::ptr_eq(tool.plugin(), plugin))
                .cloned();
            self.by_name.insert(name.clone(), self.tools.len());
            self.tools.push(
                unchanged.unwrap_or_else(|| Arc::new(Tool::new(name, plugin.clone(), index))),
            );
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

    /// Their tools, in a stable order.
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

    pub(crate) fn search(&self, query: &str) -> impl Iterator<Item = &Arc<Tool>> {
        self.index
            .get_or_init(|| Index::new(&self.tools))
            .search(query)
            .map(|position| &self.tools[position])
    }

    /// Why no tool is listed as `name`, and what to try.
    pub(crate) fn explain_absence(&self, name: &str, sees: impl Fn(&str) -> bool) -> String {
        let hint = match (
            self.broken
                .iter()
                .find(|broken| broken.would_own(name))
                .filter(|_| sees(name)),
            nearest(
                name,
                self.tools
                    .iter()
                    .map(|tool| tool.name())
                    .filter(|name| sees(name)),
            ),
        ) {
            (Some(broken), _) => broken.to_string(),
            (None, Some(near)) => format!("Did you mean `{near}`?"),
            (None, None) => "List the tools to see their names.".into(),
        };
        format!(
            "There is no tool `{}`. {hint}",
            crate::types::text::shortened(name, 100)
        )
    }

    pub(super) fn is_complete(&self) -> bool {
        self.complete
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
