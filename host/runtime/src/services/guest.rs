//! The data of one instance's store, and the linker that binds the guest's imports to it.

use std::any::Any;

use bytesize::ByteSize;
use wasmtime::component::Linker;
use wasmtime::{Engine, ResourceLimiter};
use wasmtime_wasi::{WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtxView, WasiHttpView};

use super::context::{Activity, Deadline, GuestContext, ServiceView};
use super::{
    CallServices, Failure, Reply, Services, Staged, exec, fs, model, net, progress, sql, state,
};
use crate::types::stop::Stop;

/// All that one guest can reach. A new guest holds nothing, until [`begin`](Self::begin).
pub(crate) struct Guest {
    context: GuestContext,
    call: Box<CallServices>,
}

/// The function that lends one service its own part of a guest, and no other service's.
macro_rules! view {
    ($service:ident) => {
        |Guest { context, call }| ServiceView {
            service: &mut call.$service,
            permissions: &call.permissions,
            open: &call.open,
            context,
        }
    };
}

impl Guest {
    pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<Self>> {
        let mut linker = Linker::new(engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;

        // The file system and the sockets replace wasmtime-wasi's own.
        linker.allow_shadowing(true);
        fs::add_to_linker(&mut linker, |guest| {
            guest.context.halt_if_late();
            let view: fn(&mut Guest) -> ServiceView<'_, _> = view!(fs);
            view(guest)
        })?;
        net::add_to_linker(&mut linker, view!(net))?;

        exec::add_to_linker(&mut linker, view!(exec))?;
        model::add_to_linker(&mut linker, view!(model))?;
        progress::add_to_linker(&mut linker, view!(progress))?;
        sql::add_to_linker(&mut linker, view!(sql))?;
        state::add_to_linker(&mut linker, view!(state))?;

        Ok(linker)
    }

    pub fn new(services: &Services, memory: ByteSize, deadline: Deadline) -> Self {
        Self {
            context: GuestContext::new(&services.limits, &services.budget, memory, deadline),
            call: services.outside_call(),
        }
    }

    /// Gives the guest the permissions and the deadline of its call.
    pub fn begin(&mut self, call: Box<CallServices>, deadline: Deadline) {
        self.call = call;
        self.context.deadline = deadline;

        if self.call.permissions.environment().next().is_some() {
            self.configure_wasi(|_| {});
        }
    }

    /// Gives the guest its environment, and whatever else `change` adds.
    pub fn configure_wasi(&mut self, change: impl FnOnce(&mut WasiCtxBuilder)) {
        let environment: Vec<_> = self.call.permissions.environment().collect();
        self.context
            .configure_wasi(|wasi| change(wasi.envs(&environment)));
    }

    pub fn limiter(&mut self) -> &mut dyn ResourceLimiter {
        &mut self.context.memory
    }

    /// Sets the memory limit, and says whether the guest fits in it.
    pub fn limit_memory(&mut self, limit: ByteSize) -> bool {
        self.context.memory.set_limit(limit)
    }

    /// Takes what the guest has printed so far.
    pub fn take_console(&self) -> String {
        self.context.take_console()
    }

    /// The limit that the guest passed, whether or not it carried on. One that carried on has
    /// staged only part of what it meant to.
    pub fn limit_passed(&mut self) -> Option<Stop> {
        self.context
            .take_halt()
            .or_else(|| self.call.fs.limit_passed())
    }

    /// Removes from the guest's reply what must not reach the model.
    pub fn filter_reply(&self, reply: &mut Result<Reply, Failure>) {
        self.call.filter_reply(reply);
    }

    /// Fixes what the guest has staged.
    pub async fn seal(&mut self) -> Result<Staged, Stop> {
        self.call.seal().await
    }

    /// Ends the call, and says what the guest did. The guest must not run again.
    pub fn finish(&mut self) -> Activity {
        let mut activity = self.context.finish();
        self.call.finish(&mut activity);
        activity
    }
}

/// The bytes that the host holds for one of a guest's handles, where that can be many.
pub(super) fn handle_weight(entry: &dyn Any) -> usize {
    fs::handle_weight(entry)
        .or_else(|| net::handle_weight(entry))
        .unwrap_or(0)
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.context.ctx()
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        self.call.net.http(&mut self.context)
    }
}
