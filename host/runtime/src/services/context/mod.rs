//! What every service is lent when a guest calls it.

mod activity;
mod console;
mod deadline;
mod memory;
mod open;

use std::marker::PhantomData;
use std::sync::Arc;

use bytesize::ByteSize;
use toolpen_policy::Capability;
use wasmtime::component::{HasData, ResourceTable};
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};

pub(crate) use self::activity::Activity;
pub(super) use self::activity::{Refusal, add_distinct};
use self::console::Console;
pub(crate) use self::deadline::Deadline;
use self::memory::MemoryAllowance;
pub(crate) use self::memory::{MemoryBudget, capacity};
pub(super) use self::open::{OpenCount, OpenPermit, retyped};
use super::guest::{Guest, handle_weight};
use crate::types::limits::{Limits, length};
use crate::types::stop::Stop;

/// How many handles of every kind a guest may hold. Files and sockets have a lower limit too.
pub(crate) const MAX_HANDLES: usize = 8192;

/// The most random bytes that a guest gets at a time.
const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// What a call was allowed, and what is forbidden inside that.
#[derive(Default)]
pub(crate) struct CallPermissions {
    pub allowed: Vec<Capability>,
    pub denied: Vec<Capability>,
    /// Whether every effect that cannot be staged is refused.
    pub dry_run: bool,
}

/// One service's own state for a call, and what it shares with the others. A service implements
/// its WIT interface on this.
pub(super) struct ServiceView<'a, S> {
    pub service: &'a mut S,
    pub permissions: &'a CallPermissions,
    pub open: &'a OpenCount,
    pub context: &'a mut GuestContext,
}

/// Names [`ServiceView`] for wasmtime's generated `add_to_linker` functions.
pub(super) struct HasView<S>(PhantomData<S>);

pub(super) type GetView<S> = fn(&mut Guest) -> ServiceView<'_, S>;

/// The part of a guest that belongs to no service.
pub(super) struct GuestContext {
    pub table: ResourceTable,
    pub memory: MemoryAllowance,
    pub deadline: Deadline,
    pub activity: Activity,
    wasi: WasiCtx,
    console: Console,
    /// Why the guest's handles were taken away.
    halted: Option<Stop>,
}

/// A guest asked for a capability that its call does not hold.
#[derive(Debug, thiserror::Error)]
#[error("{0} was refused")]
pub(super) struct Refused(Box<Capability>);

impl<S: 'static> HasData for HasView<S> {
    type Data<'a> = ServiceView<'a, S>;
}

impl CallPermissions {
    /// The granted variables that are set, with their values.
    pub(super) fn environment(&self) -> impl Iterator<Item = (String, String)> {
        self.allowed
            .iter()
            .filter_map(|capability| match capability {
                Capability::Env(name) => Some((name.clone(), std::env::var(name).ok()?)),
                _ => None,
            })
    }
}

impl<S> ServiceView<'_, S> {
    /// Fails, and records the refusal, unless the call may use `wanted`.
    pub fn permit(&mut self, wanted: Capability) -> Result<(), Refused> {
        let CallPermissions {
            allowed, denied, ..
        } = self.permissions;

        let (reason, missing_grant) = match denied.iter().find(|rule| rule.forbids(&wanted)) {
            Some(rule) => (format!("the user's rules deny {rule}"), None),
            None if allowed.iter().any(|grant| grant.covers(&wanted)) => return Ok(()),
            None => ("not granted".into(), Some(wanted.clone())),
        };

        self.context.activity.refuse(Refusal {
            attempt: wanted.clone(),
            reason,
            missing_grant,
        });
        Err(Refused(wanted.into()))
    }
}

impl GuestContext {
    pub fn new(
        limits: &Limits,
        budget: &Arc<MemoryBudget>,
        memory: ByteSize,
        deadline: Deadline,
    ) -> Self {
        let console = Console::new(length(limits.console));

        Self {
            table: table_for(MAX_HANDLES),
            memory: MemoryAllowance::new(budget.clone(), memory),
            deadline,
            activity: Activity::default(),
            wasi: wasi_builder(&console).build(),
            console,
            halted: None,
        }
    }

    /// Replaces the guest's WASI context with the default one, as `change` alters it.
    pub fn configure_wasi(&mut self, change: impl FnOnce(&mut WasiCtxBuilder)) {
        let mut wasi = wasi_builder(&self.console);
        change(&mut wasi);
        self.wasi = wasi.build();
    }

    /// Halts a guest that is past its deadline. Each call to the host starts with this.
    pub fn halt_if_late(&mut self) {
        if let Err(stop) = self.deadline.check() {
            self.halt(stop);
        }
    }

    /// Halts a guest whose handles do not fit in its memory. This is for where handles grow large.
    pub fn weigh_handles(&mut self) {
        let weight = self
            .table
            .iter_mut()
            .map(|entry| handle_weight(entry))
            .sum();

        if let Err(stop) = self.memory.set_handles(weight) {
            self.halt(stop);
        }
    }

    pub fn take_halt(&mut self) -> Option<Stop> {
        self.halted.take()
    }

    pub fn take_console(&self) -> String {
        self.console.take()
    }

    /// Takes the guest's activity. The instance may be dropped only after the reply, and must not
    /// count against the next call meanwhile, so its memory is given back here.
    pub fn finish(&mut self) -> Activity {
        self.memory.release();

        Activity {
            console: self.console.take(),
            ..std::mem::take(&mut self.activity)
        }
    }

    /// Wasmtime's bindings let the host see a call begin, but not fail it. With every handle gone,
    /// the call traps by itself.
    fn halt(&mut self, stop: Stop) {
        self.table = table_for(0);
        self.halted.get_or_insert(stop);
    }
}

impl WasiView for GuestContext {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.halt_if_late();
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.table,
        }
    }
}

fn table_for(handles: usize) -> ResourceTable {
    let mut table = ResourceTable::new();
    table.set_max_capacity(handles);
    table
}

fn wasi_builder(console: &Console) -> WasiCtxBuilder {
    let mut wasi = WasiCtxBuilder::new();
    wasi.stdout(console.clone())
        .stderr(console.clone())
        .max_random_size(MAX_RANDOM_BYTES)
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false);
    wasi
}
