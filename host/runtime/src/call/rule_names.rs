//! Finding the rules that are given under a name that no plugin or tool has.

use super::approval::{plugin_pin, tool_pin};
use super::{Pipeline, Settings};
use crate::catalog::Listing;
use crate::config::{Config, Section};
use crate::types::error::{ConfigError, Error};
use crate::types::text::nearest;

/// Where rules are given under a name.
#[derive(Clone, Copy, PartialEq)]
enum Heading {
    Plugin,
    Tool,
    /// `--deny NAME=CAP`, which takes either kind of name.
    Flag,
}

/// Why the rules under a name apply to nothing.
struct Mismatch {
    message: String,
    /// Whether some plugin or tool was probably meant.
    has_lookalike: bool,
}

/// One message for each `[plugins.NAME]` or `[tools.NAME]` that applies to nothing.
pub(crate) fn unmatched_sections(config: &Config, listing: &Listing) -> Vec<String> {
    let mismatches =
        sections(config).filter_map(|(heading, name, _)| heading.mismatch(name, listing));
    mismatches.map(|mismatch| mismatch.message).collect()
}

/// Fails while a deny rule seems to misname a plugin or tool, which would then run without it.
pub(super) async fn check_deny_rules(
    pipeline: &Pipeline,
    settings: &Settings,
) -> Result<(), Error> {
    let in_config = sections(settings.config()).filter(|(_, _, section)| !section.deny.is_empty());
    let in_flags = settings
        .flags()
        .deny
        .iter()
        .filter_map(|(subject, _)| Some((Heading::Flag, subject.name()?)));
    let rules: Vec<_> = in_config
        .map(|(heading, name, _)| (heading, name))
        .chain(in_flags)
        .collect();

    for (heading, name) in rules {
        let Some(mismatch) = heading.mismatch(name, &*pipeline.catalog.complete().await) else {
            continue;
        };

        // One config serves hosts that load different plugins.
        if heading != Heading::Flag && !mismatch.has_lookalike {
            continue;
        }

        // A name that has a pin is that of a plugin that was removed.
        let pin = if heading == Heading::Tool {
            tool_pin(name)
        } else {
            plugin_pin(name)
        };
        if pipeline
            .store
            .lookup(move |transaction| transaction.pin(&pin))
            .await?
            .is_none()
        {
            return Err(ConfigError::MisnamedDenyRule {
                advice: mismatch.message,
            }
            .into());
        }
    }

    settings.note_deny_rules_checked();
    Ok(())
}

fn sections(config: &Config) -> impl Iterator<Item = (Heading, &str, &Section)> {
    let plugins = config
        .plugins
        .iter()
        .map(|(name, section)| (Heading::Plugin, name.as_str(), section));
    let tools = config
        .tools
        .iter()
        .map(|(name, section)| (Heading::Tool, name.as_str(), section));
    plugins.chain(tools)
}

impl Heading {
    fn mismatch(self, name: &str, listing: &Listing) -> Option<Mismatch> {
        let loaded = listing.plugins().iter().map(|plugin| plugin.name());
        let plugins: Vec<_> = loaded
            .chain(listing.broken().iter().map(|broken| broken.name.as_str()))
            .collect();
        let tools: Vec<_> = listing.tools().iter().map(|tool| tool.name()).collect();

        let is_plugin = plugins.contains(&name);
        let is_tool = tools.contains(&name)
            || listing.tools().iter().any(|tool| tool.usual_name() == name)
            || listing.broken().iter().any(|broken| broken.would_own(name));

        let (problem, known) = match self {
            Self::Plugin if !is_plugin => (format!("[plugins.{name}] matches no plugin"), plugins),
            Self::Tool if !is_tool => (format!("[tools.{name}] matches no tool"), tools),
            Self::Flag if !is_plugin && !is_tool => (
                format!("`--deny {name}=` matches no plugin or tool"),
                [plugins, tools].concat(),
            ),
            _ => return None,
        };

        let near = nearest(name, known);
        let fix = match near {
            _ if is_tool => format!("It is a tool: write [tools.{name}]"),
            _ if is_plugin => format!("It is a plugin: write [plugins.{name}]"),
            Some(near) => format!("Did you mean `{near}`?"),
            None => "Correct or remove it. `toolpen list` shows the names".into(),
        };

        Some(Mismatch {
            message: format!("{problem}, so its rules do nothing. {fix}"),
            has_lookalike: is_tool || is_plugin || near.is_some(),
        })
    }
}
