//! Writes one of the host's own files by rename, so that no reader ever finds a partial file.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Whether a write must last through a power cut.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Durability {
    /// The file and its directory are synced before the write returns.
    Synced,
    /// A power cut may damage the file, which suits a cache that checks its entries.
    Unsynced,
}

/// Gives `path` these bytes and this mode. The directory of `path` must exist.
pub fn replace_file(
    path: &Path,
    bytes: &[u8],
    mode: u32,
    durability: Durability,
) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let directory = path.parent().unwrap_or(&path);
    let sync = |file: &File| match durability {
        Durability::Synced => file.sync_all(),
        Durability::Unsynced => Ok(()),
    };

    let mut temporary = tempfile::NamedTempFile::new_in(directory)?;
    temporary.write_all(bytes)?;
    temporary
        .as_file()
        .set_permissions(Permissions::from_mode(mode))?;
    sync(temporary.as_file())?;

    temporary.persist(&path)?;
    sync(&File::open(directory)?)
}
