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
mod repository;
mod sharing;
mod support;
mod tools;
