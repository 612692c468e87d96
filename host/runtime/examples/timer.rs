//! Times the library for `tests/bench/sweep`, with the user's config and the current directory as the workspace.
//!
//! Each line of stdin is a [`Request`]. Each line of stdout has the `text` of its reply and the `seconds` that it took.

use std::error::Error;
use std::io;
use std::time::Instant;

use serde::Deserialize;
use serde_json::{Value, json};
use toolpen_runtime::{Call, Host, LogFilter, Session};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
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

/// Does what is asked, and gives the reply's text, or the names or ids that were found, one to a line.
async fn answer(session: &Session, request: Request) -> Result<String, Box<dyn Error>> {
    let host = session.host();
    Ok(match request {
        Request::Call { name, arguments } => {
            match session.call(Call::new(name, arguments)).await? {
                outcome if outcome.is_error() => return Err(outcome.text().into()),
                outcome => outcome.text(),
            }
        }
        Request::Search { query, limit } => session
            .search(&query, limit)
            .await
            .iter()
            .map(|tool| tool.name())
            .collect::<Vec<_>>()
            .join("\n"),
        Request::Log { plugin, limit } => {
            let clues = LogFilter {
                texts: plugin.into_iter().collect(),
                ..LogFilter::default()
            };
            let entries = host.search_log(&clues, limit, |entry| {
                clues.texts.iter().all(|name| entry.plugin == *name)
            })?;
            entries
                .into_iter()
                .map(|entry| entry.id)
                .collect::<Vec<_>>()
                .join("\n")
        }
        Request::Undo {} => host
            .undo(&host.last_change().await?.id, "timer")
            .await?
            .describe(),
    })
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let session = Host::builder().open()?.session();
    for line in io::stdin().lines() {
        let request = serde_json::from_str(&line?)?;
        let start = Instant::now();
        let text = answer(&session, request).await?;
        println!(
            "{}",
            json!({ "seconds": start.elapsed().as_secs_f64(), "text": text })
        );
    }
    Ok(())
}
