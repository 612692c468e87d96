//! One instance of a plugin, which is good for one call.

use std::sync::Arc;

use bytesize::ByteSize;
use wasmtime::component::ResourceTableError;
use wasmtime::{Store, Trap, UpdateDeadline};
use wasmtime_wasi::I32Exit;

use super::foreign::{ForeignError, Functions, command};
use super::program::{EntryPoint, Program};
use super::{Invocation, RunError, Success, reply};
use crate::services::{
    Activity, CallServices, Deadline, Guest, MAX_HANDLES, PluginExports, Services,
};
use crate::types::limits::{exceeded, length};
use crate::types::stop::Stop;
use crate::types::text::shortened;

pub(super) struct Instance {
    store: Store<Guest>,
    exports: Exports,
    transfer_limit: TransferLimit,
}

enum Exports {
    Sdk(PluginExports),
    Functions(Arc<Functions>, wasmtime::component::Instance),
    Command(wasmtime_wasi::p2::bindings::Command),
}

/// The most that a guest may pass to the host at once, and the config's key that sets it.
#[derive(Clone, Copy)]
struct TransferLimit {
    size: ByteSize,
    key: &'static str,
}

impl Instance {
    /// Instantiates `program`, which runs its start functions with no capabilities.
    pub async fn new(
        services: &Services,
        program: &Program,
        memory: ByteSize,
        deadline: Deadline,
    ) -> Result<Self, Stop> {
        let mut store = Store::new(
            program.linked.engine(),
            Guest::new(services, memory, deadline),
        );
        store.limiter(Guest::limiter);
        store.set_max_component_handles(2 * MAX_HANDLES);
        let transfer_limit = TransferLimit::set(&mut store, services.limits().result, "result");

        // Tokio's own yield lets its timers and I/O run before the guest does again.
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(
                1,
                Box::pin(tokio::task::yield_now()),
            ))
        });

        let instance = program.linked.instantiate_async(&mut store).await;
        let exports = instance.and_then(|instance| {
            Ok(match &program.entry_point {
                EntryPoint::Sdk(indices) => Exports::Sdk(indices.load(&mut store, &instance)?),
                EntryPoint::Functions(functions) => Exports::Functions(functions.clone(), instance),
                EntryPoint::Command(indices) => {
                    Exports::Command(indices.load(&mut store, &instance)?)
                }
            })
        });

        match exports {
            Ok(exports) => Ok(Self {
                store,
                exports,
                transfer_limit,
            }),
            Err(error) => Err(store
                .data_mut()
                .limit_passed()
                .unwrap_or_else(|| stop_of(error, transfer_limit))),
        }
    }

    /// Sets the memory limit, and says whether the instance fits in it.
    pub fn limit_memory(&mut self, memory: ByteSize) -> bool {
        self.store.data_mut().limit_memory(memory)
    }

    /// Asks the plugin for its manifest.
    pub async fn describe(mut self) -> Result<String, Stop> {
        let Exports::Sdk(exports) = &self.exports else {
            return Err(Stop::Unloadable("it has no manifest".into()));
        };

        let described = exports
            .toolpen_plugin_tools()
            .call_describe(&mut self.store)
            .await;
        described.map_err(|error| stop_of(error, self.transfer_limit))
    }

    pub async fn call(
        &mut self,
        invocation: &Invocation<'_>,
        call: Box<CallServices>,
        deadline: Deadline,
    ) -> Result<Success, RunError> {
        let &Invocation {
            tool,
            json,
            context,
            memory,
            ..
        } = invocation;
        let result_limit = invocation.services.limits().result;

        let store = &mut self.store;
        store.data_mut().begin(call, deadline);

        // A spare has sat through many ticks, and would otherwise yield at once.
        store.set_epoch_deadline(1);

        let returned = match &self.exports {
            Exports::Sdk(exports) => {
                exports
                    .toolpen_plugin_tools()
                    .call_call(store, tool, json, context)
                    .await
            }
            Exports::Functions(functions, instance) => {
                // Each item of a typed list takes the host dozens of bytes, however short its JSON.
                self.transfer_limit = TransferLimit::set(store, memory, "memory");
                let reply = Box::pin(functions.call(instance, store, invocation)).await;
                reply.map(Ok).or_else(ForeignError::into_returned)
            }
            Exports::Command(exports) => {
                let limit = length(result_limit);
                let reply = Box::pin(command::call(exports, store, invocation, limit)).await;
                reply.map(Ok).or_else(ForeignError::into_returned)
            }
        };

        let guest = self.store.data_mut();
        if let Some(stop) = guest.limit_passed() {
            return Err(stop.into());
        }

        let mut reply = returned.map_err(|error| stop_of(error, self.transfer_limit))?;
        reply::check_size(&reply, result_limit, memory)?;
        guest.filter_reply(&mut reply);

        Ok(Success {
            reply: reply?,
            staged: guest.seal().await?,
        })
    }

    /// Ends the call, and says what the guest did.
    pub fn finish(&mut self) -> Activity {
        self.store.data_mut().finish()
    }
}

impl TransferLimit {
    /// Room for the bookkeeping around a result of the largest size, and for a write when that size
    /// is tiny.
    const SLACK: usize = 2 << 20;

    fn set(store: &mut Store<Guest>, size: ByteSize, key: &'static str) -> Self {
        store.set_hostcall_fuel(length(size).saturating_add(Self::SLACK));
        Self { size, key }
    }
}

/// What an error from wasmtime means for the call.
fn stop_of(error: wasmtime::Error, TransferLimit { size, key }: TransferLimit) -> Stop {
    let error = match error.downcast::<Stop>() {
        Ok(stop) => return stop,
        Err(error) => error,
    };

    if let Some(I32Exit(status)) = error.downcast_ref() {
        return Stop::Trapped(format!("it exited with status {status} before it replied"));
    }

    // Wasmtime keeps the types of some errors private, so those are told by their text.
    let cause = error.root_cause().to_string();
    if matches!(error.downcast_ref(), Some(ResourceTableError::Full))
        || cause.contains("handle limit")
    {
        return Stop::OverLimit(format!(
            "it holds more than {MAX_HANDLES} handles, which is the limit"
        ));
    }

    match error.downcast_ref() {
        Some(Trap::UnreachableCodeReached) => Stop::Trapped("it panicked or aborted".into()),
        Some(trap) => Stop::Trapped(trap.to_string()),
        None if cause.contains("fuel") => Stop::OverLimit(exceeded(
            "its result, or what it handed over at once,",
            size,
            key,
        )),
        None => Stop::Trapped(shortened(&format!("{error:#}"), 500).into_owned()),
    }
}
