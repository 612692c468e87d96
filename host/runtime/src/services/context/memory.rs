//! Memory limits: for one call, summed over its memories, tables and handles, and for all calls
//! together.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytesize::ByteSize;
use toolpen_files::Meter;
use wasmtime::ResourceLimiter;

use self::capacity::{CORE_INSTANCES, MEMORIES, TABLE_ELEMENTS, TABLES};
use crate::types::limits::{exceeded, length};
use crate::types::stop::Stop;

/// What one component may hold. A Python guest, the largest known, has 1 memory, 2 tables and some
/// 40 modules.
pub(crate) mod capacity {
    pub const MEMORIES: u32 = 4;
    pub const TABLES: u32 = 8;
    pub const CORE_INSTANCES: u32 = 256;
    pub const TABLE_ELEMENTS: usize = 200_000;
}

/// The memory that all calls together may use, which is none until a total is set.
#[derive(Default)]
pub(crate) struct MemoryBudget {
    total: AtomicUsize,
    used: AtomicUsize,
}

impl MemoryBudget {
    pub fn set_total(&self, total: ByteSize) {
        self.total.store(length(total), Ordering::Relaxed);
    }

    /// The reason to stop a call that the budget has no room for.
    pub fn exhausted(&self) -> Stop {
        let total = ByteSize::b(self.total.load(Ordering::Relaxed) as u64);
        Stop::OverLimit(exceeded(
            "the memory of all running calls",
            total,
            "total_memory",
        ))
    }
}

impl Meter for MemoryBudget {
    fn take(&self, bytes: usize) -> bool {
        let within_total = |used: usize| {
            used.checked_add(bytes)
                .filter(|&sum| sum <= self.total.load(Ordering::Relaxed))
        };
        self.used
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, within_total)
            .is_ok()
    }

    fn give_back(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Ordering::Relaxed);
    }
}

/// One instance's share of the budget, which is given back on drop.
pub(in crate::services) struct MemoryAllowance {
    budget: Arc<MemoryBudget>,
    limit: ByteSize,
    used: usize,
    /// The part of `used` that the host holds for the guest's handles.
    handles: usize,
}

impl MemoryAllowance {
    pub fn new(budget: Arc<MemoryBudget>, limit: ByteSize) -> Self {
        Self {
            budget,
            limit,
            used: 0,
            handles: 0,
        }
    }

    /// Sets a new limit, and says whether what is used fits in it.
    pub fn set_limit(&mut self, limit: ByteSize) -> bool {
        self.limit = limit;
        self.used <= length(limit)
    }

    /// Records the bytes that the guest's handles now take.
    pub fn set_handles(&mut self, weight: usize) -> Result<(), Stop> {
        if weight > self.handles {
            self.grow(weight - self.handles)?;
        } else {
            self.budget.give_back(self.handles - weight);
            self.used -= self.handles - weight;
        }

        self.handles = weight;
        Ok(())
    }

    /// Gives all that is used back to the budget. The guest must not run again.
    pub fn release(&mut self) {
        self.budget.give_back(std::mem::take(&mut self.used));
    }

    /// Takes `bytes` more. Past a limit the guest is stopped, because a plain refusal would surface
    /// as its language's own abort, which does not name the limit.
    fn grow(&mut self, bytes: usize) -> Result<(), Stop> {
        if self.used.saturating_add(bytes) > length(self.limit) {
            return Err(Stop::OverLimit(exceeded(
                "its memory",
                self.limit,
                "memory",
            )));
        }
        if !self.budget.take(bytes) {
            return Err(self.budget.exhausted());
        }

        self.used += bytes;
        Ok(())
    }
}

impl Drop for MemoryAllowance {
    fn drop(&mut self) {
        self.release();
    }
}

impl ResourceLimiter for MemoryAllowance {
    // Wasmtime asks even about growth past the guest's own maximum. Such growth fails, so it must
    // not be counted.
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }

        self.grow(desired.saturating_sub(current))?;
        Ok(true)
    }

    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        Err(Stop::OverLimit(format!(
            "the system would give it no more memory: {error:#}"
        ))
        .into())
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if desired > maximum.unwrap_or(TABLE_ELEMENTS).min(TABLE_ELEMENTS) {
            return Ok(false);
        }

        self.grow(desired.saturating_sub(current) * size_of::<usize>())?;
        Ok(true)
    }

    fn instances(&self) -> usize {
        CORE_INSTANCES as usize
    }

    fn tables(&self) -> usize {
        TABLES as usize
    }

    fn memories(&self) -> usize {
        MEMORIES as usize
    }
}
