//! `toolpen secret set`, `list` and `remove`.

use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result, ensure};
use toolpen_runtime::{Host, KnownSecret};

use crate::shutdown::uncancellable;
use crate::terminal::{note, print, print_json, print_table};

/// This exceeds any value that the host accepts, so the host refuses endless input as too long.
const MAX_INPUT: u64 = 1 << 20;

#[derive(clap::Subcommand)]
pub enum Secret {
    /// Set a secret, reading its value from a hidden prompt or from stdin
    Set {
        /// The name that `secret:NAME` grants
        name: String,
        /// The one origin that it is sent to, such as https://api.github.com
        #[arg(long, value_name = "URL")]
        origin: Option<String>,
        /// The header that carries it, with {} for the value [default: "Authorization: Bearer {}"]
        #[arg(long)]
        header: Option<String>,
        /// A value is accepted here only to be refused, because clap's own error would print it.
        #[arg(hide = true)]
        value: Vec<String>,
    },
    /// List the secrets, without their values
    List {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Remove a secret
    Remove {
        /// The secret's name
        name: String,
    },
}

impl Secret {
    pub async fn run(self, host: &Host) -> Result<()> {
        match self {
            Self::Set {
                name,
                origin,
                header,
                value,
            } => {
                ensure!(
                    value.is_empty(),
                    "other programs can read arguments: type the value at the prompt, or pipe it in"
                );

                let binding = host
                    .secret_binding(&name, origin.as_deref(), header.as_deref())
                    .await?;
                let value = read_value(&name)?;
                let source = uncancellable(host, host.set_secret(&name, &binding, &value)).await?;

                let origin = binding.origin();
                print(&format!(
                    "Set {name} for {origin}. Its value is in {source}."
                ))?;
                Ok(())
            }
            Self::List { json } => list(host, json).await,
            Self::Remove { name } => {
                uncancellable(host, host.remove_secret(&name)).await?;
                Ok(print(&format!("Removed {name}."))?)
            }
        }
    }
}

fn read_value(name: &str) -> Result<String> {
    if io::stdin().is_terminal() {
        return Ok(dialoguer::Password::new()
            .with_prompt(format!("Value of {name}"))
            .interact()?);
    }

    let mut value = String::new();
    io::stdin()
        .take(MAX_INPUT)
        .read_to_string(&mut value)
        .context("cannot read the value from stdin")?;
    Ok(value)
}

async fn list(host: &Host, json: bool) -> Result<()> {
    let secrets = host.secrets().await?;
    if json {
        print_json(&secrets)?;
    } else if secrets.is_empty() {
        note("There are no secrets. `toolpen secret set NAME --origin URL` sets one.");
    } else {
        let rows = secrets.into_iter().map(row);
        print_table(["NAME", "ORIGIN", "HEADER", "VALUE"], rows)?;
    }
    Ok(())
}

fn row(secret: KnownSecret) -> [String; 4] {
    let (origin, header) = match secret.binding {
        Some(binding) => (binding.origin(), binding.header()),
        None => Default::default(),
    };
    let value = match secret.source {
        Some(source) => format!("in {source}"),
        None => "not set".into(),
    };
    [secret.name, origin, header, value]
}
