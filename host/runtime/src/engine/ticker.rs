//! The clock that makes running guests yield, so that they can be timed out and others can run.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::{Engine, EngineWeak};

const TICK: Duration = Duration::from_millis(4);

/// How many idle ticks pass before the thread parks. Waking it costs a call some microseconds, so
/// it keeps ticking through short pauses between calls.
const IDLE_TICKS: u32 = 250;

/// How often a parked thread checks that its engine still exists.
const PARK_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct Ticker {
    guests: Arc<GuestCounts>,
    thread: Thread,
}

/// How many guests have ever started, and how many of those have ended.
#[derive(Default)]
struct GuestCounts {
    started: AtomicUsize,
    ended: AtomicUsize,
}

/// The clock runs for as long as one of these exists.
pub(super) struct TickGuard<'a>(&'a GuestCounts);

impl Ticker {
    pub fn start(engine: &Engine) -> std::io::Result<Self> {
        let guests = Arc::new(GuestCounts::default());

        let thread = thread::Builder::new()
            .name("toolpen-ticker".into())
            .spawn({
                let engine = engine.weak();
                let guests = guests.clone();
                move || tick_until_dropped(&engine, &guests)
            })?;

        Ok(Self {
            guests,
            thread: thread.thread().clone(),
        })
    }

    pub fn keep_ticking(&self) -> TickGuard<'_> {
        self.guests.started.fetch_add(1, Ordering::SeqCst);
        self.thread.unpark();
        TickGuard(&self.guests)
    }
}

/// Advances the engine's epoch at every tick, and parks while no guest runs.
fn tick_until_dropped(engine: &EngineWeak, guests: &GuestCounts) {
    let mut idle_ticks = 0;
    let mut ended_before = 0;

    loop {
        // The engine must not be kept alive while this thread sleeps.
        match engine.upgrade() {
            Some(engine) => engine.increment_epoch(),
            None => return,
        }

        // A tick is idle if every guest that ever started had ended by the tick before.
        let ended = guests.ended.load(Ordering::SeqCst);
        let is_idle = guests.started.load(Ordering::SeqCst) == ended_before;
        ended_before = ended;
        idle_ticks = if is_idle {
            IDLE_TICKS.min(idle_ticks + 1)
        } else {
            0
        };

        if idle_ticks == IDLE_TICKS {
            thread::park_timeout(PARK_TIMEOUT);
        }
        thread::sleep(TICK);
    }
}

impl Drop for TickGuard<'_> {
    fn drop(&mut self) {
        self.0.ended.fetch_add(1, Ordering::SeqCst);
    }
}
