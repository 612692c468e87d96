//! Telling the caller how far a call has come. It needs no capability.
//!
//! A caller may not be listening, and may miss reports that come faster than it can take them.
//! Outside the sandbox, reports are dropped.

#[cfg(target_family = "wasm")]
use crate::export::bindings::toolpen::plugin::progress as host;

/// Reports that `done` of `total` units of work are done. `total` is `None` when it is unknown.
pub fn report(done: u64, total: impl Into<Option<u64>>, message: &str) {
    host::report(done as f64, total.into().map(|total| total as f64), message);
}

/// Runs `work` as the step called `name`, which is reported as started and then as completed or failed.
pub fn step<T, E>(name: &str, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    host::step(name, host::State::Started);
    let result = work();
    host::step(
        name,
        if result.is_ok() {
            host::State::Completed
        } else {
            host::State::Failed
        },
    );
    result
}

/// Native tests have no host to hear them.
#[cfg(not(target_family = "wasm"))]
mod host {
    pub enum State {
        Started,
        Completed,
        Failed,
    }

    pub fn report(_done: f64, _total: Option<f64>, _message: &str) {}

    pub fn step(_name: &str, _state: State) {}
}
