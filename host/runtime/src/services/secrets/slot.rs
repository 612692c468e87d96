//! Where a stored value is kept: the OS keyring, or a file that only its owner can read.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use keyring::Entry;
use serde::{Deserialize, Serialize};
use toolpen_files::{Durability, replace_file};

use super::SecretError;
use crate::config::home::{Home, create_private};
use crate::types::blocking::blocking;
use crate::types::error::IoContext;
use crate::types::text::new_id;

const FORMAT: u32 = 1;
const SERVICE: &str = "toolpen";

/// The id of one value. Each new value gets a new slot, so a value and its binding change in
/// one write to the store, and a cached slot is never stale.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Slot {
    Keyring(String),
    File(String),
}

#[derive(Deserialize, Serialize)]
struct ValueFile {
    format: u32,
    #[serde(default)]
    value: String,
}

impl Slot {
    pub fn create(home: &Home, name: &str, value: &str) -> Result<Self, SecretError> {
        let id = new_id();
        if home.keyring && off_runtime(|| Entry::store_status().is_ok()) {
            let saved = with_entry(name, &id, |entry| entry.set_password(value));
            saved.map_err(|error| keyring_error("save", name, &error))?;
            return Ok(Self::Keyring(id));
        }

        let directory = directory(home);
        create_private(&directory)?;
        let path = directory.join(&id);
        let file = ValueFile {
            format: FORMAT,
            value: value.to_owned(),
        };
        serde_json::to_vec(&file)
            .map_err(io::Error::from)
            .and_then(|json| replace_file(&path, &json, 0o600, Durability::Synced))
            .cannot("write", &path)?;
        Ok(Self::File(id))
    }

    pub fn read(&self, home: &Home, name: &str) -> Result<String, SecretError> {
        let value = match self {
            Self::Keyring(id) => match with_entry(name, id, Entry::get_password) {
                Err(keyring::Error::NoEntry) => None,
                read => Some(read.map_err(|error| keyring_error("read", name, &error))?),
            },
            Self::File(id) => read_file(&directory(home).join(id))?,
        };
        value.ok_or_else(|| SecretError::ValueLost(name.to_owned()))
    }

    /// Deletes the value. One that is already gone is no error.
    pub fn delete(&self, home: &Home, name: &str) -> Result<(), SecretError> {
        match self {
            Self::Keyring(id) => match with_entry(name, id, Entry::delete_credential) {
                Err(keyring::Error::NoEntry) => Ok(()),
                deleted => {
                    deleted.map_err(|error| keyring_error("delete the old value of", name, &error))
                }
            },
            Self::File(id) => {
                let path = directory(home).join(id);
                match fs::remove_file(&path) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                    deleted => Ok(deleted.cannot("delete", &path)?),
                }
            }
        }
    }
}

fn directory(home: &Home) -> PathBuf {
    home.data.join("secrets")
}

/// The value in a file, or `None` when the file is missing or damaged. The parser's error is
/// dropped, because it could quote the value.
fn read_file(path: &Path) -> Result<Option<String>, SecretError> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.cannot("read", path)?,
    };

    match serde_json::from_slice(&bytes) {
        Ok(ValueFile {
            format: FORMAT,
            value,
        }) => Ok(Some(value)),
        Ok(ValueFile { format, .. }) => Err(SecretError::NewerFormat {
            path: path.to_owned(),
            format,
        }),
        Err(_) => Ok(None),
    }
}

fn with_entry<T: Send>(
    name: &str,
    id: &str,
    work: impl FnOnce(&Entry) -> keyring::Result<T> + Send,
) -> keyring::Result<T> {
    off_runtime(|| work(&Entry::new(SERVICE, &format!("{name}.{id}"))?))
}

/// The Secret Service client blocks on an executor of its own, which must not start inside Tokio's.
/// The client may wait for a person to unlock the keyring.
fn off_runtime<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    blocking(|| std::thread::scope(|scope| scope.spawn(work).join()))
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn keyring_error(action: &'static str, name: &str, error: &keyring::Error) -> SecretError {
    SecretError::Keyring {
        action,
        name: name.to_owned(),
        cause: error.to_string(),
    }
}
