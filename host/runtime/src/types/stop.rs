//! The ways in which the host ends a guest.

use std::time::Duration;

use super::error::Cause;

/// Why a guest gave no reply of its own. Its `Display` completes the sentence "The tool was
/// stopped:".
#[derive(Debug, thiserror::Error)]
pub(crate) enum Stop {
    #[error("its plugin cannot be loaded: {0}")]
    Unloadable(Cause),

    #[error("it trapped: {0}")]
    Trapped(String),

    #[error(
        "it timed out after {0:?}. Ask for less at a time, or the user can raise `timeout` under [limits] in the config"
    )]
    TimedOut(Duration),

    #[error("{0}")]
    OverLimit(String),
}
