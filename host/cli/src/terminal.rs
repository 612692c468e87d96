//! What a person at a terminal sees: prompts, spinners and tables.

use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;
use std::time::Duration;

use console::{Alignment, Term, measure_text_width, pad_str, style, truncate_str};
use dialoguer::theme::ColorfulTheme;
use dialoguer::{Input, Select};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish};
use serde::Serialize;
use toolpen_runtime::{Answer, Approver, Question, Topic, visible, visible_lines};

use crate::bar::Bar;
use crate::wording::approvals;

/// Asks whoever is at the terminal, if anyone is.
pub struct Person<'a> {
    /// `--yes` was given.
    pub agrees: bool,
    /// Cleared before a question is shown.
    pub bar: &'a Bar,
}

impl Approver for Person<'_> {
    fn name(&self) -> &str {
        if self.agrees { "--yes" } else { "terminal" }
    }

    /// A prompt that was abandoned would leave the terminal in raw mode.
    fn can_be_interrupted(&self) -> bool {
        false
    }

    async fn ask(&self, question: &Question) -> Option<Answer> {
        self.bar.clear();
        if self.agrees {
            return (!question.needs_reading()).then_some(Answer::Once);
        }
        let question = io::stderr().is_terminal().then(|| question.clone())?;
        tokio::task::spawn_blocking(move || prompt(&question))
            .await
            .ok()?
    }
}

/// Shows a question and reads its answer. Escape leaves it unanswered.
pub fn prompt(question: &Question) -> Option<Answer> {
    let _ = write!(io::stderr(), "\n{}", presented(question));
    let mut choices = approvals(question);
    choices.push(("Deny".to_owned(), Answer::Deny { reason: None }));

    // Nothing is selected at first, so that an Enter typed ahead approves nothing.
    let theme = ColorfulTheme::default();
    let menu = Select::with_theme(&theme)
        .with_prompt("Choose with the arrow keys")
        .items(choices.iter().map(|choice| &choice.0));
    let chosen = menu
        .interact_opt()
        .inspect_err(|_| drop(Term::stderr().show_cursor()))
        .ok()??;
    match choices.swap_remove(chosen).1 {
        Answer::Deny { .. } => {
            let reason = Input::<String>::with_theme(&theme)
                .with_prompt("Why? (optional)")
                .allow_empty(true)
                .interact_text();
            Some(Answer::Deny {
                reason: reason.ok().filter(|reason| !reason.is_empty()),
            })
        }
        allowed => Some(allowed),
    }
}

/// A question as a person reads it.
pub fn presented(question: &Question) -> String {
    match question.topic {
        Topic::Changes(_) => coloured(&question.to_string()),
        _ => question.to_string(),
    }
}

/// A diff that is safe to show, in colour where the terminal takes it.
pub fn coloured(diff: &str) -> String {
    let paint = |line: &str| {
        let styled = match line.as_bytes() {
            [b'+', ..] => style(line).green(),
            [b'-', ..] => style(line).red(),
            [b'@', ..] => style(line).cyan(),
            [b' ', ..] | [] => style(line),
            _ => style(line).bold(),
        };
        format!("{styled}\n")
    };
    visible_lines(diff).lines().map(paint).collect()
}

/// A spinner on stderr, if that is a terminal, until the result is dropped.
pub fn compiling(plugin: &str) -> ProgressBar {
    static SPINNERS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    let spinner = SPINNERS
        .add(spinner)
        .with_message(format!("Compiling {} (once only)", visible(plugin)));
    spinner.enable_steady_tick(Duration::from_millis(80));
    spinner
}

/// Writes to stderr, where nothing in `text` can act on the terminal.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", visible_lines(text.trim_end()));
}

/// Writes to stdout, where nothing in `text` can act on the terminal.
pub fn print(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", visible_lines(text))
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)
}

/// Prints aligned columns. On a terminal, long rows are cut at its edge.
pub fn print_table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let rows = rows
        .into_iter()
        .map(|row| row.map(|cell| visible(&cell).into_owned()));
    let rows: Vec<_> = [header.map(|title| style(title).bold().to_string())]
        .into_iter()
        .chain(rows)
        .collect();
    let widths: [usize; N] = std::array::from_fn(|n| {
        rows.iter()
            .map(|row| measure_text_width(&row[n]))
            .max()
            .unwrap_or(0)
    });
    let edge = Term::stdout()
        .size_checked()
        .map(|(_, columns)| usize::from(columns));

    let mut output = io::BufWriter::new(io::stdout().lock());
    for row in &rows {
        let cells: Vec<_> = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| pad_str(cell, width, Alignment::Left, None))
            .collect();
        let line = cells.join("  ");
        writeln!(
            output,
            "{}",
            truncate_str(line.trim_end(), edge.unwrap_or(usize::MAX), "…")
        )?;
    }
    output.flush()
}
