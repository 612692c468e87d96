//! What the host does for a guest.

pub(crate) mod exec;
pub(crate) mod http_client;
pub(crate) mod model;
pub(crate) mod secrets;
pub(crate) mod sql;
