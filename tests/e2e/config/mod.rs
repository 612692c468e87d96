//! The config file.

mod loading;
mod reloading;
