//! Compiling plugins, through the cache.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use wasmtime::Engine;
use wasmtime::component::Component;

use super::child::{Chore, Unfinished};
use super::engine::{self, Machine};
use crate::catalog::Code;
use crate::engine::cache::Cache;
use crate::types::limits::{Limits, exceeded};
use crate::types::text::shortened;

/// Each compilation uses every core. Two may run, so that one slow plugin does not hold up the rest.
const AT_ONCE: usize = 2;

/// How long a plugin that passed a limit is refused untried. Else each waiting call would compile it again.
const GRUDGE: Duration = Duration::from_mins(1);

type Notice = dyn Fn(&str) -> Box<dyn Send> + Send + Sync;

pub(crate) struct Compiler {
    pub program: Option<PathBuf>,
    pub notice: Option<Box<Notice>>,
    turns: Semaphore,
    over_limit: Mutex<Vec<OverLimit>>,
}

struct OverLimit {
    digest: String,
    when: Instant,
    words: String,
}

impl Default for Compiler {
    fn default() -> Self {
        Self {
            program: None,
            notice: None,
            turns: Semaphore::new(AT_ONCE),
            over_limit: Mutex::default(),
        }
    }
}

impl Compiler {
    pub(super) async fn component(
        &self,
        machine: &Machine,
        cache: &Cache,
        limits: &Limits,
        code: &Arc<Code>,
    ) -> Result<Component, String> {
        let entry = machine.cache_entry(&code.digest);
        if let Some(component) = cached(&machine.engine, cache, &entry) {
            return Ok(component);
        }

        let compiled = self.compile(limits, code).await?;

        // Code that is mapped from the cache is shared between processes, and paged in only as it is used.
        cache.prune();
        if cache.put(&entry, &compiled).is_ok()
            && let Some(component) = cached(&machine.engine, cache, &entry)
        {
            return Ok(component);
        }
        // SAFETY: these bytes are the unaltered output of `Engine::precompile_component`.
        unsafe { Component::deserialize(&machine.engine, compiled) }
            .map_err(|error| format!("it cannot be loaded: {error:#}"))
    }

    async fn compile(&self, limits: &Limits, code: &Code) -> Result<Vec<u8>, String> {
        self.over_limit
            .lock()
            .retain(|earlier| earlier.when.elapsed() < GRUDGE);
        if let Some(earlier) = self
            .over_limit
            .lock()
            .iter()
            .find(|earlier| earlier.digest == code.digest)
        {
            return Err(format!(
                "it is not tried again within a minute, since {}",
                earlier.words
            ));
        }
        let _turn = self.turns.acquire().await;
        let _notice = self.notice.as_ref().map(|notice| notice(&code.name));
        let wasm = code.bytes(limits.plugin_file)?.into_owned();
        let compiling = Chore::Compile.run(self.program.as_deref(), wasm, limits.compile_memory);
        let words = match tokio::time::timeout(limits.compile_timeout, compiling).await {
            Ok(Ok(compiled)) => return Ok(compiled),
            Ok(Err(Unfinished::Rejected(why) | Unfinished::Unstartable(why))) => return Err(why),
            Ok(Err(Unfinished::Died)) => exceeded(
                "the compiler was stopped, most likely as it",
                limits.compile_memory,
                "compile_memory",
            ),
            Err(_) => exceeded(
                "compiling it",
                format_args!("{:?}", limits.compile_timeout),
                "compile_timeout",
            ),
        };
        let earlier = OverLimit {
            digest: code.digest.clone(),
            when: Instant::now(),
            words: words.clone(),
        };
        self.over_limit.lock().push(earlier);
        Err(words)
    }
}

fn cached(engine: &Engine, cache: &Cache, entry: &str) -> Option<Component> {
    let path = cache.trusted_path(entry)?;
    // SAFETY: only this user can have written the entry, no plugin can reach the cache, and the host
    // fills it only with whole outputs of `Engine::precompile_component`, by rename and never in place.
    // The checksum has just shown that it is still one. That follows the ELF file, where no header points.
    unsafe { Component::deserialize_file(engine, path) }.ok()
}

pub(super) fn compile(wasm: &[u8]) -> Result<Vec<u8>, String> {
    let adapted = wasmparser::Parser::is_core_wasm(wasm)
        .then(|| super::foreign::command::adapted(wasm))
        .transpose()?;
    let compiled = Engine::new(&engine::config())
        .and_then(|engine| engine.precompile_component(adapted.as_deref().unwrap_or(wasm)));
    compiled.map_err(|error| {
        format!(
            "it cannot be compiled: {}",
            shortened(&format!("{error:#}"), 500)
        )
    })
}
