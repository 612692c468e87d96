//! The version before a plugin's last update, which a rollback returns to.
//!
//! It is kept in the data directory, as its files and a lockfile with its one entry.

use std::path::PathBuf;

use toolpen_runtime::Home;

use super::{FileChange, Version, file_in};
use crate::error::{Error, PrepareError};
use crate::fetch::read_file;
use crate::lockfile::Lockfile;

fn path(home: &Home, name: &str, extension: &str) -> PathBuf {
    file_in(&home.data.join("previous"), name, extension)
}

pub(super) fn read(home: &Home, name: &str) -> Result<Version, PrepareError> {
    if !path(home, name, "lock").exists() {
        return Err(PrepareError::NoPrevious);
    }
    read_intact(home, name).ok_or(PrepareError::PreviousDamaged)
}

fn read_intact(home: &Home, name: &str) -> Option<Version> {
    let mut record = Lockfile::read(&path(home, name, "lock")).ok()?;
    let locked = record.plugins.remove(name)?;
    let wasm = read_file(&path(home, name, "wasm"), u64::MAX).ok()??;
    let sidecar = read_file(&path(home, name, "toml"), u64::MAX).ok()?;

    // The sidecar is absent if the user had edited or deleted it before the update.
    let is_intact = locked.check_wasm(&wasm).is_ok()
        && (sidecar.is_none() || locked.names_sidecar(sidecar.as_deref()));
    is_intact.then_some(Version {
        locked,
        wasm,
        sidecar,
    })
}

/// The changes that make `version` the previous version of `name`, or that leave `name` none.
pub(super) fn keep(
    home: &Home,
    name: &str,
    version: Option<Version>,
) -> Result<[FileChange; 3], Error> {
    let change = |extension, contents| (path(home, name, extension), contents);
    let Some(version) = version else {
        return Ok(["toml", "wasm", "lock"].map(|extension| change(extension, None)));
    };

    let mut record = Lockfile::default();
    record.plugins.insert(name.to_owned(), version.locked);
    Ok([
        change("toml", version.sidecar),
        change("wasm", Some(version.wasm)),
        change("lock", Some(record.to_bytes()?)),
    ])
}
