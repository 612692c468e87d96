//! Setting, listing and removing secrets.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use toolpen_policy::{Capability, Source};

use super::binding::{Binding, Header, Origin};
use super::secret::checked_value;
use super::slot::Slot;
use super::{SecretError, SecretSection, Secrets, StoredSecret, variable_value};
use crate::store::SecretRow;
use crate::types::audit::{AuditEntry, Event};

/// A secret that is stored, or that the config names. It never holds the value.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KnownSecret {
    /// The name that `secret:NAME` grants.
    pub name: String,
    /// Where it is sent, once that is known.
    #[serde(flatten)]
    pub binding: Option<Binding>,
    /// Where its value is. `None` when it is not set, or must be set again because the config's
    /// binding changed.
    pub source: Option<SecretSource>,
}

/// Where a secret's value is.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SecretSource {
    /// The OS keyring.
    Keyring,
    /// A file in the data directory that only its owner can read.
    File,
    /// This environment variable.
    Env(String),
}

impl Secrets {
    /// See [`Host::secret_binding`](crate::Host::secret_binding).
    pub async fn binding(
        &self,
        name: &str,
        origin: Option<&str>,
        header: Option<&str>,
    ) -> Result<Binding, SecretError> {
        let section = self.settable_section(name)?;
        let origin = origin
            .map(|text| Origin::try_from(text.to_owned()))
            .transpose()?;
        let header = header
            .map(|text| Header::try_from(text.to_owned()))
            .transpose()?;

        let last = match self.stored(name).await {
            // Setting the secret again is how a damaged record is repaired.
            Err(SecretError::ValueLost(_)) => None,
            stored => stored?.map(|stored| stored.binding),
        };
        let origin = origin
            .or_else(|| section?.origin.clone())
            .or_else(|| Some(last.as_ref()?.origin.clone()));
        let header = header
            .or_else(|| section?.header.clone())
            .or_else(|| Some(last?.header));

        let binding = Binding {
            origin: origin.ok_or_else(|| SecretError::OriginRequired(name.to_owned()))?,
            header: header.unwrap_or_default(),
        };
        check_agreement(name, section, &binding)?;
        Ok(binding)
    }

    /// See [`Host::set_secret`](crate::Host::set_secret).
    pub async fn set(
        &self,
        name: &str,
        binding: &Binding,
        value: &str,
    ) -> Result<SecretSource, SecretError> {
        check_agreement(name, self.settable_section(name)?, binding)?;
        let slot = Slot::create(&self.home, name, checked_value(name, value)?)?;
        let new = StoredSecret {
            binding: binding.clone(),
            slot,
        };

        let (key, row) = (name.to_owned(), new.to_row());
        let replaced = self.store.write(move |transaction, audit| {
            let old = transaction.secret(&key)?;
            transaction.set_secret(&key, &row)?;
            audit.append(&audit_entry(Event::SetSecret, &key))?;
            Ok(old)
        });

        // The first fault is the one to report.
        let old = replaced
            .await
            .inspect_err(|_| drop(new.slot.delete(&self.home, name)))?;
        if let Some(old) = old {
            self.delete_value(name, &old)?;
        }

        Ok(source(&new.slot))
    }

    /// See [`Host::remove_secret`](crate::Host::remove_secret).
    pub async fn remove(&self, name: &str) -> Result<(), SecretError> {
        let key = name.to_owned();
        let removed = self.store.write(move |transaction, audit| {
            let stored = transaction.secret(&key)?;
            if stored.is_some() {
                transaction.remove_secret(&key)?;
                audit.append(&audit_entry(Event::RemoveSecret, &key))?;
            }
            Ok(stored)
        });

        let Some(removed) = removed.await? else {
            self.settable_section(name)?;
            return Err(SecretError::NotStored(name.to_owned()));
        };
        self.delete_value(name, &removed)
    }

    /// See [`Host::secrets`](crate::Host::secrets).
    pub async fn list(&self) -> Result<Vec<KnownSecret>, SecretError> {
        let rows = self
            .store
            .read(|transaction| transaction.all_secrets())
            .await?;
        let names: BTreeSet<_> = self.sections.keys().chain(rows.keys()).collect();

        let known = names.into_iter().map(|name| {
            let stored = rows
                .get(name)
                .and_then(|row| StoredSecret::from_row(name, row).ok());
            self.describe(name, stored)
        });
        Ok(known.collect())
    }

    fn describe(&self, name: &str, stored: Option<StoredSecret>) -> KnownSecret {
        let section = self.sections.get(name);
        let configured = section.and_then(SecretSection::binding);
        let stored = stored
            .filter(|stored| section.is_none_or(|section| section.agrees_with(&stored.binding)));

        let (binding, source) = match (section.and_then(SecretSection::variable), stored) {
            (Some(variable), _) => (
                configured,
                variable_value(variable).map(|_| SecretSource::Env(variable.to_owned())),
            ),
            (None, Some(stored)) => (Some(stored.binding), Some(source(&stored.slot))),
            (None, None) => (configured, None),
        };

        KnownSecret {
            name: name.to_owned(),
            binding,
            source,
        }
    }

    /// Deletes the value that `row` points to. A damaged row points to none.
    fn delete_value(&self, name: &str, row: &SecretRow) -> Result<(), SecretError> {
        match StoredSecret::from_row(name, row) {
            Ok(stored) => stored.slot.delete(&self.home, name),
            Err(_) => Ok(()),
        }
    }

    /// The config's table for `name`, after checking that a value stored under that name would be
    /// used.
    fn settable_section(&self, name: &str) -> Result<Option<&SecretSection>, SecretError> {
        let parsed = format!("secret:{name}").parse::<Capability>();
        if parsed.ok() != Some(Capability::Secret(name.to_owned())) {
            return Err(SecretError::InvalidName);
        }

        let section = self.sections.get(name);
        if let Some(variable) = section.and_then(SecretSection::variable) {
            return Err(SecretError::ComesFromVariable {
                name: name.to_owned(),
                variable: variable.to_owned(),
            });
        }
        Ok(section)
    }
}

fn check_agreement(
    name: &str,
    section: Option<&SecretSection>,
    binding: &Binding,
) -> Result<(), SecretError> {
    if section.is_none_or(|section| section.agrees_with(binding)) {
        return Ok(());
    }
    Err(SecretError::ConflictsWithConfig(name.to_owned()))
}

fn source(slot: &Slot) -> SecretSource {
    match slot {
        Slot::Keyring(_) => SecretSource::Keyring,
        Slot::File(_) => SecretSource::File,
    }
}

fn audit_entry(event: Event, name: &str) -> AuditEntry {
    AuditEntry {
        by: vec![Source::Command.to_string()],
        capabilities: vec![format!("secret:{name}")],
        ..AuditEntry::new(event)
    }
}

impl fmt::Display for SecretSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Keyring => f.write_str("the OS keyring"),
            Self::File => f.write_str("an owner-only file"),
            Self::Env(variable) => write!(f, "the variable {variable}"),
        }
    }
}
