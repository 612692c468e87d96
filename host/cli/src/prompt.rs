//! Putting a call's questions to the person at the terminal.

use std::io::{self, IsTerminal, Write};

use console::style;
use dialoguer::Input;
use dialoguer::theme::ColorfulTheme;
use toolpen_runtime::{Answer, Approver, Detail, Question, Topic};

use crate::consent::given_by;
use crate::progress::ToolProgress;
use crate::terminal::{choose, coloured_diff};
use crate::wording::approvals;

/// Asks whoever is at the terminal, if anyone is.
pub struct TerminalApprover<'a> {
    /// Whether `--yes` was given.
    pub yes: bool,
    /// The call's progress, which is cleared before a question is shown.
    pub progress: &'a ToolProgress,
}

impl Approver for TerminalApprover<'_> {
    fn name(&self) -> &str {
        given_by(self.yes)
    }

    /// An abandoned prompt would leave the terminal in raw mode.
    fn can_be_interrupted(&self) -> bool {
        false
    }

    async fn ask(&self, question: &Question) -> Option<Answer> {
        self.progress.clear();
        if self.yes {
            return (!question.needs_reading()).then_some(Answer::Once);
        }
        if !io::stderr().is_terminal() {
            return None;
        }

        let question = question.clone();
        let answer = tokio::task::spawn_blocking(move || ask(&question));
        answer.await.ok()?
    }
}

/// Shows a question and reads its answer. Escape leaves the question unanswered.
pub fn ask(question: &Question) -> Option<Answer> {
    let _ = write!(io::stderr(), "\n{}", render(question));

    let approvals = approvals(question);
    let mut labels: Vec<_> = approvals.iter().map(|(label, _)| label.as_str()).collect();
    labels.push("Deny");
    let chosen = choose("Choose with the arrow keys", &labels)?;
    if let Some((_, answer)) = approvals.get(chosen) {
        return Some(answer.clone());
    }

    let reason = Input::<String>::with_theme(&ColorfulTheme::default())
        .with_prompt("Why? (optional)")
        .allow_empty(true)
        .interact_text()
        .ok()?;
    Some(Answer::Deny {
        reason: Some(reason).filter(|reason| !reason.is_empty()),
    })
}

/// The text of a question, for a terminal.
pub fn render(question: &Question) -> String {
    let mut text = format!("{}\n", style(question.title()).bold());
    for detail in question.details() {
        let line = match detail {
            Detail::Warning(_) => style(detail).yellow(),
            _ => style(detail),
        };
        text.push_str(&format!("{line}\n"));
    }

    if let Topic::Changes(proposal) = &question.topic {
        text.push('\n');
        text.push_str(&coloured_diff(&proposal.diff));
    }
    text
}
