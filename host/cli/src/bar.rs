//! A tool's progress, drawn on stderr when that is a terminal.

use std::sync::Arc;

use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use toolpen_runtime::{Progress, StepState, visible};

/// The bar counts in these, whatever the tool's own units are.
const UNITS: u16 = 1000;

/// Nothing is drawn until the tool reports something.
#[derive(Default)]
pub struct Bar(Arc<Mutex<Option<ProgressBar>>>);

impl Bar {
    pub fn listener(&self) -> impl Fn(Progress) + Send + Sync + use<> {
        let bar = self.0.clone();
        move |progress| {
            draw(
                bar.lock().get_or_insert_with(ProgressBar::new_spinner),
                progress,
            )
        }
    }

    pub fn clear(&self) {
        self.0.lock().take().inspect(|bar| bar.finish_and_clear());
    }
}

fn draw(bar: &ProgressBar, progress: Progress) {
    match progress {
        Progress::Amount {
            done,
            total,
            message,
        } => {
            if let Some(total) = total.filter(|&total| total > 0.0) {
                if bar.length().is_none() {
                    bar.set_length(UNITS.into());
                    bar.set_style(
                        ProgressStyle::with_template("{bar:30} {percent:>3}% {wide_msg}")
                            .expect("the template is valid"),
                    );
                }
                bar.set_position((done / total * f64::from(UNITS)) as u64);
            }
            bar.set_message(visible(&message).into_owned());
        }
        Progress::Step { name, state } => match state {
            StepState::Started => bar.set_message(visible(&name).into_owned()),
            StepState::Completed => bar.println(format!(
                "{} {}",
                style("✓").green().for_stderr(),
                visible(&name)
            )),
            StepState::Failed => bar.println(format!(
                "{} {}",
                style("✗").red().for_stderr(),
                visible(&name)
            )),
        },
        _ => {}
    }
}
