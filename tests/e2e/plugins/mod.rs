//! Loading and calling plugins of every kind.

mod arguments;
mod catalog;
mod foreign;
mod model;
mod wasi_commands;
