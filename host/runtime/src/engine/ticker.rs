//! The clock that makes running guests yield, so that they can be timed out and others can run.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(4);
/// Waking the thread costs a call some microseconds, so it outlasts short pauses between calls.
const IDLE_TICKS: u32 = 250;
/// How often a resting thread checks that its engine still exists.
const REST: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct Ticker {
    guests: Arc<Guests>,
    thread: Thread,
}

#[derive(Default)]
struct Guests {
    started: AtomicUsize,
    ended: AtomicUsize,
}

/// The clock runs for as long as one of these exists.
pub(super) struct Ticking<'a>(&'a Guests);

impl Ticker {
    pub fn start(engine: &Engine) -> std::io::Result<Self> {
        let guests = Arc::new(Guests::default());
        let (engine, watched) = (engine.weak(), guests.clone());
        let thread = thread::Builder::new()
            .name("toolpen-ticker".into())
            .spawn(move || {
                let (mut idle_ticks, mut ended_before) = (0, 0);
                while engine
                    .upgrade()
                    .map(|engine| engine.increment_epoch())
                    .is_some()
                {
                    let ended = watched.ended.load(Ordering::SeqCst);
                    let idle = watched.started.load(Ordering::SeqCst) == ended_before;
                    (idle_ticks, ended_before) = (
                        if idle {
                            IDLE_TICKS.min(idle_ticks + 1)
                        } else {
                            0
                        },
                        ended,
                    );
                    if idle_ticks == IDLE_TICKS {
                        thread::park_timeout(REST);
                    }
                    thread::sleep(TICK);
                }
            })?;
        Ok(Self {
            guests,
            thread: thread.thread().clone(),
        })
    }

    pub fn keep_ticking(&self) -> Ticking<'_> {
        self.guests.started.fetch_add(1, Ordering::SeqCst);
        self.thread.unpark();
        Ticking(&self.guests)
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.ended.fetch_add(1, Ordering::SeqCst);
    }
}
