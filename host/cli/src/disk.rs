//! Saving the files that commands make for the user.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use toolpen_files::{Durability, replace_file};

/// The mode of a new file that is for its owner alone.
pub const PRIVATE: u32 = 0o600;
/// The mode of a new file that others may read.
pub const PUBLIC: u32 = 0o644;

/// Gives `path` these bytes by rename, and creates its directory if that is missing.
///
/// A file that exists keeps its mode, and a new file gets `new_mode`.
pub fn replace(path: &Path, bytes: &[u8], new_mode: u32) -> io::Result<()> {
    if let Some(directory) = path.parent() {
        fs::create_dir_all(directory)?;
    }

    let mode = fs::metadata(path).map_or(new_mode, |metadata| metadata.permissions().mode());
    replace_file(path, bytes, mode, Durability::Synced)
}
