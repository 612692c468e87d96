//! What lands on disk is exactly the diff that was approved, and `toolpen undo` takes it back.

#[cfg(target_os = "linux")]
mod attributes;
mod commits;
mod crashes;
mod undo;
mod waiting;
