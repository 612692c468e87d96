//! The plain data that every other layer shares: outcomes, questions, audit entries, errors and
//! limits.

pub(crate) mod audit;
pub(crate) mod blocking;
pub(crate) mod caller;
pub(crate) mod change;
pub(crate) mod error;
pub(crate) mod grant;
pub(crate) mod json;
pub(crate) mod limits;
pub(crate) mod outcome;
pub(crate) mod plugin;
pub(crate) mod progress;
pub(crate) mod question;
pub(crate) mod stop;
pub(crate) mod text;
