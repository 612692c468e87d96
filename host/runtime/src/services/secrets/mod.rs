//! Credentials that the host adds to requests, and removes from what comes back.

mod binding;
mod call;
mod error;
mod forms;
mod manage;
mod redact;
mod secret;
mod slot;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

pub use self::binding::Binding;
use self::binding::{Header, Origin};
pub(super) use self::call::{AUDIT_KEY, CallSecrets};
pub use self::error::SecretError;
pub use self::manage::{KnownSecret, SecretSource};
pub(super) use self::redact::Redactor;
pub(super) use self::secret::Secret;
use self::slot::Slot;
use super::ServiceSetup;
use crate::config::ConfigFile;
use crate::config::home::Home;
use crate::store::{SecretRow, Store};
use crate::types::error::ConfigError;

/// The service, as `[secrets]` sets it up.
pub(crate) struct Secrets {
    sections: BTreeMap<String, SecretSection>,
    home: Home,
    store: Store,
    /// The secrets that have been read, by name.
    cache: Mutex<HashMap<String, CachedSecret>>,
}

/// A `[secrets.NAME]` table.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct SecretSection {
    origin: Option<Origin>,
    header: Option<Header>,
    /// The environment variable that holds the value.
    env: Option<String>,
}

/// What `toolpen secret set` recorded.
struct StoredSecret {
    binding: Binding,
    slot: Slot,
}

struct CachedSecret {
    /// Where the value came from, unless that was the environment.
    slot: Option<Slot>,
    secret: Arc<Secret>,
}

impl Secrets {
    pub(super) fn take(
        file: &mut ConfigFile<'_>,
        setup: &ServiceSetup,
    ) -> Result<Self, ConfigError> {
        Ok(Self::new(
            file.take("secrets")?,
            setup.home.clone(),
            setup.store.clone(),
        ))
    }

    fn new(sections: BTreeMap<String, SecretSection>, home: Home, store: Store) -> Self {
        Self {
            sections,
            home,
            store,
            cache: Mutex::default(),
        }
    }

    /// The environment variables that hold a secret's value.
    pub(super) fn variables(&self) -> impl Iterator<Item = &str> {
        self.sections.values().filter_map(SecretSection::variable)
    }

    /// The secret as it is now, whichever process set it.
    async fn get(&self, name: &str) -> Result<Arc<Secret>, SecretError> {
        let section = self.sections.get(name);
        if let Some(section) = section
            && let Some(variable) = section.variable()
        {
            return match self.cached(name, None) {
                Some(secret) => Ok(secret),
                None => Ok(self.cache(name, None, section.read_variable(name, variable)?)),
            };
        }

        loop {
            let Some(stored) = self.stored(name).await? else {
                self.cache.lock().remove(name);
                let needs_origin = section.is_none_or(|section| section.origin.is_none());
                return Err(SecretError::NotSet {
                    name: name.to_owned(),
                    needs_origin,
                });
            };

            if section.is_some_and(|section| !section.agrees_with(&stored.binding)) {
                return Err(SecretError::BindingChanged {
                    name: name.to_owned(),
                    binding: stored.binding.into(),
                });
            }

            // A read fails if another process has just replaced the value. Then the new one is
            // read.
            let secret = self.read(name, &stored).await;
            if secret.is_ok()
                || self
                    .stored(name)
                    .await?
                    .is_some_and(|now| now.slot == stored.slot)
            {
                return secret;
            }
        }
    }

    async fn read(&self, name: &str, stored: &StoredSecret) -> Result<Arc<Secret>, SecretError> {
        if let Some(secret) = self.cached(name, Some(&stored.slot)) {
            return Ok(secret);
        }

        // A keyring may wait for a person to unlock it.
        let (slot, home, owned_name) = (stored.slot.clone(), self.home.clone(), name.to_owned());
        let value = tokio::task::spawn_blocking(move || slot.read(&home, &owned_name)).await;
        let value = value.map_err(|_| SecretError::ValueLost(name.to_owned()))??;

        let secret = Secret::new(name, &stored.binding, &value)?;
        Ok(self.cache(name, Some(stored.slot.clone()), secret))
    }

    async fn stored(&self, name: &str) -> Result<Option<StoredSecret>, SecretError> {
        let key = name.to_owned();
        let row = self
            .store
            .lookup(move |transaction| transaction.secret(&key))
            .await?;

        row.map(|row| StoredSecret::from_row(name, &row))
            .transpose()
    }

    fn cached(&self, name: &str, slot: Option<&Slot>) -> Option<Arc<Secret>> {
        let cache = self.cache.lock();
        let cached = cache
            .get(name)
            .filter(|cached| cached.slot.as_ref() == slot)?;
        Some(cached.secret.clone())
    }

    fn cache(&self, name: &str, slot: Option<Slot>, secret: Secret) -> Arc<Secret> {
        let secret = Arc::new(secret);
        self.cache.lock().insert(
            name.to_owned(),
            CachedSecret {
                slot,
                secret: secret.clone(),
            },
        );
        secret
    }
}

impl StoredSecret {
    fn from_row(name: &str, row: &SecretRow) -> Result<Self, SecretError> {
        let damaged = |_| SecretError::ValueLost(name.to_owned());

        Ok(Self {
            binding: serde_json::from_str(&row.binding).map_err(damaged)?,
            slot: serde_json::from_str(&row.slot).map_err(damaged)?,
        })
    }

    fn to_row(&self) -> SecretRow {
        SecretRow {
            binding: json!(self.binding).to_string(),
            slot: json!(self.slot).to_string(),
        }
    }
}

impl SecretSection {
    /// The environment variable that holds the value, if one does.
    fn variable(&self) -> Option<&str> {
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
