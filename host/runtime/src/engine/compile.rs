//! Compiling plugins, through the cache.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use wasmtime::component::Component;

use super::Code;
use super::cache::Cache;
use super::child::{Job, JobError};
use super::error::{CompileLimit, LoadError};
use super::foreign::command::adapt_preview1;
use super::machine::{self, Machine};
use crate::types::error::Cause;
use crate::types::limits::Limits;
use crate::types::text::shortened;

pub(crate) const COMPILE: Job = Job {
    name: "compile",
    perform: compile,
};

/// Each compilation uses every core. Two may run, so that one slow plugin does not hold up the
/// rest.
const AT_ONCE: usize = 2;

/// How long a plugin that passed a limit is refused untried. Otherwise each waiting call would
/// compile it again.
const RETRY_BACKOFF: Duration = Duration::from_mins(1);

type Notice = dyn Fn(&str) -> Box<dyn Send> + Send + Sync;

pub(crate) struct Compiler {
    /// The program that runs jobs, if the embedder named one.
    pub program: Option<PathBuf>,
    /// This is called when a compilation starts, and its result is dropped when that ends.
    pub notice: Option<Box<Notice>>,
    running: Semaphore,
    recent_failures: Mutex<Vec<RecentFailure>>,
}

struct RecentFailure {
    digest: String,
    time: Instant,
    limit: CompileLimit,
}

#[derive(Debug, thiserror::Error)]
enum CompileError {
    #[error("it cannot be adapted from WASI preview 1: {0}")]
    Adapt(Cause),
    #[error("it cannot be compiled: {}", shortened(&format!("{:#}", .0), 500))]
    Compile(wasmtime::Error),
}

impl Default for Compiler {
    fn default() -> Self {
        Self {
            program: None,
            notice: None,
            running: Semaphore::new(AT_ONCE),
            recent_failures: Mutex::default(),
        }
    }
}

impl Compiler {
    /// The compiled form of `code`, from the cache if it is there.
    pub(super) async fn component(
        &self,
        machine: &Machine,
        cache: &Cache,
        limits: &Limits,
        code: &Code,
    ) -> Result<Component, LoadError> {
        let entry = machine.cache_entry(&code.digest);
        if let Some(component) = cached(&machine.engine, cache, &entry) {
            return Ok(component);
        }

        let compiled = self.compile(limits, code).await?;

        // Code that is mapped from the cache is shared between processes, and is paged in only as
        // it is used.
        cache.prune();
        if cache.put(&entry, &compiled).is_ok()
            && let Some(component) = cached(&machine.engine, cache, &entry)
        {
            return Ok(component);
        }

        // SAFETY: these bytes are the unaltered output of `Engine::precompile_component`.
        unsafe { Component::deserialize(&machine.engine, compiled) }.map_err(LoadError::Deserialize)
    }

    /// Forgets which plugins passed a limit, because the limits may have been raised.
    pub(super) fn forget_failures(&self) {
        self.recent_failures.lock().clear();
    }

    async fn compile(&self, limits: &Limits, code: &Code) -> Result<Vec<u8>, LoadError> {
        if let Some(limit) = self.recent_failure(&code.digest) {
            return Err(LoadError::RecentlyOverLimit(limit));
        }

        let _permit = self.running.acquire().await;
        let _notice = self.notice.as_ref().map(|notice| notice(&code.name));
        let wasm = code.bytes(limits.plugin_file)?.into_owned();

        let compiling = COMPILE.run(self.program.as_deref(), wasm, limits.compile_memory);
        let limit = match tokio::time::timeout(limits.compile_timeout, compiling).await {
            Ok(Err(JobError::Died)) => CompileLimit::Memory(limits.compile_memory),
            Ok(compiled) => return compiled.map_err(LoadError::Compiler),
            Err(_) => CompileLimit::Time(limits.compile_timeout),
        };

        self.recent_failures.lock().push(RecentFailure {
            digest: code.digest.clone(),
            time: Instant::now(),
            limit,
        });
        Err(LoadError::OverLimit(limit))
    }

    fn recent_failure(&self, digest: &str) -> Option<CompileLimit> {
        let mut failures = self.recent_failures.lock();
        failures.retain(|failure| failure.time.elapsed() < RETRY_BACKOFF);

        failures
            .iter()
            .find(|failure| failure.digest == digest)
            .map(|failure| failure.limit)
    }
}

fn cached(engine: &wasmtime::Engine, cache: &Cache, entry: &str) -> Option<Component> {
    let path = cache.trusted_path(entry)?;

    // SAFETY: only this user can have written the entry, and no plugin can reach the cache. The
    // host fills it only with whole outputs of `Engine::precompile_component`, by rename and never
    // in place, and the checksum has just shown that the entry is still one. The checksum itself
    // follows the ELF file, where no header points.
    unsafe { Component::deserialize_file(engine, path) }.ok()
}

fn compile(wasm: &[u8]) -> Result<Vec<u8>, Cause> {
    let adapted = if wasmparser::Parser::is_core_wasm(wasm) {
        Some(adapt_preview1(wasm).map_err(CompileError::Adapt)?)
    } else {
        None
    };

    let engine = wasmtime::Engine::new(&machine::config());
    let compiled =
        engine.and_then(|engine| engine.precompile_component(adapted.as_deref().unwrap_or(wasm)));
    Ok(compiled.map_err(CompileError::Compile)?)
}
