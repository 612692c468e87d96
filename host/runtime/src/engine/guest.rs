//! All that one guest can reach. It starts out holding nothing, and is given its powers when it is called.

use std::path::PathBuf;
use std::sync::Arc;

use toolpen_files::{Access, QuotaMet, Reason, View};
use toolpen_policy::Capability;
use wasmtime::Engine;
use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};

use super::bindings::toolpen::plugin as services;
use super::console::Console;
use super::deadline::Deadline;
use super::fs;
use super::handles::{self, HANDLES};
use super::memory::Allowance;
use super::net::{self, Net};
use super::open::OpenCount;
use super::trace::{Refusal, Trace};
use super::{Sandbox, Stop};
use crate::services::exec::Runner;
use crate::services::model::Budgeted;
use crate::services::secrets::{Redactor, Secret};
use crate::services::sql::Databases;
use crate::state::Draft;
use crate::types::limits::{exceeded, length};
use crate::types::progress::Listener;

const RANDOM_BYTES: u64 = 1 << 20;

/// What a call was allowed, and what is forbidden inside that.
#[derive(Default)]
pub(crate) struct Powers {
    pub allowed: Vec<Capability>,
    pub denied: Vec<Capability>,
    /// Every effect that cannot be staged is refused.
    pub dry_run: bool,
    /// Set when it holds an `exec:` capability.
    pub runner: Option<Box<Runner>>,
    pub secrets: Vec<Arc<Secret>>,
    pub databases: Option<Arc<Databases>>,
    pub redactor: Option<Redactor>,
    pub model: Option<Budgeted>,
}

pub(crate) struct Guest {
    wasi: WasiCtx,
    pub(super) table: ResourceTable,
    pub(super) view: View,
    pub(super) net: Net,
    pub(super) open: OpenCount,
    pub(super) memory: Allowance,
    pub(super) deadline: Deadline,
    /// Why its handles were taken away.
    pub(super) halted: Option<Stop>,
    pub(super) listener: Option<Listener>,
    pub(super) state: Option<Draft>,
    pub(super) powers: Powers,
    /// What it has done through the host's own services.
    pub(super) trace: Trace,
    pub(super) console: Console,
    /// Directories, by the names that the guest knows them by. With none, it has `/`.
    pub(super) preopens: Option<Vec<(PathBuf, String)>>,
    pub(super) environment: Vec<(String, String)>,
}

pub(super) fn linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    linker.allow_shadowing(true);
    fs::add_to_linker(&mut linker)?;
    net::add_to_linker(&mut linker)?;
    services::model::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    services::process::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    services::progress::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    services::sql::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    services::state::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    Ok(linker)
}

impl Guest {
    pub(super) fn new(sandbox: &Sandbox, memory: bytesize::ByteSize, deadline: Deadline) -> Self {
        let limits = &sandbox.limits;
        let console = Console::new(length(limits.console));
        let open = OpenCount::new(limits.open_files);
        Self {
            wasi: wasi(&console).build(),
            table: handles::table(HANDLES),
            view: sandbox.view(Access::default()),
            net: Net::new(sandbox, &Powers::default(), &open),
            open,
            memory: Allowance::new(sandbox.budget.clone(), memory),
            deadline,
            halted: None,
            listener: None,
            state: None,
            powers: Powers::default(),
            trace: Trace::default(),
            console,
            preopens: None,
            environment: Vec::new(),
        }
    }

    pub(super) fn empower(&mut self, sandbox: &Sandbox, powers: Powers) {
        self.net = Net::new(sandbox, &powers, &self.open);
        let mut access = Access::default();
        for capability in powers.allowed.iter().cloned() {
            match capability {
                Capability::Read(path) => access.read.push(path),
                Capability::Write(path) => access.write.push(path),
                Capability::Env(name) => self
                    .environment
                    .extend(std::env::var(&name).map(|value| (name, value))),
                _ => {}
            }
        }
        for capability in powers.denied.iter().cloned() {
            match capability {
                Capability::Read(path) => access.deny_read.push(path),
                Capability::Write(path) => access.deny_write.push(path),
                _ => {}
            }
        }
        self.view = sandbox.view(access);
        self.powers = powers;
        if !self.environment.is_empty() {
            self.configure(|_| {});
        }
    }

    /// Whether it may use `wanted`. A refusal is recorded, and its words are for the guest.
    pub(super) fn permit(&mut self, wanted: Capability) -> Result<(), String> {
        let (reason, cure) = match self.powers.denied.iter().find(|rule| rule.forbids(&wanted)) {
            Some(rule) => (format!("the user's rules deny {rule}"), None),
            None if self
                .powers
                .allowed
                .iter()
                .any(|grant| grant.covers(&wanted)) =>
            {
                return Ok(());
            }
            None => ("not granted".into(), Some(wanted.clone())),
        };
        let words = format!("{wanted} was refused");
        self.trace.refuse(Refusal {
            attempt: wanted,
            reason,
            cure,
        });
        Err(words)
    }

    /// Gives it its environment, and whatever else `change` adds.
    pub(super) fn configure(&mut self, change: impl FnOnce(&mut WasiCtxBuilder)) {
        let mut wasi = wasi(&self.console);
        change(wasi.envs(&self.environment));
        self.wasi = wasi.build();
    }

    /// The limit that it passed, whether or not it carried on. If it did, it has left only part of what it meant to.
    pub(super) fn limit_passed(&mut self, sandbox: &Sandbox) -> Option<Stop> {
        self.halted.take().or_else(|| self.quota_met(sandbox))
    }

    fn quota_met(&self, sandbox: &Sandbox) -> Option<Stop> {
        let limits = &sandbox.limits;
        Some(match self.view.quota_met()? {
            QuotaMet::Bytes => {
                Stop::OverLimit(exceeded("the size of its changes", limits.staged, "staged"))
            }
            QuotaMet::Files => Stop::OverLimit(exceeded(
                "the number of files that it changed",
                limits.staged_files,
                "staged_files",
            )),
            QuotaMet::Meter => sandbox.budget.exhausted(),
        })
    }

    pub(super) fn take_trace(&mut self) -> Trace {
        (self.listener, self.state) = (None, None);
        let mut trace = std::mem::take(&mut self.trace);
        self.net.add_to(&mut trace);
        let record = self.view.record();
        trace.refused.extend(record.refused.iter().map(|refusal| {
            let capability = if refusal.write {
                Capability::Write
            } else {
                Capability::Read
            };
            Refusal {
                attempt: capability(refusal.path.clone()),
                reason: refusal.reason.to_string(),
                cure: (refusal.reason == Reason::NotGranted)
                    .then(|| capability(refusal.resolved.clone())),
            }
        }));
        trace.refused_count += record.refused_count;
        trace.more_under.clone_from(&record.more_under);
        trace.limits_met.extend(self.open.limit_met());
        Trace {
            read: record.read.clone(),
            read_count: record.read_count,
            console: self.console.take(),
            ..trace
        }
    }
}

fn wasi(console: &Console) -> WasiCtxBuilder {
    let mut wasi = WasiCtxBuilder::new();
    wasi.stdout(console.clone())
        .stderr(console.clone())
        .max_random_size(RANDOM_BYTES)
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false);
    wasi
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.in_time();
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.table,
        }
    }
}
