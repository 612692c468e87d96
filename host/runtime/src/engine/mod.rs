//! Compiling plugins and running them. Each call gets a fresh instance, which can reach only the
//! services that it was given.
//!
//! The [`Engine`] lives as long as the host, a [`Program`] as long as its plugin, and an
//! [`Instance`] for one call.

pub(crate) mod cache;
mod child;
mod cleanup;
mod code;
mod compile;
mod error;
mod foreign;
mod instance;
mod machine;
mod native;
mod program;
mod queue;
mod reply;
mod ticker;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytesize::ByteSize;
use futures::future::BoxFuture;
use parking_lot::RwLock;
use serde_json::Value;

use self::cache::Cache;
pub use self::child::COMPILE_COMMAND;
pub(crate) use self::child::{Job, JobError, serve_job};
pub use self::cleanup::with_cleanup_after;
pub(crate) use self::code::{Code, Origin, digest_of, read_file};
pub(crate) use self::compile::{COMPILE, Compiler};
pub(crate) use self::error::{LoadError, RunError};
pub(crate) use self::foreign::command::manifest as command_manifest;
use self::instance::Instance;
use self::machine::Machine;
pub(crate) use self::native::NativeTool;
pub use self::native::{NativeError, NativeReply};
use self::program::{EntryPoint, Program, Spares};
use self::queue::{Queue, QueueSlot};
use crate::services::{Activity, CallServices, Deadline, Reply, Services, Staged};
use crate::types::limits::Limits;
use crate::types::stop::Stop;

/// A manifest is a constant, so a plugin that takes longer than this to give it is not going to.
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Engine {
    /// The services in force, for the instances that are made outside a call.
    services: RwLock<Arc<Services>>,
    cache: Cache,
    compiler: Compiler,
    /// Whether there will be enough calls for a pool and spare instances to pay.
    is_long_lived: bool,
    /// This is started on first use, since listing tools does not need it.
    machine: OnceLock<Result<Machine, Arc<wasmtime::Error>>>,
    queue: Queue,
    spares: Spares,
}

/// One call, as the engine sees it.
pub(crate) struct Invocation<'a> {
    pub code: &'a Arc<Code>,
    /// The tool's name in its plugin's manifest.
    pub tool: &'a str,
    pub arguments: &'a Value,
    /// The arguments, as text.
    pub json: &'a str,
    /// The JSON that tells the guest its call's id, its workspace and its settings.
    pub context: &'a str,
    /// The version of the services that the call was allowed under.
    pub services: &'a Arc<Services>,
    pub timeout: Duration,
    pub memory: ByteSize,
}

/// What a tool that replied leaves behind.
pub(crate) struct Success {
    pub reply: Reply,
    pub staged: Staged,
}

/// What a plugin's code says about itself.
pub(crate) struct Description {
    /// The manifest, as unchecked JSON.
    pub manifest: String,
    /// A message for each export that cannot be a tool.
    pub skipped: Vec<String>,
}

impl Engine {
    pub fn new(
        services: Arc<Services>,
        cache: Cache,
        compiler: Compiler,
        is_long_lived: bool,
    ) -> Arc<Self> {
        Arc::new(Self {
            queue: Queue::new(services.limits()),
            services: RwLock::new(services),
            cache,
            compiler,
            is_long_lived,
            machine: OnceLock::new(),
            spares: Spares::default(),
        })
    }

    /// Follows an edit of the config. Only the number of calls that run at once stays as it was,
    /// because the pool of instances is sized for it.
    pub fn configure(&self, services: Arc<Services>) {
        self.queue.set_length(services.limits().queued_calls);
        self.compiler.forget_failures();
        *self.services.write() = services;
    }

    pub fn limits(&self) -> Arc<Limits> {
        self.services.read().limits().clone()
    }

    /// Runs a tool in a fresh instance. What the guest did is left in `activity` however the call
    /// ends, even when the future is dropped.
    pub async fn run(
        self: &Arc<Self>,
        invocation: &Invocation<'_>,
        call: Box<CallServices>,
        activity: &mut Activity,
    ) -> Result<Success, RunError> {
        let &Invocation {
            code,
            services,
            memory,
            timeout,
            ..
        } = invocation;
        if let Origin::Native(function) = &code.origin {
            return Box::pin(native::run(
                &self.queue,
                function,
                invocation,
                call,
                activity,
            ))
            .await;
        }

        // Compiling does not count as the call's time.
        let program = self
            .program(code)
            .await
            .map_err(|error| Stop::Unloadable(error.into()))?;
        let deadline = Deadline::after(timeout);

        let run = async {
            let slot = self.queue.enter(code).await?;
            let _ticking = program.ticker().keep_ticking();
            let instance = match self.spares.take(&program, services, memory) {
                Some(spare) => spare,
                None => Box::pin(Instance::new(services, &program, memory, deadline)).await?,
            };

            let used = Some((instance, slot));
            let mut running = Running {
                used,
                engine: self,
                program: &program,
                memory,
                activity,
            };
            running.instance().call(invocation, call, deadline).await
        };
        deadline.bound(run).await
    }

