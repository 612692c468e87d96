//! Bars and spinners, which are drawn on stderr when that is a terminal.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use console::style;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;
use toolpen_install::Progress as InstallProgress;
use toolpen_runtime::{Progress, StepState, visible};

use crate::terminal::note;

/// A tool's bar has this many steps, whatever the tool's own units are.
const TOOL_BAR_STEPS: u16 = 1000;

/// The progress of a running tool. Nothing is drawn until the tool reports something.
#[derive(Default)]
pub struct ToolProgress {
    bar: Arc<Mutex<Option<ProgressBar>>>,
}

impl ToolProgress {
    pub fn listener(&self) -> impl Fn(Progress) + Send + Sync + use<> {
        let bar = self.bar.clone();
        move |progress| {
            let mut bar = bar.lock();
            draw_tool(bar.get_or_insert_with(ProgressBar::new_spinner), progress);
        }
    }

    pub fn clear(&self) {
        if let Some(bar) = self.bar.lock().take() {
            bar.finish_and_clear();
        }
    }
}

fn draw_tool(bar: &ProgressBar, progress: Progress) {
    match progress {
        Progress::Amount {
            done,
            total,
            message,
        } => {
            if let Some(total) = total.filter(|&total| total > 0.0) {
                if bar.length().is_none() {
                    bar.set_length(TOOL_BAR_STEPS.into());
                    bar.set_style(template("{bar:30} {percent:>3}% {wide_msg}"));
                }
                bar.set_position((done / total * f64::from(TOOL_BAR_STEPS)) as u64);
            }
            bar.set_message(visible(&message).into_owned());
        }
        Progress::Step { name, state } => {
            let name = visible(&name);
            let mark = match state {
                StepState::Started => return bar.set_message(name.into_owned()),
                StepState::Completed => style("✓").green(),
                StepState::Failed => style("✗").red(),
            };
            bar.println(format!("{} {name}", mark.for_stderr()));
        }
        _ => {}
    }
}

/// Draws a spinner until the result is dropped.
pub fn compiling(plugin: &str) -> ProgressBar {
    static SPINNERS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    let spinner = SPINNERS
        .add(spinner)
        .with_message(format!("Compiling {} (once only)", visible(plugin)));
    spinner.enable_steady_tick(Duration::from_millis(80));
    spinner
}

/// Shows what an installer reports.
pub fn install_listener() -> impl Fn(InstallProgress) + Send + Sync {
    let download = Mutex::new(None);
    move |progress| match progress {
        InstallProgress::Waiting => {
            note("Waiting for another command that is changing the plugins.");
        }
        InstallProgress::Recovered => note_recovery(),
        InstallProgress::Downloading { received, total } => download
            .lock()
            .get_or_insert_with(|| download_bar(total))
            .set_position(received),
        InstallProgress::DownloadEnded => *download.lock() = None,
        _ => {}
    }
}

pub fn note_recovery() {
    note(
        "A command was interrupted while it changed the plugins. They are as they were before it.",
    );
}

/// Makes a bar that clears itself when it is dropped.
fn download_bar(total: Option<u64>) -> ProgressBar {
    let bar = match total {
        Some(total) => ProgressBar::new(total)
            .with_style(template("Downloading {bar:30} {bytes} of {total_bytes}")),
        None => ProgressBar::no_length().with_style(template("Downloading {bytes}")),
    };
    bar.with_finish(ProgressFinish::AndClear)
}

fn template(text: &'static str) -> ProgressStyle {
    ProgressStyle::with_template(text).expect("the template is valid")
}
