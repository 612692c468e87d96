//! Plugins that were never written for Toolpen: components with plain typed exports, and WASI commands.

pub(super) mod command;
mod functions;
mod schema;
mod values;

pub(super) use self::functions::Functions;
