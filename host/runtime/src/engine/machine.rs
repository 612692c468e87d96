//! The wasmtime engine, tuned so that a fresh instance costs microseconds.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustix::process::{Resource, getrlimit};
use wasmtime::component::Linker;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, WasmBacktraceDetails};

use super::program::SPARES;
use super::ticker::Ticker;
use crate::services::Guest;
use crate::services::capacity::{CORE_INSTANCES, MEMORIES, TABLE_ELEMENTS, TABLES};

const MIB: usize = 1 << 20;

pub(super) struct Machine {
    pub engine: Engine,
    pub linker: Linker<Guest>,
    pub ticker: Ticker,
    compatibility: u64,
}

impl Machine {
    /// Starts an engine, with a pool for `pool_size` calls at once if that is given.
    pub fn start(pool_size: Option<usize>) -> wasmtime::Result<Self> {
        let pool_size = pool_size.filter(|_| !is_address_space_capped());
        let pool = pool_size.map(|calls| Engine::new(config().allocation_strategy(pool(calls))));

        // Where the pool's address space cannot be had, instances are allocated one by one.
        let engine = pool
            .and_then(Result::ok)
            .map_or_else(|| Engine::new(&config()), Ok)?;
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Ok(Self {
            linker: Guest::linker(&engine)?,
            ticker: Ticker::start(&engine)?,
            compatibility: hasher.finish(),
            engine,
        })
    }

    /// The name of the cache entry for the plugin with this digest.
    pub fn cache_entry(&self, digest: &str) -> String {
        format!("{digest}-{:016x}.cwasm", self.compatibility)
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

/// Room for every instance that the queue can let in, so that the pool is never full.
fn pool(calls: usize) -> PoolingAllocationConfig {
    let instances = (calls + SPARES) as u32;
    // Without the scan, resetting a memory writes to all that is kept resident, touched or not.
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
        .max_unused_warm_slots(SPARES as u32)
        .linear_memory_keep_resident(resident)
        .table_keep_resident(resident.min(MIB))
        .pagemap_scan(Enabled::Auto);
    pool
}
