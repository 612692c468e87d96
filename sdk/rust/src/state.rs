//! JSON values by key, shared by the tools of one plugin. It needs no capability.
//!
//! What a call sets is kept only if the call succeeds, and calls that use the state take turns.
//! Outside the sandbox it is held in memory, and each thread, so each test, starts with none.
//!
//! ```
//! use toolpen_sdk::state::Scope::{Durable, Session};
//!
//! Durable.set("user/ada", &36)?;
//! assert_eq!(Durable.get("user/ada")?, Some(36));
//! assert_eq!(Durable.keys("user/"), ["user/ada"]);
//! assert!(Session.keys("").is_empty());
//! Durable.delete("user/ada");
//! assert_eq!(Durable.get::<u32>("user/ada")?, None);
//! # toolpen_sdk::Result::<()>::Ok(())
//! ```

use serde::Serialize;
use serde::de::DeserializeOwned;

#[cfg(target_family = "wasm")]
use crate::export::bindings::toolpen::plugin::state as host;
use crate::{Failure, Result};

/// How long a value is kept. Each scope has its own keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Kept until it is deleted.
    Durable,
    /// The caller's own, and gone when their session ends.
    Session,
}

impl Scope {
    /// The value of `key`, if it has one. Fails if that is not a `T`.
    pub fn get<T: DeserializeOwned>(self, key: &str) -> Result<Option<T>> {
        let value = host::get(self.lower(), key)
            .map(|json| serde_json::from_str(&json))
            .transpose();
        value.map_err(|error| Failure::from(error).about(format_args!("the state's key `{key}`")))
    }

    /// Sets `key`. Fails if `value` cannot be written as JSON.
    pub fn set(self, key: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
        host::set(self.lower(), key, Some(&serde_json::to_string(value)?));
        Ok(())
    }

    /// Removes `key`, if it is there.
    pub fn delete(self, key: &str) {
        host::set(self.lower(), key, None);
    }

    /// The keys that start with `prefix`, sorted.
    pub fn keys(self, prefix: &str) -> Vec<String> {
        host::keys(self.lower(), prefix)
    }

    fn lower(self) -> host::Scope {
        match self {
            Self::Durable => host::Scope::Durable,
            Self::Session => host::Scope::Session,
        }
    }
}

/// Native tests have no host to keep their state.
#[cfg(not(target_family = "wasm"))]
mod host {
    use std::cell::RefCell;
    use std::collections::BTreeMap;

    pub use super::Scope;

    thread_local! {
        static SCOPES: RefCell<[BTreeMap<String, String>; 2]> = RefCell::default();
    }

    pub fn get(scope: Scope, key: &str) -> Option<String> {
        SCOPES.with_borrow(|scopes| scopes[scope as usize].get(key).cloned())
    }

    pub fn set(scope: Scope, key: &str, value: Option<&str>) {
        SCOPES.with_borrow_mut(|scopes| match value {
            Some(value) => scopes[scope as usize].insert(key.into(), value.into()),
            None => scopes[scope as usize].remove(key),
        });
    }

    pub fn keys(scope: Scope, prefix: &str) -> Vec<String> {
        SCOPES.with_borrow(|scopes| {
            scopes[scope as usize]
                .keys()
                .filter(|key| key.starts_with(prefix))
                .cloned()
                .collect()
        })
    }
}
