//! The limits that every call and plugin runs under.

use std::num::NonZeroU16;
use std::time::Duration;

use bytesize::ByteSize;
use jiff::fmt::serde::unsigned_duration::friendly::compact::required as duration;
use serde::Deserialize;

/// The config's `[limits]` table. Each field is named as its key.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// Time per call, host waits and the queue included.
    #[serde(with = "duration")]
    pub timeout: Duration,
    /// Memory per call, summed over its memories and tables, and what the host holds for it.
    pub memory: ByteSize,
    /// Memory of all calls together.
    pub total_memory: ByteSize,
    /// A call's arguments, as JSON.
    pub arguments: ByteSize,
    /// How deeply a call's arguments may nest.
    pub json_depth: u8,
    /// A call's result.
    pub result: ByteSize,
    /// The contents of the files that one call changes. The old and the new each have this much.
    pub staged: ByteSize,
    /// Paths that one call changes.
    pub staged_files: u32,
    /// The state of one plugin.
    pub state: ByteSize,
    /// The body of one HTTP request or response, decompressed.
    pub http_body: ByteSize,
    /// Files and sockets that one call holds open.
    pub open_files: u16,
    /// How much of the end of a call's stdout and stderr is kept.
    pub console: ByteSize,
    /// A plugin's `.wasm` file.
    pub plugin_file: ByteSize,
    /// Time to compile one plugin.
    #[serde(with = "duration")]
    pub compile_timeout: Duration,
    /// Memory to compile one plugin.
    pub compile_memory: ByteSize,
    /// Calls that run at once. One plugin gets half of them at most.
    pub concurrent_calls: NonZeroU16,
    /// Calls that wait in the queue.
    pub queued_calls: u16,
    /// Waiting questions, for each caller.
    pub questions: NonZeroU16,
    /// How long a question waits. Its answer then waits as long again, and ten minutes at least.
    #[serde(with = "duration")]
    pub question_lifetime: Duration,
    /// The undo history. Each caller's changes that wait for approval have as much again.
    /// The newest change is always kept.
    pub history: ByteSize,
    /// How long a change can be undone.
    #[serde(with = "duration")]
    pub history_lifetime: Duration,
    /// The audit log, over all of its files.
    pub audit_log: ByteSize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(30),
            memory: ByteSize::mib(256),
            total_memory: ByteSize::gib(4),
            arguments: ByteSize::mib(16),
            json_depth: 128,
            result: ByteSize::mib(16),
            staged: ByteSize::mib(256),
            staged_files: 10_000,
            state: ByteSize::mib(64),
            http_body: ByteSize::mib(64),
            open_files: 256,
            console: ByteSize::kib(64),
            plugin_file: ByteSize::mib(256),
            compile_timeout: Duration::from_mins(2),
            compile_memory: ByteSize::gib(4),
            concurrent_calls: const { NonZeroU16::new(64).unwrap() },
            queued_calls: 1024,
            questions: const { NonZeroU16::new(1000).unwrap() },
            question_lifetime: Duration::from_hours(1),
            history: ByteSize::gib(1),
            history_lifetime: Duration::from_hours(30 * 24),
            audit_log: ByteSize::mib(256),
        }
    }
}

/// The message for a limit that was passed, which names the limit and the key that raises it.
pub(crate) fn exceeded(what: &str, value: impl std::fmt::Display, key: &str) -> String {
    exceeded_under("limits", what, value, key)
}

/// Like [`exceeded`], for a key in another table of the config.
pub(crate) fn exceeded_under(
    table: &str,
    what: &str,
    value: impl std::fmt::Display,
    key: &str,
) -> String {
    format!(
        "{what} passed the limit of {value}. \
         The user can raise `{key}` under [{table}] in the config"
    )
}

/// A size as an in-memory length.
pub(crate) fn length(size: ByteSize) -> usize {
    usize::try_from(size.as_u64()).unwrap_or(usize::MAX)
}
