//! `toolpen:plugin/progress`.

use super::bindings::toolpen::plugin::progress::{Host, State};
use super::guest::Guest;
use crate::types::progress::{Progress, StepState};

const TEXT: usize = 1000;

fn cut(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(TEXT));
    text.shrink_to_fit();
    text
}

impl Guest {
    fn tell(&self, progress: Progress) {
        self.listener
            .iter()
            .for_each(|listener| listener(progress.clone()));
    }
}

impl Host for Guest {
    fn report(&mut self, done: f64, total: Option<f64>, message: String) -> wasmtime::Result<()> {
        self.deadline.check()?;
        let is_amount = |number: &f64| number.is_finite() && *number >= 0.0;
        if is_amount(&done) {
            self.tell(Progress::Amount {
                done,
                total: total.filter(is_amount),
                message: cut(message),
            });
        }
        Ok(())
    }

    fn step(&mut self, name: String, state: State) -> wasmtime::Result<()> {
        self.deadline.check()?;
        let state = match state {
            State::Started => StepState::Started,
            State::Completed => StepState::Completed,
            State::Failed => StepState::Failed,
        };
        self.tell(Progress::Step {
            name: cut(name),
            state,
        });
        Ok(())
    }
}
