//! Blocking where there is no way to await.

use tokio::runtime::{Handle, RuntimeFlavor};

/// Runs `work` on this thread, and lets the runtime move its other tasks elsewhere meanwhile.
pub(crate) fn blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}
