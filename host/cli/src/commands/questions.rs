//! `toolpen pending`, `approve` and `deny`.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use toolpen_runtime::{Answer, Error, Host, Question, Scope, Topic};

use crate::prompt;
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
            return self.watch(host).await;
        }
        let questions = host.pending()?;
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
        let mut seen = HashSet::new();
        note("Waiting for questions. Ctrl-C stops.");
        loop {
            let questions = host.pending()?;
            for question in questions
                .iter()
                .filter(|question| !seen.contains(&question.id))
            {
                if self.json {
                    writeln!(io::stdout(), "{}", serde_json::to_string(question)?)?;
                } else if !can_ask {
                    show(question)?;
                } else if let Some(answer) = prompt::ask(question) {
                    match host.answer(&question.id, &answer, "terminal") {
                        Err(gone @ (Error::NoQuestion(_) | Error::NotCommitted(_))) => {
                            note(&gone.to_string())
                        }
                        answered => drop(answered?),
                    }
                }
            }
            seen = questions.into_iter().map(|question| question.id).collect();
            tokio::time::sleep(WATCH_INTERVAL).await;
        }
    }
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
    pub fn run(self, host: &Host) -> Result<()> {
        let scope = if self.wide { Scope::Wide } else { Scope::Exact };
        let (answer, extent) = match (self.session, self.always) {
            (true, _) => (Answer::Session { scope }, "for the session"),
            (_, true) => (Answer::Always { scope }, "from now on"),
            _ => (Answer::Once, "once"),
        };
        let question = host.answer(&self.id, &answer, "toolpen approve")?;
        write!(io::stderr(), "{}", prompt::render(&question))?;
        let remembered = question.remembers(scope);
        let what = if remembered.is_empty()
            || matches!(
                (&question.topic, &answer),
                (Topic::Changes(_), Answer::Once)
            ) {
            "once".into()
        } else {
            format!("{} {extent}", remembered.join(", "))
        };
        let next = match question.topic {
            Topic::Changes(_) => "The changes are committed, and `toolpen undo` takes them back",
            _ => "The call goes through when it is made again",
        };
        Ok(print(&format!("Approved {what}. {next}."))?)
    }
}

impl Deny {
    pub fn run(self, host: &Host) -> Result<()> {
        let question = host.answer(
            &self.id,
            &Answer::Deny {
                reason: self.reason,
            },
            "toolpen deny",
        )?;
        Ok(print(&format!("Denied the call of {}.", question.tool))?)
    }
}
