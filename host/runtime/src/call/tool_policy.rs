//! What the defaults, the config and the flags say about one tool.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytesize::ByteSize;
use serde_json::{Map, Value};
use toolpen_policy::{Capability, Grant, Places, Source, Want};

use super::Settings;
use super::approval::{plugin_pin, tool_pin};
use crate::catalog::Tool;
use crate::config::flags::Subject;
use crate::config::tokens::{TOKEN_VARIABLE, Token};

/// The rules and limits of one tool. Its capabilities have absolute paths with no links in them.
pub(super) struct ToolPolicy {
    tool: Weak<Tool>,
    pub grants: Vec<Grant>,
    pub denies: Vec<Capability>,
    /// The pins on what the config or a server's flags grant to this tool.
    pub pins: Vec<String>,
    /// This is set once the store is known to hold no pin to other bytes.
    pub are_pins_checked: AtomicBool,
    pub timeout: Duration,
    pub memory: ByteSize,
    /// The part of the guest's context that is the same in every call: members of a JSON object.
    pub context: String,
}

impl ToolPolicy {
    pub fn new(tool: &Arc<Tool>, settings: &Settings) -> Self {
        let limits = &settings.config().limits;

        // A tool is renamed when another claims its name, and must not escape its rules that way.
        let names = [tool.name(), &tool.usual_name()];
        let is_built_in = includes(&Subject::BuiltIn, tool);

        let mut policy = Self {
            tool: Arc::downgrade(tool),
            grants: Vec::new(),
            denies: deny_rules(settings, tool.plugin().name(), &names, is_built_in),
            pins: Vec::new(),
            are_pins_checked: AtomicBool::new(tool.plugin().is_built_in()),
            timeout: limits.timeout,
            memory: limits.memory,
            context: String::new(),
        };

        policy.add_defaults(tool, settings);
        policy.add_config(tool, settings);
        policy.add_flags(tool, settings);
        policy
    }

    pub fn is_for(&self, tool: &Arc<Tool>) -> bool {
        self.tool.as_ptr() == Arc::as_ptr(tool)
    }

    /// Whether stored grants could make any difference to a call that has these wants.
    pub fn needs_stored_grants(&self, wants: &[Want]) -> bool {
        !wants.iter().all(|want| want.is_settled_by(&self.grants))
    }

    fn add_defaults(&mut self, tool: &Tool, settings: &Settings) {
        if includes(&Subject::BuiltIn, tool) {
            self.allow(
                &Capability::Write(".".into()),
                Source::Default,
                settings.places(),
            );
        }

        // With a server's token, a plugin could have its own questions answered.
        let tokens = settings
            .config()
            .tokens
            .values()
            .filter_map(Token::variable)
            .chain([TOKEN_VARIABLE]);
        let credentials = tokens.chain(settings.services().credential_variables());
        self.denies
            .extend(credentials.map(|variable| Capability::Env(variable.into())));
    }

    fn add_config(&mut self, tool: &Tool, settings: &Settings) {
        let (config, places) = (settings.config(), settings.places());
        let plugin = tool.plugin().name();
        let mut plugin_settings = Map::new();

        for (section, pin) in [
            (config.plugins.get(plugin), plugin_pin(plugin)),
            (config.tools.get(tool.name()), tool_pin(tool.name())),
        ] {
            let Some(section) = section else { continue };

            if section.holds_in(places.workspace.as_deref()) && !section.allow.is_empty() {
                for capability in &section.allow {
                    self.allow(capability, Source::Config, places);
                }
                self.pins.push(pin);
            }

            self.timeout = section.timeout.unwrap_or(self.timeout);
            self.memory = section.memory.unwrap_or(self.memory);
            plugin_settings.extend(section.settings.clone());
        }

        let workspace = Value::from(places.workspace.as_ref().map(|path| path.to_string_lossy()));
        self.context = format!(
            r#""workspace":{workspace},"settings":{}"#,
            Value::Object(plugin_settings)
        );
    }

    fn add_flags(&mut self, tool: &Tool, settings: &Settings) {
        let (flags, places) = (settings.flags(), settings.places());
        let plugin = tool.plugin().name();

        for (subject, capability) in flags
            .allow
            .iter()
            .filter(|(subject, _)| includes(subject, tool))
        {
            self.allow(capability, Source::Flag, places);

            if !flags.single_call {
                let names_tool = subject.name().is_some_and(|name| name != plugin);
                self.pins.push(if names_tool {
                    tool_pin(tool.name())
                } else {
                    plugin_pin(plugin)
                });
            }
        }

        self.timeout = flags.timeout.unwrap_or(self.timeout);
    }

    fn allow(&mut self, capability: &Capability, source: Source, places: &Places) {
        if let Some(anchored) = capability.anchored(places) {
            self.grants.push(Grant {
                capability: with_real_path(anchored, places),
                source,
            });
        }
    }
}

/// What the config and the flags deny to the tool of `plugin` that goes by `tool_names`.
pub(super) fn deny_rules(
    settings: &Settings,
    plugin: &str,
    tool_names: &[&str],
    is_built_in: bool,
) -> Vec<Capability> {
    let config = settings.config();
    let tool_sections = tool_names.iter().filter_map(|&name| config.tools.get(name));
    let in_config = config
        .plugins
        .get(plugin)
        .into_iter()
        .chain(tool_sections)
        .flat_map(|section| &section.deny);

    let in_flags = settings
        .flags()
        .deny
        .iter()
        .filter(|(subject, _)| match subject {
            Subject::All => true,
            Subject::BuiltIn => is_built_in,
            Subject::Named(name) => name == plugin || tool_names.contains(&name.as_str()),
        });

    let mut rules = Vec::new();
    for capability in in_config.chain(in_flags.map(|(_, capability)| capability)) {
        let Some(anchored) = capability.anchored(settings.places()) else {
            continue;
        };

        // Denying a link denies both its own name and where it leads, even out of the workspace.
        let target = with_real_path(anchored.clone(), &Places::default());
        for rule in [anchored, target] {
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
    }

    rules
}

fn includes(subject: &Subject, tool: &Tool) -> bool {
    let plugin = tool.plugin();

    match subject {
        Subject::All => true,
        Subject::BuiltIn => plugin.is_built_in() && !plugin.is_native(),
        Subject::Named(name) => name == plugin.name() || name == tool.name(),
    }
}

/// An anchored capability with the links in its path resolved, so that a question names what is
/// really opened.
pub(crate) fn with_real_path(capability: Capability, places: &Places) -> Capability {
    let workspace = places.workspace.as_deref();
    let resolve = |path: PathBuf| {
        if workspace == Some(&path) {
            path
        } else {
            toolpen_files::real_path(&path, workspace)
        }
    };

    match capability {
        Capability::Read(path) => Capability::Read(resolve(path)),
        Capability::Write(path) => Capability::Write(resolve(path)),
        Capability::Commit(path) => Capability::Commit(resolve(path)),
        other => other,
    }
}
