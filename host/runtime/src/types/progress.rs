//! A running tool's reports of its progress.

use std::sync::Arc;

/// A report from a running tool. Its text is the plugin's own, and at most 1,000 bytes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Progress {
    /// Part of the work is done.
    Amount {
        /// The amount that is done, which is finite and not negative.
        done: f64,
        /// The whole amount, if the tool knows.
        total: Option<f64>,
        /// What the tool is doing. This may be empty.
        message: String,
    },
    /// A named step has started, completed or failed.
    Step {
        /// What the step does.
        name: String,
        /// The step's new state.
        state: StepState,
    },
}

/// The state of a step.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum StepState {
    /// The step has begun.
    Started,
    /// The step has succeeded.
    Completed,
    /// The step has failed. The call may yet succeed.
    Failed,
}

pub(crate) type Listener = Arc<dyn Fn(Progress) + Send + Sync>;
