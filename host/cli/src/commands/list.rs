//! `toolpen list` and `toolpen inspect`.

use anyhow::Result;
use serde_json::{Map, Value};
use toolpen_runtime::{Api, Host, Plugin, Tool, visible};

use crate::terminal::{note, print_json, print_lines, print_table};
use crate::wording::{quoted, requests, spell_with_extent};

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

        match self.format {
            Format::Json => {
                let definitions = tools.iter().map(|tool| toolpen_mcp::tool_definition(tool));
                print_json(&definitions.collect::<Vec<_>>())?;
            }
            Format::Openai => print_json(&session.definitions(Api::OpenAi).await)?,
            Format::Anthropic => print_json(&session.definitions(Api::Anthropic).await)?,
            Format::Table => {
                let rows = tools.iter().map(|tool| row(tool));
                print_table(["TOOL", "REQUESTS", "DESCRIPTION"], rows)?;
            }
        }

        drop(session);
        host.flush().await;

        for plugin in listing.plugins() {
            for skipped in plugin.skipped() {
                note(&visible(&format!("{}: {skipped}", plugin.name())));
            }
        }
        for broken in listing.broken() {
            note(&visible(&broken.to_string()));
        }
        Ok(())
    }
}

fn row(tool: &Tool) -> [String; 3] {
    let description = &tool.manifest().description;
    let summary = description.lines().next().unwrap_or_default();
    [tool.name().to_owned(), requests(tool), summary.to_owned()]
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

        let mut lines = describe_plugin(&plugin);
        for grant in host.grants().await? {
            // The config can grant to one tool, under that tool's name.
            let holder = &grant.plugin;
            if holder == plugin.name() || tools.iter().any(|tool| tool.name() == holder) {
                lines.push(format!("  holds     {}", spell_with_extent(&grant)));
            }
        }

        for tool in tools {
            lines.push(String::new());
            lines.extend(describe_tool(tool));
        }
        Ok(print_lines(&lines)?)
    }
}

fn describe_plugin(plugin: &Plugin) -> Vec<String> {
    let manifest = plugin.manifest();
    let file = match plugin.path() {
        Some(path) => path.to_string_lossy(),
        None => "built in".into(),
    };

    let mut lines = vec![format!("{} {}", plugin.name(), manifest.version)];
    lines.extend(quoted("  ", &manifest.description));
    lines.push(format!("  file      {file}"));
    lines.push(format!("  sha256    {}", plugin.digest()));
    lines
}

fn describe_tool(tool: &Tool) -> Vec<String> {
    let manifest = tool.manifest();
    let mut lines = vec![tool.name().to_owned()];
    lines.extend(quoted("  ", &manifest.description));
    lines.push(format!("  requests  {}", requests(tool)));
    if let Some(approval) = &manifest.approval {
        lines.push(format!("  approval  {}", approval.reason));
    }

    let schema = tool.input_schema();
    let properties = schema.get("properties").and_then(Value::as_object);
    for (name, property) in properties.into_iter().flatten() {
        let argument = describe_argument(schema, name, property);
        lines.push(format!("  argument  {}", argument.trim_end()));
    }
    lines
}

fn describe_argument(schema: &Map<String, Value>, name: &str, property: &Value) -> String {
    let required = schema.get("required").and_then(Value::as_array);
    let is_required = required.into_iter().flatten().any(|listed| listed == name);
    let optional = if is_required { "" } else { "?" };

    let kind = match property.get("type") {
        Some(kind) => kind.to_string().replace('"', ""),
        None => "any".into(),
    };
    let description = property["description"].as_str().unwrap_or_default();
    format!(
        "{name}{optional}: {kind}  {}",
        description.replace('\n', " ")
    )
}