    /// The manifest that `code` gives when it is asked, holding no capabilities, or the one that
    /// follows from its types and their `docs`.
    ///
    /// The future is boxed so that it is compiled in this crate alone.
    pub fn describe<'a>(
        self: &'a Arc<Self>,
        code: &'a Arc<Code>,
        docs: &'a Value,
    ) -> BoxFuture<'a, Result<Description, LoadError>> {
        Box::pin(self.load_description(code, docs))
    }

    async fn load_description(
        self: &Arc<Self>,
        code: &Arc<Code>,
        docs: &Value,
    ) -> Result<Description, LoadError> {
        let program = self.program(code).await?;

        let (manifest, skipped) = match &program.entry_point {
            EntryPoint::Sdk(_) => (self.ask_for_manifest(code, &program).await?, Vec::new()),
            EntryPoint::Command(_) => (command_manifest().to_string(), Vec::new()),
            EntryPoint::Functions(functions) => {
                let (manifest, skipped) = functions.manifest(docs);
                (manifest.to_string(), skipped)
            }
        };

        Ok(Description { manifest, skipped })
    }

    /// Runs `job` for `code` in a limited process. The job queues as a call of that plugin would.
    pub async fn run_job(
        &self,
        code: &Code,
        job: Job,
        input: Vec<u8>,
        timeout: Duration,
        memory: ByteSize,
    ) -> Result<Vec<u8>, JobError> {
        let run = async {
            let _slot = self.queue.enter(code).await?;
            job.run(self.compiler.program.as_deref(), input, memory)
                .await
        };

        Deadline::after(timeout).bound(run).await
    }

    /// Lets the bytes `copy` use what was compiled for `original`, from which they differ by a
    /// stamp alone.
    pub fn share_compilation(&self, original: &str, copy: &str) {
        if let Ok(machine) = self.machine() {
            self.cache
                .alias(&machine.cache_entry(original), &machine.cache_entry(copy));
        }
    }

    async fn ask_for_manifest(&self, code: &Code, program: &Program) -> Result<String, Stop> {
        let _slot = self.queue.enter(code).await?;
        let _ticking = program.ticker().keep_ticking();
        let services = self.services();

        let deadline = Deadline::after(DESCRIBE_TIMEOUT);
        let ask = async {
            let instance =
                Instance::new(&services, program, services.limits().memory, deadline).await?;
            instance.describe().await
        };
        deadline.bound(ask).await
    }

    fn services(&self) -> Arc<Services> {
        self.services.read().clone()
    }

    fn machine(&self) -> Result<&Machine, LoadError> {
        let pool_size = self.is_long_lived.then(|| self.queue.at_once());
        let machine = self
            .machine
            .get_or_init(|| Machine::start(pool_size).map_err(Arc::new));

        machine
            .as_ref()
            .map_err(|error| LoadError::NoEngine(error.clone()))
    }

    async fn program(self: &Arc<Self>, code: &Arc<Code>) -> Result<Arc<Program>, LoadError> {
        if let Some(program) = code.program.get() {
            return Ok(program.clone());
        }

        // Loading has a task of its own, so that a caller who gives up does not waste the work.
        let (engine, code) = (self.clone(), code.clone());
        let loading = async move {
            code.program
                .get_or_try_init(|| engine.load(&code))
                .await
                .cloned()
        };
        tokio::spawn(loading).await?
    }

    async fn load(&self, code: &Code) -> Result<Arc<Program>, LoadError> {
        let machine = self.machine()?;
        let component = self
            .compiler
            .component(machine, &self.cache, &self.limits(), code)
            .await?;

        let program = Program::link(machine, &component, code.kind).map_err(LoadError::Link)?;
        Ok(program.into())
    }
}

/// An instance in use. Dropping this collects its activity, and leaves the rest of the cleanup
/// until after the reply.
struct Running<'a> {
    used: Option<(Instance, QueueSlot)>,
    engine: &'a Arc<Engine>,
    program: &'a Arc<Program>,
    memory: ByteSize,
    activity: &'a mut Activity,
}

impl Running<'_> {
    fn instance(&mut self) -> &mut Instance {
        &mut self
            .used
            .as_mut()
            .expect("only `drop` takes the instance")
            .0
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let Some((mut instance, slot)) = self.used.take() else {
            return;
        };
        *self.activity = instance.finish();

        let (engine, program, memory) = (self.engine.clone(), self.program.clone(), self.memory);
        cleanup::after_reply(Box::pin(async move {
            drop(instance);
            if engine.is_long_lived {
                engine
                    .spares
                    .refill(&program, engine.services(), memory)
                    .await;
            }
            drop(slot);
        }));
    }
}
