//! `toolpen list` and `toolpen inspect`.

use anyhow::Result;
use serde_json::{Map, Value};
use toolpen_runtime::{Api, Host, visible};

use crate::terminal::{note, print, print_json, print_table};
use crate::wording::{extent, requests, spell};

#[derive(clap::Args)]
pub struct List {
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For people
    Table,
    /// As an MCP client sees them
    Json,
    /// As the `tools` of a request to OpenAI's Responses API
    Openai,
    /// As the `tools` of a request to Anthropic's Messages API
    Anthropic,
}

#[derive(clap::Args)]
pub struct Inspect {
    /// A plugin, or one of its tools
    plugin: String,
}

impl List {
    pub async fn run(self, host: &Host) -> Result<()> {
        let listing = host.listing().await;
        let session = host.session();
        let tools = session.tools().await;
        let tools = tools.iter();
        match self.format {
            Format::Json => print_json(
                &tools
                    .map(|tool| toolpen_mcp::tool_definition(tool))
                    .collect::<Vec<_>>(),
            )?,
            Format::Openai => print_json(&session.definitions(Api::OpenAi).await)?,
            Format::Anthropic => print_json(&session.definitions(Api::Anthropic).await)?,
            Format::Table => print_table(
                ["TOOL", "REQUESTS", "DESCRIPTION"],
                tools.map(|tool| {
                    let summary = tool
                        .manifest()
                        .description
                        .lines()
                        .next()
                        .unwrap_or_default();
                    [tool.name().to_owned(), requests(tool), summary.to_owned()]
                }),
            )?,
        }
        for plugin in listing.plugins() {
            plugin
                .skipped()
                .iter()
                .for_each(|skipped| note(&visible(&format!("{}: {skipped}", plugin.name()))));
        }
        listing
            .broken()
            .iter()
            .for_each(|broken| note(&visible(&broken.to_string())));
        Ok(())
    }
}

impl Inspect {
    pub async fn run(self, host: &Host) -> Result<()> {
        let plugin = host.plugin(&self.plugin).await?;
        let listing = host.listing().await;
        let tools: Vec<_> = listing
            .tools()
            .iter()
            .filter(|tool| tool.plugin().name() == plugin.name())
            .collect();

        let mut lines = vec![format!("{} {}", plugin.name(), plugin.manifest().version)];
        lines.extend(
            plugin
                .manifest()
                .description
                .lines()
                .map(|line| format!("  | {line}")),
        );
        lines.push(format!(
            "  file      {}",
            plugin
                .path()
                .map_or("built in".into(), |path| path.to_string_lossy())
        ));
        lines.push(format!("  sha256    {}", plugin.digest()));
        for held in host.grants()? {
            if held.plugin == plugin.name() || tools.iter().any(|tool| tool.name() == held.plugin) {
                lines.push(format!("  holds     {} ({})", spell(&held), extent(&held)));
            }
        }
        for tool in tools {
            lines.extend([String::new(), tool.name().to_owned()]);
            lines.extend(
                tool.manifest()
                    .description
                    .lines()
                    .map(|line| format!("  | {line}")),
            );
            lines.push(format!("  requests  {}", requests(tool)));
            lines.extend(
                tool.manifest()
                    .approval
                    .iter()
                    .map(|approval| format!("  approval  {}", approval.reason)),
            );
            lines.extend(
                arguments(tool.input_schema()).map(|argument| format!("  argument  {argument}")),
            );
        }
        Ok(lines.iter().try_for_each(|line| print(&visible(line)))?)
    }
}

fn arguments(schema: &Map<String, Value>) -> impl Iterator<Item = String> {
    let required = schema.get("required").and_then(Value::as_array);
    schema
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flatten()
        .map(move |(name, property)| {
            let optional = if required.is_some_and(|required| required.iter().any(|it| it == name))
            {
                ""
            } else {
                "?"
            };
            let kind = property
                .get("type")
                .map_or("any".into(), |kind| kind.to_string().replace('"', ""));
            let description = property["description"]
                .as_str()
                .unwrap_or_default()
                .replace('\n', " ");
            format!("{name}{optional}: {kind}  {description}")
                .trim_end()
                .to_owned()
        })
}
