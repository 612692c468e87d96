//! The built-in tools.

mod edit;
mod patch_scenarios;
mod read;
mod web;
