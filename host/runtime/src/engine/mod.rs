//! The sandbox: each call runs in a fresh instance that can reach only what it was given.
//!
//! The [`Sandbox`] lives as long as the host, a [`Program`] as long as its plugin,
//! and an [`Instance`] for one call.

mod bindings;
pub(crate) mod cache;
mod check;
mod child;
mod cleanup;
mod compile;
mod console;
mod deadline;
mod engine;
mod foreign;
mod fs;
mod guest;
mod handles;
mod instance;
mod memory;
mod model;
mod native;
mod net;
mod open;
mod process;
mod program;
mod progress;
mod queue;
mod reply;
mod sql;
mod state;
mod ticker;
mod trace;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use toolpen_files::{Access, Quota, Rules, View};

pub(crate) use self::check::Check;
pub use self::child::{COMPILE_COMMAND, compile_child};
pub use self::cleanup::with_cleanup_after;
pub(crate) use self::compile::Compiler;
use self::deadline::Deadline;
use self::engine::Machine;
pub(crate) use self::foreign::command::manifest as command_manifest;
pub(crate) use self::guest::Powers;
pub(crate) use self::instance::{Failure, Instance, Reply, Stop, Success};
use self::memory::Budget;
pub(crate) use self::net::Canned;
use self::net::Clients;
pub(crate) use self::program::Program;
use self::program::{Entry, Spares};
use self::queue::Queue;
pub(crate) use self::trace::Trace;
use crate::catalog::{Code, Origin};
use crate::engine::cache::Cache;
use crate::ports::Ports;
use crate::state::Draft;
use crate::types::limits::Limits;
use crate::types::progress::Listener;

/// A manifest is a constant, so a plugin that takes longer to give it is not going to.
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Sandbox {
    limits: Limits,
    rules: Arc<Rules>,
    ports: Ports,
    cache: Cache,
    compiler: Compiler,
    /// Whether there will be enough calls for a pool and spare instances to pay.
    long_lived: bool,
    /// Started on first use: listing needs no engine.
    machine: OnceLock<Result<Machine, String>>,
    queue: Queue,
    budget: Arc<Budget>,
    spares: Spares,
    clients: Arc<Clients>,
}

/// What a sandbox is made from.
pub(crate) struct Setup {
    pub limits: Limits,
    pub rules: Arc<Rules>,
    pub ports: Ports,
    pub cache: Cache,
    pub compiler: Compiler,
    pub canned: Option<Canned>,
    pub long_lived: bool,
}

/// One call, as the sandbox sees it.
pub(crate) struct Job<'a> {
    pub plugin: &'a str,
    pub tool: &'a str,
    pub workspace: Option<&'a std::path::Path>,
    pub arguments: &'a serde_json::Value,
    /// The arguments, as text.
    pub json: &'a str,
    pub context: &'a str,
    pub powers: Powers,
    pub listener: Option<Listener>,
    pub state: Option<Draft>,
    pub timeout: Duration,
    pub memory: bytesize::ByteSize,
}

