//! What a running tool says of how far it has come.

use std::sync::Arc;

/// A report from a running tool. Its text is the plugin's own, and at most 1,000 bytes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Progress {
    /// So much of the work is done.
    Amount {
        /// Finite, and not negative.
        done: f64,
        /// Of how much, if the tool knows.
        total: Option<f64>,
        /// What it is doing. It may be empty.
        message: String,
    },
    /// A named step has started, completed or failed.
    Step {
        /// What the step does.
        name: String,
        /// What has become of it.
        state: StepState,
    },
}

/// What has become of a step.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum StepState {
    /// It has begun.
    Started,
    /// It has ended well.
    Completed,
    /// It has ended badly. The call may yet succeed.
    Failed,
}

pub(crate) type Listener = Arc<dyn Fn(Progress) + Send + Sync>;
