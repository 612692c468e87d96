//! A compiled, linked plugin, and the unused instances that are made ahead of its calls.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytesize::ByteSize;
use parking_lot::Mutex;
use wasmtime::component::{Component, InstancePre};
use wasmtime_wasi::p2::bindings::CommandIndices;

use super::foreign::Functions;
use super::instance::Instance;
use super::machine::Machine;
use super::ticker::Ticker;
use crate::services::{Deadline, Guest, PluginIndices, Services};
use crate::types::plugin::PluginKind;

/// How many plugins have a spare instance: those called most recently.
pub(super) const MAX_SPARES: usize = 16;

/// Instantiating runs a component's start functions. A plugin that takes longer than this over
/// them gets no spare.
const SPARE_TIMEOUT: Duration = Duration::from_millis(250);

pub(super) struct Program {
    pub(super) linked: InstancePre<Guest>,
    pub(super) entry_point: EntryPoint,
    ticker: Ticker,
    /// Whether a spare exists or is being made.
    has_spare: AtomicBool,
}

/// The exports through which a plugin is called.
pub(super) enum EntryPoint {
    Sdk(PluginIndices),
    Functions(Arc<Functions>),
    Command(CommandIndices),
}

impl Program {
    pub(super) fn link(
        machine: &Machine,
        component: &Component,
        kind: PluginKind,
    ) -> wasmtime::Result<Self> {
        let linked = machine.linker.instantiate_pre(component)?;
        let entry_point = match kind {
            PluginKind::Sdk => EntryPoint::Sdk(PluginIndices::new(&linked)?),
            PluginKind::Functions => EntryPoint::Functions(Arc::new(Functions::of(component))),
            PluginKind::Command => EntryPoint::Command(CommandIndices::new(&linked)?),
            PluginKind::Native => wasmtime::bail!("a native tool is no component"),
        };

        Ok(Self {
            linked,
            entry_point,
            ticker: machine.ticker.clone(),
            has_spare: AtomicBool::new(false),
        })
    }

    pub(super) fn ticker(&self) -> &Ticker {
        &self.ticker
    }
}

/// Instances that have never been called and hold no capabilities, oldest first.
#[derive(Default)]
pub(super) struct Spares(Mutex<VecDeque<Spare>>);

struct Spare {
    program: Weak<Program>,
    /// The services whose limits the instance was made under.
    services: Weak<Services>,
    instance: Instance,
}

impl Spares {
    /// Takes the spare of `program`, if it was made under `services` and fits in `memory`.
    pub fn take(
        &self,
        program: &Arc<Program>,
        services: &Arc<Services>,
        memory: ByteSize,
    ) -> Option<Instance> {
        let mut spares = self.0.lock();
        let index = spares
            .iter()
            .rposition(|spare| spare.program.as_ptr() == Arc::as_ptr(program))?;
        let mut spare = spares.remove(index)?;
        drop(spares);
        program.has_spare.store(false, Ordering::Release);

        let is_current = spare.services.as_ptr() == Arc::as_ptr(services);
        (is_current && spare.instance.limit_memory(memory)).then_some(spare.instance)
    }

    /// Makes a spare of `program`. This runs its start functions, so it is only for a plugin that
    /// has just been allowed a call.
    pub async fn refill(&self, program: &Arc<Program>, services: Arc<Services>, memory: ByteSize) {
        if program.has_spare.swap(true, Ordering::AcqRel) {
            return;
        }

        let _ticking = program.ticker.keep_ticking();
        let deadline = Deadline::after(SPARE_TIMEOUT);
        let instantiate = Instance::new(&services, program, memory, deadline);
        let Ok(instance) = deadline.bound(instantiate).await else {
            return;
        };

        let mut spares = self.0.lock();
        spares.retain(|spare| spare.program.strong_count() > 0);
        if spares.len() == MAX_SPARES
            && let Some(evicted) = spares.pop_front().and_then(|spare| spare.program.upgrade())
        {
            evicted.has_spare.store(false, Ordering::Release);
        }

        spares.push_back(Spare {
            program: Arc::downgrade(program),
            services: Arc::downgrade(&services),
            instance,
        });
    }
}