impl Sandbox {
    pub fn new(setup: Setup) -> Arc<Self> {
        let Setup {
            limits,
            rules,
            ports,
            cache,
            compiler,
            canned,
            long_lived,
        } = setup;
        Arc::new(Self {
            queue: Queue::new(&limits),
            budget: Arc::new(Budget::new(limits.total_memory)),
            machine: OnceLock::new(),
            spares: Spares::default(),
            clients: Arc::new(Clients::new(canned)),
            limits,
            rules,
            ports,
            cache,
            compiler,
            long_lived,
        })
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Runs `job` in a fresh instance of `code`. What the guest touched is left
    /// in `trace` however this ends, even when the future is dropped.
    pub async fn run(
        self: &Arc<Self>,
        code: &Arc<Code>,
        job: Job<'_>,
        trace: &mut Trace,
    ) -> Result<Result<Success, Failure>, Stop> {
        if let Origin::Native(function) = &code.origin {
            return Box::pin(self.run_native(code, function, job)).await;
        }
        let program = self.program(code).await.map_err(Stop::Unloadable)?;
        let deadline = Deadline::after(job.timeout);
        let call = async {
            let turn = self.queue.turn(code).await?;
            let _ticking = program.ticker().keep_ticking();
            let instance = match self.spares.take(&program, job.memory) {
                Some(spare) => spare,
                None => Box::pin(Instance::new(self, &program, job.memory, deadline)).await?,
            };
            let mut lease = Lease {
                used: Some((instance, turn)),
                sandbox: self,
                program: &program,
                memory: job.memory,
                trace,
            };
            lease.call(job, deadline).await
        };
        deadline.bound(call).await
    }

    /// The manifest that `code` gives when it is asked, holding no capabilities, or that follows from its
    /// types and their `docs`. With it come the words on any exports that it leaves out.
    pub async fn describe(
        self: &Arc<Self>,
        code: &Arc<Code>,
        docs: &serde_json::Value,
    ) -> Result<(String, Vec<String>), String> {
        let program = self.program(code).await?;
        match &program.entry {
            Entry::Sdk(_) => {}
            Entry::Command(_) => return Ok((command_manifest().to_string(), Vec::new())),
            Entry::Functions(functions) => {
                let (manifest, skipped) = functions.manifest(docs);
                return Ok((manifest.to_string(), skipped));
            }
        }
        let failed = |stop| format!("it did not give its manifest: {stop}");
        let _turn = self.queue.turn(code).await.map_err(failed)?;
        let _ticking = program.ticker().keep_ticking();
        let deadline = Deadline::after(DESCRIBE_TIMEOUT);
        let describe = async {
            Instance::new(self, &program, self.limits.memory, deadline)
                .await?
                .describe()
                .await
        };
        Ok((deadline.bound(describe).await.map_err(failed)?, Vec::new()))
    }

    fn view(&self, access: Access) -> View {
        let (bytes, files) = (
            self.limits.staged.as_u64(),
            self.limits.staged_files as usize,
        );
        View::new(
            self.rules.clone(),
            access,
            Quota {
                bytes,
                files,
                meter: self.budget.clone(),
            },
        )
    }

    fn machine(&self) -> Result<&Machine, String> {
        let start = || {
            Machine::start(&self.limits, self.long_lived)
                .map_err(|error| format!("the engine cannot start: {error:#}"))
        };
        self.machine
            .get_or_init(start)
            .as_ref()
            .map_err(Clone::clone)
    }

    async fn program(self: &Arc<Self>, code: &Arc<Code>) -> Result<Arc<Program>, String> {
        if let Some(program) = code.program.get() {
            return Ok(program.clone());
        }
        // In a task of its own, so that a caller who gives up does not waste the work.
        let (sandbox, code) = (self.clone(), code.clone());
        let loading = tokio::spawn(async move {
            code.program
                .get_or_try_init(|| sandbox.load(&code))
                .await
                .cloned()
        });
        loading.await.map_err(|error| error.to_string())?
    }

    async fn load(&self, code: &Arc<Code>) -> Result<Arc<Program>, String> {
        let machine = self.machine()?;
        let component = self
            .compiler
            .component(machine, &self.cache, &self.limits, code)
            .await?;
        Program::link(machine, &component, code.kind)
            .map(Arc::new)
            .map_err(|error| format!("it cannot be linked: {error:#}"))
    }

    /// Lets the bytes `copy` use what was compiled for `original`, from which they differ by a stamp alone.
    pub fn share_compilation(&self, original: &str, copy: &str) {
        if let Ok(machine) = self.machine() {
            self.cache
                .alias(&machine.cache_entry(original), &machine.cache_entry(copy));
        }
    }
}

/// An instance in use. Dropping it collects the trace, and leaves the clearing up until after the reply.
struct Lease<'a> {
    used: Option<(Instance, queue::Turn)>,
    sandbox: &'a Arc<Sandbox>,
    program: &'a Arc<Program>,
    memory: bytesize::ByteSize,
    trace: &'a mut Trace,
}

impl Lease<'_> {
    async fn call(
        &mut self,
        job: Job<'_>,
        deadline: Deadline,
    ) -> Result<Result<Success, Failure>, Stop> {
        let (instance, _) = self.used.as_mut().expect("only `drop` takes the instance");
        instance.call(self.sandbox, job, deadline).await
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let Some((mut instance, turn)) = self.used.take() else {
            return;
        };
        *self.trace = instance.finish();
        let (sandbox, program, memory) = (self.sandbox.clone(), self.program.clone(), self.memory);
        cleanup::after_reply(Box::pin(async move {
            drop(instance);
            if sandbox.long_lived {
                sandbox.spares.refill(&sandbox, &program, memory).await;
            }
            drop(turn);
        }));
    }
}
