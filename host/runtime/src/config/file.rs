//! A parsed config file, from which each reader takes its own top-level keys.

use std::path::Path;

use serde::de::DeserializeOwned;
use toml::de::{DeTable, ValueDeserializer};

use crate::types::error::ConfigError;

/// The keys of `config.toml` that no reader has taken yet.
pub(crate) struct ConfigFile<'a> {
    path: &'a Path,
    text: &'a str,
    table: DeTable<'a>,
    taken: Vec<&'static str>,
}

impl ConfigFile<'_> {
    /// Parses `bytes` and gives them to `read`. A key that `read` does not take is an error.
    pub fn read<T>(
        path: &Path,
        bytes: &[u8],
        read: impl FnOnce(&mut ConfigFile<'_>) -> Result<T, ConfigError>,
    ) -> Result<T, ConfigError> {
        let text = str::from_utf8(bytes).map_err(|error| ConfigError::NotUtf8 {
            path: path.to_owned(),
            line: line_at(bytes, error.valid_up_to()),
        })?;

        // An error quotes its line, which should not end in a carriage return.
        let text = text.replace("\r\n", "\n");
        let table = DeTable::parse(&text).map_err(|error| invalid(path, &error))?;

        let mut file = ConfigFile {
            path,
            text: &text,
            table: table.into_inner(),
            taken: Vec::new(),
        };
        let value = read(&mut file)?;
        file.refuse_remaining_keys()?;

        Ok(value)
    }

    pub fn path(&self) -> &Path {
        self.path
    }

    /// The value of `key`, or the default if the file does not have it.
    pub fn take<T: Default + DeserializeOwned>(
        &mut self,
        key: &'static str,
    ) -> Result<T, ConfigError> {
        self.taken.push(key);
        let Some(value) = self.table.remove(key) else {
            return Ok(T::default());
        };

        T::deserialize(ValueDeserializer::from(value)).map_err(|mut error| {
            error.set_input(Some(self.text));
            invalid(self.path, &error)
        })
    }

    fn refuse_remaining_keys(self) -> Result<(), ConfigError> {
        let Some(key) = self.table.keys().next() else {
            return Ok(());
        };

        Err(ConfigError::UnknownKey {
            path: self.path.to_owned(),
            key: without_passwords(key.get_ref()),
            line: line_at(self.text.as_bytes(), key.span().start),
            known: self.taken,
        })
    }
}

fn invalid(path: &Path, error: &toml::de::Error) -> ConfigError {
    ConfigError::Invalid {
        path: path.to_owned(),
        report: without_passwords(&error.to_string()),
    }
}

/// The number of the line that has the byte at `offset`, counted from 1.
fn line_at(bytes: &[u8], offset: usize) -> usize {
    1 + bytes
        .iter()
        .take(offset)
        .filter(|&&byte| byte == b'\n')
        .count()
}

/// `text` with each line cut where a password may begin, for errors that quote the config.
pub(crate) fn without_passwords(text: &str) -> String {
    const MARKERS: [&str; 3] = ["postgres://", "postgresql://", "password"];

    let lines = text.split('\n').map(|line| {
        let ends = MARKERS
            .iter()
            .filter_map(|marker| Some(line.find(marker)? + marker.len()));
        match ends.min() {
            Some(end) => format!("{}…", &line[..end]),
            None => line.to_owned(),
        }
    });

    lines.collect::<Vec<_>>().join("\n")
}
