//! Clearing up after a call, which waits until its reply has gone.

use std::cell::RefCell;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::runtime::Handle;

thread_local! {
    static POSTPONED: RefCell<Option<Vec<BoxFuture<'static, ()>>>> = const { RefCell::new(None) };
}

/// Runs `work`, and then on this same thread drops the instances of the calls that
/// ended in it and makes their spares. Otherwise a task is spawned for that.
///
/// It is for a server that polls a call and sends its reply from a thread of its own,
/// where spawning would cost each call the waking of another thread.
pub fn with_cleanup_after<T>(work: impl FnOnce() -> T) -> T {
    let outer = POSTPONED.replace(Some(Vec::new()));
    let value = work();
    for mut cleanup in POSTPONED.replace(outer).into_iter().flatten() {
        if (&mut cleanup).now_or_never().is_none() {
            tokio::spawn(cleanup);
        }
    }
    value
}

pub(super) fn after_reply(cleanup: BoxFuture<'static, ()>) {
    POSTPONED.with_borrow_mut(|postponed| match (postponed, Handle::try_current()) {
        (Some(postponed), _) => postponed.push(cleanup),
        // The task that sends the reply goes first.
        (None, Ok(runtime)) => drop(runtime.spawn(tokio::task::yield_now().then(|()| cleanup))),
        (None, Err(_)) => {}
    });
}
