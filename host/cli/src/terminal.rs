//! Writing to a terminal, where no text from a plugin may act as a control sequence.

use std::io::{self, Write};

use console::{Alignment, Term, measure_text_width, pad_str, style, truncate_str};
use dialoguer::Select;
use dialoguer::theme::ColorfulTheme;
use serde::Serialize;
use toolpen_runtime::{visible, visible_lines};

/// Writes to stderr, with control characters spelled out.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", visible_lines(text.trim_end()));
}

/// Writes to stdout, with control characters spelled out.
pub fn print(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", visible_lines(text))
}

/// Writes each text to stdout as one line. Line breaks are spelled out too, so that a plugin's
/// text cannot forge a line of the host's.
pub fn print_lines(lines: &[String]) -> io::Result<()> {
    lines.iter().try_for_each(|line| print(&visible(line)))
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)
}

/// Prints aligned columns. On a terminal, long rows are cut at its edge.
pub fn print_table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let mut table = vec![header.map(|title| style(title).bold().to_string())];
    for row in rows {
        table.push(row.map(|cell| visible(&cell).into_owned()));
    }

    let mut widths = [0; N];
    for row in &table {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = measure_text_width(cell).max(*width);
        }
    }
    let max_width = match Term::stdout().size_checked() {
        Some((_, columns)) => usize::from(columns),
        None => usize::MAX,
    };

    let mut output = io::BufWriter::new(io::stdout().lock());
    for row in &table {
        let cells: Vec<_> = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| pad_str(cell, width, Alignment::Left, None))
            .collect();
        let line = cells.join("  ");
        writeln!(output, "{}", truncate_str(line.trim_end(), max_width, "…"))?;
    }
    output.flush()
}

/// Makes a diff safe to show, and colours its lines where the terminal supports that.
pub fn coloured_diff(diff: &str) -> String {
    let colour = |line: &str| {
        let styled = match line.as_bytes() {
            [b'+', ..] => style(line).green(),
            [b'-', ..] => style(line).red(),
            [b'@', ..] => style(line).cyan(),
            [b' ', ..] | [] => style(line),
            _ => style(line).bold(),
        };
        format!("{styled}\n")
    };
    visible_lines(diff).lines().map(colour).collect()
}

/// Shows a menu and gives the index of the chosen item. Escape gives `None`.
///
/// No item is selected at first, so that an Enter that was typed ahead agrees to nothing.
pub fn choose(prompt: &str, items: &[&str]) -> Option<usize> {
    let theme = ColorfulTheme::default();
    let menu = Select::with_theme(&theme).with_prompt(prompt).items(items);

    match menu.interact_opt() {
        Ok(chosen) => chosen,
        Err(_) => {
            // An interrupted menu leaves the cursor hidden.
            let _ = Term::stderr().show_cursor();
            None
        }
    }
}
