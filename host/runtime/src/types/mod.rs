//! The plain data that every other module shares.

pub(crate) mod error;
pub(crate) mod json;
pub(crate) mod limits;
pub(crate) mod outcome;
pub(crate) mod progress;
pub(crate) mod question;
pub(crate) mod text;
