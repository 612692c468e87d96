//! Credentials that the host adds to requests, and removes from what comes back.

mod binding;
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
pub(crate) struct SecretCache(Mutex<HashMap<String, Cached>>);

struct Cached {
    /// Where the value came from, unless that was the environment.
    slot: Option<Slot>,
    secret: Arc<Secret>,
}

impl Shared {
    /// The secret as it is now, whichever process set it. Reading a new value from the keyring blocks.
    ///
    /// One that is not set is an [`Error::Invalid`] that says how to set it.
    pub(crate) fn secret(&self, name: &str) -> Result<Arc<Secret>, Error> {
        let section = self.config.secrets.get(name);
        if let Some(
            section @ SecretSection {
                env: Some(variable),
                ..
            },
        ) = section
        {
            return self
                .secrets
                .get_or_read(name, None, || section.read_variable(name, variable));
        }
        let Some(StoredSecret { binding, slot }) = self.stored_secret(name)? else {
            self.secrets.0.lock().remove(name);
            let origin = if section.is_some_and(|it| it.origin.is_some()) {
                ""
            } else {
                " --origin URL"
            };
            return Err(Error::Invalid(format!(
                "the secret `{name}` is not set. The user can set it with `toolpen secret set {name}{origin}`"
            )));
        };
        if section.is_some_and(|section| !section.agrees_with(&binding)) {
            return Err(Error::Invalid(format!(
                "the secret `{name}` was set for {binding}, and [secrets.{name}] in the config now says otherwise. \
                 The user can set it again with `toolpen secret set {name}`"
            )));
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

    fn read_variable(&self, name: &str, variable: &str) -> Result<Secret, Error> {
        let binding = self.binding().ok_or_else(|| {
            Error::Invalid(format!(
                "the secret `{name}` has no origin. Add `origin` to [secrets.{name}] in the config"
            ))
        })?;
        let value = variable_value(variable).ok_or_else(|| {
            Error::Invalid(format!(
                "the secret `{name}` is not set. The user can set the variable {variable} where Toolpen is started"
            ))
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
        read: impl FnOnce() -> Result<Secret, Error>,
    ) -> Result<Arc<Secret>, Error> {
        if let Some(cached) = self
            .0
            .lock()
            .get(name)
            .filter(|cached| cached.slot.as_ref() == slot)
        {
            return Ok(cached.secret.clone());
        }
        // Not under the lock: a keyring may wait for a person to unlock it.
        let secret = Arc::new(read()?);
        self.0.lock().insert(
            name.to_owned(),
            Cached {
                slot: slot.cloned(),
                secret: secret.clone(),
            },
        );
        Ok(secret)
    }
}
