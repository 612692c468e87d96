//! Postponing a call's cleanup until its reply has been sent.

use std::cell::RefCell;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::runtime::Handle;

thread_local! {
    /// The cleanups that wait for [`with_cleanup_after`], while this thread is inside it.
    static POSTPONED: RefCell<Option<Vec<BoxFuture<'static, ()>>>> = const { RefCell::new(None) };
}

/// Runs `work`, and then cleans up on this same thread after the calls that ended in it: their
/// instances are dropped and their spares are made. Outside this function, a task is spawned for
/// each cleanup.
///
/// This is for a server that polls a call and sends its reply from a thread of its own, where
/// spawning would cost each call the waking of another thread.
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

/// Arranges for `cleanup` to run once the current call's reply has been sent.
pub(super) fn after_reply(cleanup: BoxFuture<'static, ()>) {
    POSTPONED.with_borrow_mut(|postponed| match (postponed, Handle::try_current()) {
        (Some(postponed), _) => postponed.push(cleanup),
        // Yielding lets the task that sends the reply go first.
        (None, Ok(runtime)) => drop(runtime.spawn(tokio::task::yield_now().then(|()| cleanup))),
        (None, Err(_)) => {}
    });
}
