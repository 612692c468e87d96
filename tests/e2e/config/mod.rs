//! The config file.

mod loading;
