//! Setting, listing and removing secrets.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use toolpen_policy::{Capability, Source};

use super::binding::{Binding, Header, Origin};
use super::secret::checked_value;
use super::slot::Slot;
use super::{SecretError, SecretSection, StoredSecret, variable_value};
use crate::audit::{AuditEntry, Event};
use crate::host::Host;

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

impl Host {
    /// The binding that setting the secret `name` would give it. What is not given here comes
    /// from the config, or else from the secret as it was last set.
    pub fn secret_binding(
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

        let last = self
            .shared
            .stored_secret(name)?
            .map(|stored| stored.binding);
        let origin = origin
            .or_else(|| section?.origin.clone())
            .or_else(|| Some(last.as_ref()?.origin.clone()));
        let header = header
            .or_else(|| section?.header.clone())
            .or_else(|| Some(last?.header));
        let origin = origin.ok_or_else(|| SecretError::OriginRequired(name.to_owned()))?;

        let binding = Binding {
            origin,
            header: header.unwrap_or_default(),
        };
        check_agreement(name, section, &binding)?;
        Ok(binding)
    }

    /// Stores a secret, in place of any of that name, and says where its value went.
    ///
    /// A byte order mark and one final line ending are dropped. What is left must be 8 bytes to
    /// 16 KiB of printable ASCII.
    pub fn set_secret(
        &self,
        name: &str,
        binding: &Binding,
        value: &str,
    ) -> Result<SecretSource, SecretError> {
        check_agreement(name, self.settable_section(name)?, binding)?;
        let home = self.home();
        let new = StoredSecret {
            binding: binding.clone(),
            slot: Slot::create(home, name, checked_value(name, value)?)?,
        };

        let replaced = self.shared.store.write(|store| {
            let old = store.secret(name)?;
            store.set_secret(name, &new)?;
            self.shared
                .audit
                .append(&audit_entry(Event::SetSecret, name))?;
            Ok(old)
        });

        match replaced {
            Ok(old) => {
                if let Some(old) = old {
                    old.slot.delete(home, name)?;
                }
                Ok(source(&new.slot))
            }
            Err(error) => {
                // The first fault is the one to report.
                new.slot.delete(home, name).ok();
                Err(error.into())
            }
        }
    }

    /// Deletes a stored secret. No process sends it in a call that starts afterwards.
    pub fn remove_secret(&self, name: &str) -> Result<(), SecretError> {
        let removed = self.shared.store.write(|store| {
            let Some(stored) = store.secret(name)? else {
                return Ok(None);
            };
            store.remove_secret(name)?;
            self.shared
                .audit
                .append(&audit_entry(Event::RemoveSecret, name))?;
            Ok(Some(stored))
        })?;

        let Some(removed) = removed else {
            self.settable_section(name)?;
            return Err(SecretError::NotStored(name.to_owned()));
        };
        removed.slot.delete(self.home(), name)
    }

    /// The secrets that are stored or that the config names, by name. The keyring is not opened.
    pub fn secrets(&self) -> Result<Vec<KnownSecret>, SecretError> {
        let sections = &self.shared.config.secrets;
        let stored = self.shared.store.read(|store| store.all_secrets())?;
        let names: BTreeSet<_> = sections.keys().chain(stored.keys()).collect();

        let known = names.into_iter().map(|name| {
            let section = sections.get(name);
            let configured = section.and_then(SecretSection::binding);
            let (binding, source) =
                match (section.and_then(SecretSection::variable), stored.get(name)) {
                    (Some(variable), _) => (
                        configured,
                        variable_value(variable).map(|_| SecretSource::Env(variable.to_owned())),
                    ),
                    (None, Some(stored))
                        if section.is_none_or(|section| section.agrees_with(&stored.binding)) =>
                    {
                        (Some(stored.binding.clone()), Some(source(&stored.slot)))
                    }
                    (None, _) => (configured, None),
                };
            KnownSecret {
                name: name.clone(),
                binding,
                source,
            }
        });
        Ok(known.collect())
    }

    /// The config's table for `name`, after checking that a value stored under that name would be
    /// used.
    fn settable_section(&self, name: &str) -> Result<Option<&SecretSection>, SecretError> {
        let parsed = format!("secret:{name}").parse::<Capability>();
        if parsed.ok() != Some(Capability::Secret(name.to_owned())) {
            return Err(SecretError::InvalidName);
        }

        let section = self.shared.config.secrets.get(name);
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
