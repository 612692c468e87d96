//! The wasmtime engine, tuned so that a fresh instance costs microseconds.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustix::process::{Resource, getrlimit};
use wasmtime::component::Linker;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, WasmBacktraceDetails};

use super::program::MAX_SPARES;
use super::ticker::Ticker;
use crate::services::Guest;
use crate::services::capacity::{CORE_INSTANCES, MEMORIES, TABLE_ELEMENTS, TABLES};

const MIB: usize = 1 << 20;

/// Wasmtime's engine, with the linker and the ticker that belong to it.
pub(super) struct Machine {
    pub engine: Engine,
    pub linker: Linker<Guest>,
    pub ticker: Ticker,
    /// A hash of all that compiled code depends on.
    compatibility_hash: u64,
}

impl Machine {
    /// Starts an engine, with a pool for `pool_size` calls at once if that is given.
    pub fn start(pool_size: Option<usize>) -> wasmtime::Result<Self> {
        let pool_size = pool_size.filter(|_| !is_address_space_capped());
        let pooled =
            pool_size.map(|calls| Engine::new(config().allocation_strategy(pool_config(calls))));

        // If the pool's address space cannot be reserved, instances are allocated one by one.
        let engine = match pooled {
            Some(Ok(engine)) => engine,
            _ => Engine::new(&config())?,
        };

        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);

        Ok(Self {
            linker: Guest::linker(&engine)?,
            ticker: Ticker::start(&engine)?,
            compatibility_hash: hasher.finish(),
            engine,
        })
    }

    /// The name of the cache entry for the plugin with this digest.
    pub fn cache_entry(&self, digest: &str) -> String {
        format!("{digest}-{:016x}.cwasm", self.compatibility_hash)
    }
}

/// The settings that compiled code depends on, which the compiling process shares.
pub(super) fn config() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .wasm_memory64(false)
        .wasm_backtrace_max_frames(None)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .generate_address_map(false)
        .native_unwind_info(false);

    if is_address_space_capped() {
        // Bounds checks in the code take the place of 4 GiB of guard pages per memory.
        config
            .memory_reservation(0)
            .memory_guard_size(64 << 10)
            .memory_reservation_for_growth(16 << 20);
    }

    config
}

fn is_address_space_capped() -> bool {
    getrlimit(Resource::As).current.is_some()
}

/// A pool with room for every instance that the queue can let in, so that it is never full.
fn pool_config(calls: usize) -> PoolingAllocationConfig {
    let instances = (calls + MAX_SPARES) as u32;

    // Without a pagemap scan, resetting a memory writes to every resident page, touched or not.
    let resident = if PoolingAllocationConfig::is_pagemap_scan_available() {
        16 * MIB
    } else {
        MIB / 16
    };

    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(instances)
        .total_stacks(instances)
        .total_core_instances(instances * CORE_INSTANCES)
        .total_memories(instances * MEMORIES)
        .total_tables(instances * TABLES)
        .max_core_instances_per_component(CORE_INSTANCES)
        .max_memories_per_component(MEMORIES)
        .max_memories_per_module(MEMORIES)
        .max_tables_per_component(TABLES)
        .max_tables_per_module(TABLES)
        .max_component_instance_size(16 * MIB)
        .max_core_instance_size(8 * MIB)
        .table_elements(TABLE_ELEMENTS)
        .max_unused_warm_slots(MAX_SPARES as u32)
        .linear_memory_keep_resident(resident)
        .table_keep_resident(resident.min(MIB))
        .pagemap_scan(Enabled::Auto);
    pool
}
