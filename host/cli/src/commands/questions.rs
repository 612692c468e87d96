//! `toolpen pending`, `approve` and `deny`.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use toolpen_runtime::{Answer, Error, Host, Question, Scope, Topic};

use crate::prompt;
use crate::shutdown::cancellable;
use crate::terminal::{note, print, print_json};

const WATCH_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Pending {
    /// Print a JSON array, or with --watch one object a line
    #[arg(long)]
    json: bool,
    /// Keep running, and show each new question. On a terminal, ask it
    #[arg(long)]
    watch: bool,
}

#[derive(clap::Args)]
pub struct Approve {
    /// The question's id, from `toolpen pending`
    id: String,
    /// Remember it until the caller's session ends
    #[arg(long, group = "lasting")]
    session: bool,
    /// Remember it from now on, for this plugin's bytes in that workspace
    #[arg(long, group = "lasting")]
    always: bool,
    /// Remember the whole directory, origin or argv prefix, and not only what was asked
    #[arg(long, requires = "lasting")]
    wide: bool,
}

#[derive(clap::Args)]
pub struct Deny {
    /// The question's id, from `toolpen pending`
    id: String,
    /// Words for the model to read
    #[arg(long)]
    reason: Option<String>,
}

impl Pending {
    pub async fn run(self, host: &Host) -> Result<()> {
        if self.watch {
            return cancellable(host, self.watch(host)).await;
        }

        let questions = host.pending().await?;
        if self.json {
            return Ok(print_json(&questions)?);
        }

        if questions.is_empty() {
            note("No question is waiting.");
        }
        Ok(questions.iter().try_for_each(show)?)
    }

    async fn watch(&self, host: &Host) -> Result<()> {
        let can_ask = io::stdin().is_terminal() && io::stderr().is_terminal();
        note("Waiting for questions. Ctrl-C stops.");

        let mut seen = HashSet::new();
        loop {
            let questions = host.pending().await?;
            for question in &questions {
                if seen.contains(&question.id) {
                    continue;
                }

                if self.json {
                    writeln!(io::stdout(), "{}", serde_json::to_string(question)?)?;
                } else if can_ask {
                    ask_and_answer(host, question).await?;
                } else {
                    show(question)?;
                }
            }

            seen = questions.into_iter().map(|question| question.id).collect();
            tokio::time::sleep(WATCH_INTERVAL).await;
        }
    }
}

async fn ask_and_answer(host: &Host, question: &Question) -> Result<()> {
    let Some(answer) = prompt::ask(question) else {
        return Ok(());
    };

    match host.answer(&question.id, &answer, "terminal").await {
        Ok(_) => {}
        // The question or its files changed while the person read it. Other questions may follow.
        Err(stale @ (Error::NoQuestion(_) | Error::NotCommitted(_))) => note(&stale.to_string()),
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

fn show(question: &Question) -> io::Result<()> {
    let id = &question.id;
    writeln!(
        io::stdout(),
        "{}Answer with `toolpen approve {id}` or `toolpen deny {id}`.\n",
        prompt::render(question)
    )
}

impl Approve {
    pub async fn run(self, host: &Host) -> Result<()> {
        let scope = if self.wide { Scope::Wide } else { Scope::Exact };
        let (answer, extent) = match (self.session, self.always) {
            (true, _) => (Answer::Session { scope }, "for the session"),
            (_, true) => (Answer::Always { scope }, "from now on"),
            _ => (Answer::Once, "once"),
        };

        let question = host.answer(&self.id, &answer, "toolpen approve").await?;
        write!(io::stderr(), "{}", prompt::render(&question))?;

        let is_commit = matches!(question.topic, Topic::Changes(_));
        let remembered = question.remembers(scope);
        let approved = if remembered.is_empty() || (is_commit && answer == Answer::Once) {
            "once".into()
        } else {
            format!("{} {extent}", remembered.join(", "))
        };
        let next = if is_commit {
            "The changes are committed, and `toolpen undo` takes them back"
        } else {
            "The call goes through when its session makes it again"
        };
        Ok(print(&format!("Approved {approved}. {next}."))?)
    }
}

impl Deny {
    pub async fn run(self, host: &Host) -> Result<()> {
        let answer = Answer::Deny {
            reason: self.reason,
        };
        let question = host.answer(&self.id, &answer, "toolpen deny").await?;
        Ok(print(&format!("Denied the call of {}.", question.tool))?)
    }
}
