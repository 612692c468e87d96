//! Replacing a file so that no reader, and no crash, ever finds half of one.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// The mode of a new file that is for its owner alone.
pub const PRIVATE: u32 = 0o600;
/// The mode of a new file that others may read.
pub const PUBLIC: u32 = 0o644;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Gives `path` these bytes, by rename. A file that exists keeps its mode.
pub fn replace(path: &Path, bytes: &[u8], new_mode: u32) -> io::Result<()> {
    prepare(path, bytes, new_mode)?.persist(path)?;
    sync_directory_of(path)
}

/// A hidden file beside `path` that is ready to be renamed over it.
pub fn prepare(path: &Path, bytes: &[u8], new_mode: u32) -> io::Result<TempPath> {
    let directory = directory_of(path);
    fs::create_dir_all(directory)?;
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(new_mode))
        .tempfile_in(directory)?;
    if let Ok(old) = fs::metadata(path) {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file.into_temp_path())
}

/// A hidden file beside `path` that outlives a rename over it.
pub fn back_up(path: &Path) -> io::Result<TempPath> {
    let link_or_copy = |backup: &Path| match fs::hard_link(path, backup) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
            fs::copy(path, backup).map(drop)
        }
        linked => linked,
    };
    Ok(tempfile::Builder::new()
        .make_in(directory_of(path), link_or_copy)?
        .into_temp_path())
}

/// Makes a rename or a removal of `path` last through a power cut.
pub fn sync_directory_of(path: &Path) -> io::Result<()> {
    File::open(directory_of(path))?.sync_all()
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
pub fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else {
            return Ok(path);
        };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

fn directory_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}
