//! End-to-end tests of the `toolpen` binary, on real components.
//!
//! `TOOLPEN` names another binary to test, by a path that is absolute or starts at the repository.

mod authoring;
mod cli;
mod config;
mod faults;
mod load;
mod mcp;
mod plugins;
mod promises;
// A release's home lives under `/tmp`, which is a link on macOS.
#[cfg(target_os = "linux")]
mod releases;
mod repository;
mod sharing;
mod support;
mod tools;
