//! Times the library for `tests/bench/sweep`, with the user's config and the current directory as
//! the workspace.
//!
//! Each line of stdin is an [`Operation`]. Each line of stdout has the `text` of its reply and the
//! `seconds` that it took.

use std::error::Error;
use std::io;
use std::time::Instant;

use serde::Deserialize;
use serde_json::{Value, json};
use toolpen_runtime::{Call, Host, LogFilter, Session};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Call {
        name: String,
        arguments: Value,
    },
    Search {
        query: String,
        limit: usize,
    },
    Log {
        plugin: Option<String>,
        limit: usize,
    },
    Undo {},
}

/// Does what is asked, and gives the reply's text, or the names or ids that were found, one to
/// a line.
async fn answer(session: &Session, operation: Operation) -> Result<String, Box<dyn Error>> {
    let host = session.host();

    Ok(match operation {
        Operation::Call { name, arguments } => {
            let outcome = session.call(Call::new(name, arguments)).await?;
            if outcome.is_error() {
                return Err(outcome.text().into());
            }
            outcome.text()
        }
        Operation::Search { query, limit } => {
            let tools = session.search(&query, limit).await;
            let names: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
            names.join("\n")
        }
        Operation::Log { plugin, limit } => {
            let filter = LogFilter {
                texts: plugin.into_iter().collect(),
                ..LogFilter::default()
            };
            let entries = host.search_log(&filter, limit, |entry| {
                filter.texts.iter().all(|name| entry.plugin == *name)
            })?;
            let ids: Vec<_> = entries.into_iter().map(|entry| entry.id).collect();
            ids.join("\n")
        }
        Operation::Undo {} => {
            let last = host.last_change().await?;
            host.undo(&last.id, "timer").await?.describe()
        }
    })
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let session = Host::builder().open()?.session();

    for line in io::stdin().lines() {
        let operation = serde_json::from_str(&line?)?;
        let start = Instant::now();
        let text = answer(&session, operation).await?;
        println!(
            "{}",
            json!({ "seconds": start.elapsed().as_secs_f64(), "text": text })
        );
    }
    Ok(())
}
