//! What the defaults, the config and the flags say about one tool.

use std::time::Duration;

use bytesize::ByteSize;
use serde_json::{Map, Value};
use toolpen_policy::{Capability, Grant, Places, Source};

use crate::catalog::Tool;
use crate::config::Config;
use crate::config::tokens::{TOKEN_VARIABLE, Token};

/// Whom an `--allow` or `--deny` flag is for.
#[derive(Clone, Debug)]
pub enum Subject {
    /// Every tool.
    All,
    /// Toolpen's built-in tools. Native tools are not among them.
    BuiltIn,
    /// The plugin, or the tool, of this name.
    Named(String),
}

/// Settings from the command line or the builder, which outrank the config.
#[derive(Debug, Default)]
pub(crate) struct Flags {
    pub allow: Vec<(Subject, Capability)>,
    pub deny: Vec<(Subject, Capability)>,
    pub timeout: Option<Duration>,
    /// The flags were typed for one call, so there is no later version of a plugin to inherit them.
    pub single_call: bool,
}

/// The terms that one tool runs on. Capabilities are anchored and their paths are real.
#[derive(Debug)]
pub(crate) struct Terms {
    pub grants: Vec<Grant>,
    pub denies: Vec<Capability>,
    /// The names under which the config or a server's flags grant to this tool.
    /// Each is pinned to the bytes that first used it, apart from the pin of stored grants, which is the bare name.
    pub granted_as: Vec<String>,
    pub timeout: Duration,
    pub memory: ByteSize,
    /// The part of the guest's context that is the same in every call: the members of a JSON object.
    pub context: String,
}

impl Terms {
    pub fn of(tool: &Tool, config: &Config, flags: &Flags, places: &Places) -> Self {
        let plugin = tool.plugin();
        let mut terms = Self {
            grants: Vec::new(),
            denies: Vec::new(),
            granted_as: Vec::new(),
            timeout: config.limits.timeout,
            memory: config.limits.memory,
            context: String::new(),
        };
        if Subject::BuiltIn.includes(tool) {
            terms.allow(&Capability::Write(".".into()), Source::Default, places);
        }

        // With a server's token, a plugin could have its own questions answered.
        let token_variables = config
            .tokens
            .values()
            .filter_map(Token::variable)
            .chain([TOKEN_VARIABLE]);
        let credentials = token_variables
            .chain(
                config
                    .model
                    .as_ref()
                    .and_then(|model| model.key_env.as_deref()),
            )
            .chain(
                config
                    .secrets
                    .values()
                    .filter_map(|secret| secret.variable()),
            )
            .chain(
                config
                    .databases
                    .values()
                    .filter_map(|database| database.variable()),
            );
        terms
            .denies
            .extend(credentials.map(|variable| Capability::Env(variable.into())));

        let mut settings = Map::new();
        let (plugin_pin, tool_pin) = (plugin_pin(plugin.name()), tool_pin(tool.name()));
        let sections = [
            (config.plugins.get(plugin.name()), &plugin_pin),
            (config.tools.get(tool.name()), &tool_pin),
        ];
        for (section, pin) in sections {
            let Some(section) = section else { continue };
            if section.holds_in(places.workspace.as_deref()) && !section.allow.is_empty() {
                section
                    .allow
                    .iter()
                    .for_each(|capability| terms.allow(capability, Source::Config, places));
                terms.granted_as.push(pin.to_owned());
            }
            section
                .deny
                .iter()
                .for_each(|capability| terms.deny(capability, places));
            terms.timeout = section.timeout.unwrap_or(terms.timeout);
            terms.memory = section.memory.unwrap_or(terms.memory);
            settings.extend(section.settings.clone());
        }

        // A tool is renamed when another claims its name, and must not slip its deny rules that way.
        let usual_name = tool.usual_name();
        for capability in config
            .tools
            .get(&usual_name)
            .iter()
            .flat_map(|section| &section.deny)
        {
            terms.deny(capability, places);
        }

        for (subject, capability) in flags
            .allow
            .iter()
            .filter(|(subject, _)| subject.includes(tool))
        {
            terms.allow(capability, Source::Flag, places);
            if !flags.single_call {
                let by_tool = matches!(subject, Subject::Named(name) if name != plugin.name());
                terms
                    .granted_as
                    .push(if by_tool { &tool_pin } else { &plugin_pin }.to_owned());
            }
        }
        for (_, capability) in flags
            .deny
            .iter()
            .filter(|(subject, _)| subject.includes(tool) || subject.is(&usual_name))
        {
            terms.deny(capability, places);
        }
        terms.timeout = flags.timeout.unwrap_or(terms.timeout);

        let workspace = Value::from(places.workspace.as_ref().map(|path| path.to_string_lossy()));
        terms.context = format!(
            r#""workspace":{workspace},"settings":{}"#,
            Value::Object(settings)
        );
        terms
    }

    fn allow(&mut self, capability: &Capability, source: Source, places: &Places) {
        let anchored = capability.anchored(places);
        self.grants.extend(anchored.map(|anchored| Grant {
            capability: real(anchored, places),
            source,
        }));
    }

    /// A denied link denies both its own name and where it leads, even out of the workspace.
    fn deny(&mut self, capability: &Capability, places: &Places) {
        let Some(anchored) = capability.anchored(places) else {
            return;
        };
        let target = real(anchored.clone(), &Places::default());
        if target != anchored {
            self.denies.push(anchored);
        }
        self.denies.push(target);
    }
}

impl Subject {
    fn is(&self, name: &str) -> bool {
        matches!(self, Self::Named(named) if named == name)
    }

    fn includes(&self, tool: &Tool) -> bool {
        match self {
            Self::All => true,
            Self::BuiltIn => tool.plugin().is_built_in() && !tool.plugin().is_native(),
            Self::Named(_) => self.is(tool.plugin().name()) || self.is(tool.name()),
        }
    }
}

/// The name of the pin on what the config and flags grant to a plugin.
pub(crate) fn plugin_pin(plugin: &str) -> String {
    format!("plugin/{plugin}")
}

/// The name of the pin on what they grant to one tool.
pub(crate) fn tool_pin(tool: &str) -> String {
    format!("tool/{tool}")
}

/// An anchored capability with the links in its path resolved, so that a question names what is really opened.
pub(crate) fn real(capability: Capability, places: &Places) -> Capability {
    let workspace = places.workspace.as_deref();
    let resolve = |path: std::path::PathBuf| {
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
