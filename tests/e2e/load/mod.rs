//! A server under many calls.

mod descriptors;
mod locked_store;
#[cfg(target_os = "linux")]
mod soak;
