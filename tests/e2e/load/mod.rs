//! A server under many calls.

#[cfg(target_os = "linux")]
mod soak;
