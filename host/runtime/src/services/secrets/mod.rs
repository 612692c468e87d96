//! Credentials that the host adds to requests, and removes from what comes back.

mod binding;
mod error;
mod forms;
mod manage;
mod redact;
mod secret;
mod slot;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;

pub use self::binding::Binding;
use self::binding::{Header, Origin};
pub use self::error::SecretError;
pub use self::manage::{KnownSecret, SecretSource};
pub(crate) use self::redact::Redactor;
pub(crate) use self::secret::Secret;
use self::slot::Slot;
use crate::host::Shared;
use crate::types::error::Error;

/// A `[secrets.NAME]` table.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SecretSection {
    origin: Option<Origin>,
    header: Option<Header>,
    /// The environment variable that holds the value.
    env: Option<String>,
}

/// What `toolpen secret set` recorded.
pub(crate) struct StoredSecret {
    pub binding: Binding,
    pub slot: Slot,
}

/// The secrets that this process has read.
#[derive(Default)]
pub(crate) struct SecretCache(Mutex<HashMap<String, CachedSecret>>);

struct CachedSecret {
    /// Where the value came from, unless that was the environment.
    slot: Option<Slot>,
    secret: Arc<Secret>,
}

impl Shared {
    /// The secret as it is now, whichever process set it. Reading a new value from the keyring
    /// blocks.
    pub(crate) fn secret(&self, name: &str) -> Result<Arc<Secret>, SecretError> {
        let section = self.config.secrets.get(name);
        if let Some(section) = section
            && let Some(variable) = section.variable()
        {
            return self
                .secrets
                .get_or_read(name, None, || section.read_variable(name, variable));
        }

        let Some(StoredSecret { binding, slot }) = self.stored_secret(name)? else {
            self.secrets.0.lock().remove(name);
            return Err(SecretError::NotSet {
                name: name.to_owned(),
                needs_origin: section.is_none_or(|section| section.origin.is_none()),
            });
        };
        if section.is_some_and(|section| !section.agrees_with(&binding)) {
            return Err(SecretError::BindingChanged {
                name: name.to_owned(),
                binding: Box::new(binding),
            });
        }

        match self.secrets.get_or_read(name, Some(&slot), || {
            Secret::new(name, &binding, &slot.read(&self.home, name)?)
        }) {
            // Another process replaced the value after its record was read here.
            Err(_) if self.stored_secret(name)?.is_none_or(|now| now.slot != slot) => {
                self.secret(name)
            }
            read => read,
        }
    }

    fn stored_secret(&self, name: &str) -> Result<Option<StoredSecret>, Error> {
        self.store.read(|store| store.secret(name))
    }
}

impl SecretSection {
    /// The environment variable that holds the value, if one does.
    pub fn variable(&self) -> Option<&str> {
        self.env.as_deref()
    }

    fn binding(&self) -> Option<Binding> {
        Some(Binding {
            origin: self.origin.clone()?,
            header: self.header.clone().unwrap_or_default(),
        })
    }

    fn agrees_with(&self, binding: &Binding) -> bool {
        self.origin
            .as_ref()
            .is_none_or(|origin| *origin == binding.origin)
            && self
                .header
                .as_ref()
                .is_none_or(|header| *header == binding.header)
    }

    fn read_variable(&self, name: &str, variable: &str) -> Result<Secret, SecretError> {
        let binding = self
            .binding()
            .ok_or_else(|| SecretError::NoOriginInConfig(name.to_owned()))?;
        let value = variable_value(variable).ok_or_else(|| SecretError::VariableNotSet {
            name: name.to_owned(),
            variable: variable.to_owned(),
        })?;

        Secret::new(name, &binding, &value)
    }
}

fn variable_value(variable: &str) -> Option<String> {
    std::env::var_os(variable)
        .filter(|value| !value.is_empty())
        .map(|value| value.to_string_lossy().into_owned())
}

impl SecretCache {
    fn get_or_read(
        &self,
        name: &str,
        slot: Option<&Slot>,
        read: impl FnOnce() -> Result<Secret, SecretError>,
    ) -> Result<Arc<Secret>, SecretError> {
        if let Some(cached) = self
            .0
            .lock()
            .get(name)
            .filter(|cached| cached.slot.as_ref() == slot)
        {
            return Ok(cached.secret.clone());
        }

        // The lock is not held here, because a keyring may wait for a person to unlock it.
        let secret = Arc::new(read()?);
        self.0.lock().insert(
            name.to_owned(),
            CachedSecret {
                slot: slot.cloned(),
                secret: secret.clone(),
            },
        );
        Ok(secret)
    }
}
