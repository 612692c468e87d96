//! `toolpen:plugin/progress`: a running tool's reports to its caller.

use wasmtime::component::Linker;

use super::Guest;
use super::bindings::toolpen::plugin::progress::{self, State};
use super::context::{GetView, HasView, ServiceView};
use crate::types::progress::{Listener, Progress, StepState};

const MAX_TEXT_BYTES: usize = 1000;

pub(super) struct CallProgress {
    listener: Option<Listener>,
}

pub(super) fn add_to_linker(
    linker: &mut Linker<Guest>,
    view: GetView<CallProgress>,
) -> wasmtime::Result<()> {
    progress::add_to_linker::<_, HasView<CallProgress>>(linker, view)
}

impl CallProgress {
    pub fn new(listener: Option<Listener>) -> Self {
        Self { listener }
    }

    /// Drops the listener, since the instance can outlive its call.
    pub fn finish(&mut self) {
        self.listener = None;
    }

    fn send(&self, progress: Progress) {
        if let Some(listener) = &self.listener {
            listener(progress);
        }
    }
}

impl progress::Host for ServiceView<'_, CallProgress> {
    fn report(&mut self, done: f64, total: Option<f64>, message: String) -> wasmtime::Result<()> {
        self.context.deadline.check()?;

        let is_amount = |number: &f64| number.is_finite() && *number >= 0.0;
        if is_amount(&done) {
            self.service.send(Progress::Amount {
                done,
                total: total.filter(is_amount),
                message: truncated(message),
            });
        }

        Ok(())
    }

    fn step(&mut self, name: String, state: State) -> wasmtime::Result<()> {
        self.context.deadline.check()?;

        let state = match state {
            State::Started => StepState::Started,
            State::Completed => StepState::Completed,
            State::Failed => StepState::Failed,
        };
        self.service.send(Progress::Step {
            name: truncated(name),
            state,
        });

        Ok(())
    }
}

fn truncated(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
    text.shrink_to_fit();
    text
}
