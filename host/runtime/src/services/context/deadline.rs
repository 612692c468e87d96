//! The limit on a call's time.

use std::time::{Duration, Instant};

use futures::FutureExt;

use crate::types::stop::Stop;

#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    started: Instant,
    timeout: Duration,
}

impl Deadline {
    pub fn after(timeout: Duration) -> Self {
        Self {
            started: Instant::now(),
            timeout,
        }
    }

    /// Drops `work` at its first yield after the deadline.
    pub fn bound<T, E: From<Stop>>(
        self,
        work: impl Future<Output = Result<T, E>>,
    ) -> impl Future<Output = Result<T, E>> {
        let timed_out = move |_| Err(Stop::TimedOut(self.timeout).into());
        tokio::time::timeout(self.timeout, work).map(move |ended| ended.unwrap_or_else(timed_out))
    }

    /// Fails if the deadline has passed.
    ///
    /// A guest yields only in loops and on entering its own functions, so a straight run of calls
    /// to the host would never be stopped. Each host function that can be slow checks this first.
    pub fn check(self) -> Result<(), Stop> {
        if self.started.elapsed() > self.timeout {
            Err(Stop::TimedOut(self.timeout))
        } else {
            Ok(())
        }
    }
}
