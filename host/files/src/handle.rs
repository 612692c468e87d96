//! Operations on one name in an open directory. None of them follows a link.
//!
//! Directories are cap-std handles. cap-std would resolve a longer path and follow the links in it
//! without saying where they led, so callers pass a single name and leave resolution to `walk`.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt};
use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use rustix::fs::{AtFlags, DirEntry, OFlags, Stat};
use rustix::io::Errno;

/// Opens `/`, where every walk starts.
pub(crate) fn open_root() -> io::Result<Dir> {
    Dir::open_ambient_dir("/", ambient_authority())
}

/// Opens a directory to reach the names in it. On Linux this needs no permission to list it.
pub(crate) fn open_dir(parent: &Dir, name: &OsStr) -> io::Result<Dir> {
    parent.open_dir_nofollow(name)
}

/// Opens a directory to list it, sync it or change its mode. On Linux a [`Dir`] is an `O_PATH`
/// handle, which allows none of these.
pub(crate) fn open_dir_to_read(parent: &Dir, name: &OsStr) -> io::Result<File> {
    open_with_flags(parent, name, OFlags::DIRECTORY)
}

/// Opens a file to read it. If a FIFO or a terminal has taken the file's place, the open neither
/// blocks nor takes over the terminal.
pub(crate) fn open_to_read(parent: &Dir, name: &OsStr) -> io::Result<File> {
    open_with_flags(parent, name, OFlags::NONBLOCK | OFlags::NOCTTY)
}

fn open_with_flags(parent: &Dir, name: &OsStr, flags: OFlags) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options
        .read(true)
        .follow(FollowSymlinks::No)
        .custom_flags(flags.bits().cast_signed());
    Ok(parent.open_with(name, &options)?.into_std())
}

/// Creates a file that only its owner can open. Fails if the name is taken, even by a link.
pub(crate) fn create_private_file(parent: &Dir, name: &OsStr) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options
        .write(true)
        .create_new(true)
        .follow(FollowSymlinks::No)
        .mode(0o600);
    Ok(parent.open_with(name, &options)?.into_std())
}

/// Examines a name.
///
/// This uses rustix because cap-std's `Metadata` panics on a file whose timestamp is `i64::MIN`,
/// which tmpfs and btrfs can store.
pub(crate) fn stat(parent: &Dir, name: &OsStr) -> Result<Stat, Errno> {
    rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)
}

/// The entries of a directory from [`open_dir_to_read`], without `.` and `..`.
///
/// This uses rustix because `Dir::entries` opens the directory twice, which adds three system calls
/// to every listing.
pub(crate) fn entries(
    directory: File,
) -> Result<impl Iterator<Item = Result<DirEntry, Errno>>, Errno> {
    let is_dot = |entry: &DirEntry| matches!(entry.file_name().to_bytes(), b"." | b"..");
    Ok(rustix::fs::Dir::new(directory)?.filter(move |entry| !entry.as_ref().is_ok_and(is_dot)))
}

/// The name of an entry, which need not be UTF-8.
pub(crate) fn entry_name(entry: &DirEntry) -> &OsStr {
    OsStr::from_bytes(entry.file_name().to_bytes())
}

/// The error code to give a guest for `error`.
pub(crate) fn errno(error: io::Error) -> Errno {
    match Errno::from_io_error(&error) {
        Some(errno) => errno,
        // This is cap-std's error for a path that leaves its directory. A single name can do so
        // only if another process moves it away during the open.
        None if error.kind() == io::ErrorKind::PermissionDenied => Errno::NOENT,
        None => Errno::IO,
    }
}
