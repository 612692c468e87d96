//! Installing and publishing plugins.

mod installing;
mod publishing;
