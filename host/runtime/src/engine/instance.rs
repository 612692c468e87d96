//! One instance of a plugin, good for one call.

use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use toolpen_files::{ChangeSet, ReadSet, Stale};
use wasmtime::component::ResourceTableError;
use wasmtime::{Store, Trap, UpdateDeadline};
use wasmtime_wasi::I32Exit;

pub(crate) use super::bindings::exports::toolpen::plugin::tools::{Failure, Reply};
use super::deadline::Deadline;
use super::foreign::{Functions, command};
use super::guest::Guest;
use super::handles::HANDLES;
use super::program::Entry;
use super::trace::Trace;
use super::{Job, Program, Sandbox, reply};
use crate::state::StateChanges;
use crate::types::limits::{exceeded, length};
use crate::types::text::shortened;

/// The most that a guest may hand to the host at once, and the key that sets it.
#[derive(Clone, Copy)]
struct Transfer(ByteSize, &'static str);

impl Transfer {
    /// Room for the bookkeeping around a result of the largest size, and for a write when that size is tiny.
    const SLACK: usize = 2 << 20;

    fn impose(self, store: &mut Store<Guest>) -> Self {
        store.set_hostcall_fuel(length(self.0).saturating_add(Self::SLACK));
        self
    }
}

/// Why a guest gave no answer of its own.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Stop {
    #[error("its plugin cannot be loaded: {0}")]
    Unloadable(String),
    #[error("it trapped: {0}")]
    Trapped(String),
    #[error(
        "it timed out after {0:?}. Ask for less at a time, or the user can raise `timeout` under [limits] in the config"
    )]
    TimedOut(Duration),
    #[error("{0}")]
    OverLimit(String),
}

/// What a guest that replied leaves behind.
pub(crate) struct Success {
    pub reply: Reply,
    pub staged: Result<(ChangeSet, ReadSet), Stale>,
    pub state: Option<StateChanges>,
}

pub(crate) struct Instance {
    store: Store<Guest>,
    exports: Exports,
    transfer: Transfer,
}

enum Exports {
    Sdk(super::bindings::Plugin),
    Functions(Arc<Functions>, wasmtime::component::Instance),
    Command(wasmtime_wasi::p2::bindings::Command),
}

impl Instance {
    pub(super) async fn new(
        sandbox: &Sandbox,
        program: &Program,
        memory: ByteSize,
        deadline: Deadline,
    ) -> Result<Self, Stop> {
        let mut store = Store::new(
            program.linked.engine(),
            Guest::new(sandbox, memory, deadline),
        );
        store.limiter(|guest| &mut guest.memory);
        let transfer = Transfer(sandbox.limits.result, "result").impose(&mut store);
        store.set_max_component_handles(2 * HANDLES);
        store.set_epoch_deadline(1);
        // Tokio's own yield lets its timers and I/O run before the guest does again.
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(
                1,
                Box::pin(tokio::task::yield_now()),
            ))
        });
        let exports = program
            .linked
            .instantiate_async(&mut store)
            .await
            .and_then(|instance| {
                Ok(match &program.entry {
                    Entry::Sdk(indices) => Exports::Sdk(indices.load(&mut store, &instance)?),
                    Entry::Functions(functions) => Exports::Functions(functions.clone(), instance),
                    Entry::Command(indices) => {
                        Exports::Command(indices.load(&mut store, &instance)?)
                    }
                })
            });
        let exports = exports.map_err(|error| {
            store
                .data_mut()
                .halted
                .take()
                .unwrap_or_else(|| Stop::of(error, transfer))
        })?;
        Ok(Self {
            store,
            exports,
            transfer,
        })
    }

    /// Sets the memory limit, and says whether the instance fits in it.
    pub(super) fn limit_memory(&mut self, memory: ByteSize) -> bool {
        self.store.data_mut().memory.set_limit(memory)
    }

    pub(super) async fn describe(mut self) -> Result<String, Stop> {
        let Exports::Sdk(exports) = &self.exports else {
            return Err(Stop::Unloadable("it has no manifest".into()));
        };
        let described = exports
            .toolpen_plugin_tools()
            .call_describe(&mut self.store)
            .await;
        described.map_err(|error| Stop::of(error, self.transfer))
    }

    pub(super) async fn call(
        &mut self,
        sandbox: &Sandbox,
        mut job: Job<'_>,
        deadline: Deadline,
    ) -> Result<Result<Success, Failure>, Stop> {
        let (store, powers) = (&mut self.store, std::mem::take(&mut job.powers));
        if !matches!(self.exports, Exports::Sdk(_)) {
            store.data_mut().preopens =
                Some(super::fs::foreign_preopens(job.workspace, &powers.allowed));
        }
        store.data_mut().empower(sandbox, powers);
        store.data_mut().deadline = deadline;
        store.data_mut().listener = job.listener.take();
        store.data_mut().state = job.state.take();
        // A spare has sat through many ticks, and would otherwise yield at once.
        store.set_epoch_deadline(1);
        let answer = match &self.exports {
            Exports::Sdk(exports) => {
                exports
                    .toolpen_plugin_tools()
                    .call_call(store, job.tool, job.json, job.context)
                    .await
            }
            Exports::Functions(functions, instance) => {
                // Each item of a typed list takes the host dozens of bytes, however short its JSON.
                self.transfer = Transfer(job.memory, "memory").impose(store);
                Box::pin(functions.call(instance, store, &job)).await
            }
            Exports::Command(exports) => {
                Box::pin(command::call(
                    exports,
                    store,
                    &job,
                    length(sandbox.limits.result),
                ))
                .await
            }
        };
        if let Some(stop) = self.store.data_mut().limit_passed(sandbox) {
            return Err(stop);
        }
        let answer = answer.map_err(|error| Stop::of(error, self.transfer))?;
        reply::weigh(&answer, sandbox.limits.result, job.memory)?;
        let guest = self.store.data_mut();
        match answer {
            Ok(reply) => Ok(Ok(Success {
                reply,
                state: guest.seal_state()?,
                staged: guest.view.seal(),
            })),
            Err(failure) => Ok(Err(failure)),
        }
    }

    /// Ends the call. The instance may be dropped after the reply, and must not count against the next call meanwhile.
    pub(super) fn finish(&mut self) -> Trace {
        let guest = self.store.data_mut();
        guest.memory.release();
        guest.take_trace()
    }
}

impl Stop {
    fn of(error: wasmtime::Error, Transfer(limit, key): Transfer) -> Self {
        let error = match error.downcast::<Self>() {
            Ok(stop) => return stop,
            Err(error) => error,
        };
        if let Some(I32Exit(status)) = error.downcast_ref() {
            return Self::Trapped(format!("it exited with status {status} before it replied"));
        }
        // Wasmtime keeps the types of some errors private.
        let cause = error.root_cause().to_string();
        if matches!(error.downcast_ref(), Some(ResourceTableError::Full))
            || cause.contains("handle limit")
        {
            return Self::OverLimit(format!(
                "it holds more than {HANDLES} handles, which is the limit"
            ));
        }
        match error.downcast_ref() {
            Some(Trap::UnreachableCodeReached) => Self::Trapped("it panicked or aborted".into()),
            Some(trap) => Self::Trapped(trap.to_string()),
            None if cause.contains("fuel") => Self::OverLimit(exceeded(
                "its result, or what it handed over at once,",
                limit,
                key,
            )),
            None => Self::Trapped(shortened(&format!("{error:#}"), 500).into_owned()),
        }
    }
}
