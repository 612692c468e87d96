//! Saving the files that commands make for the user.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use rustix::fs::Mode;
use rustix::process::umask;
use toolpen_files::{Durability, replace_file};

/// The mode of a new file that is for its owner alone.
pub const PRIVATE: u32 = 0o600;
/// The mode of a new file that others may read.
pub const PUBLIC: u32 = 0o644;

/// Gives `path` these bytes by rename, and creates its directory if that is missing.
///
/// A file that exists keeps its mode, and a new file gets `new_mode` less the umask.
pub fn replace(path: &Path, bytes: &[u8], new_mode: u32) -> io::Result<()> {
    if let Some(directory) = path.parent() {
        fs::create_dir_all(directory)?;
    }

    let mode = match fs::metadata(path) {
        Ok(metadata) => metadata.permissions().mode(),
        Err(_) => new_mode & !current_umask(),
    };
    replace_file(path, bytes, mode, Durability::Synced)
}

/// The mask can be read only by setting it. A file that is created meanwhile is private.
fn current_umask() -> u32 {
    let mask = umask(Mode::RWXG | Mode::RWXO);
    umask(mask);
    mask.bits() as _
}
