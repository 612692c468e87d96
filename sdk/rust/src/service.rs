//! The host's services whose requests and answers are JSON.

use serde::de::DeserializeOwned;
use serde_json::Value;

#[cfg(target_family = "wasm")]
pub use crate::export::bindings::toolpen::plugin::{model::generate, process::run, sql::query};
use crate::{Failure, Result};
#[cfg(not(target_family = "wasm"))]
pub use {unavailable as generate, unavailable as query, unavailable as run};

/// Sends `request` without its null members, which stand for options that are not set.
pub fn ask<T: DeserializeOwned>(
    service: fn(&str) -> Result<String, String>,
    mut request: Value,
) -> Result<T> {
    if let Value::Object(members) = &mut request {
        members.retain(|_, value| !value.is_null());
    }
    let answer = service(&request.to_string())?;
    serde_json::from_str(&answer)
        .map_err(|error| Failure::from(error).about("cannot read the host's answer"))
}

/// Native tests have no host to ask.
#[cfg(not(target_family = "wasm"))]
pub fn unavailable(_request: &str) -> Result<String, String> {
    Err(
        "Databases, commands and the model are served by the host: run this with `toolpen test`."
            .into(),
    )
}
