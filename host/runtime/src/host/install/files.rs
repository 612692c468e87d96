//! An installation's files, as a change set.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use toolpen_files::{Change, ChangeSet, Content, apply_umask};

use crate::config::home::create_private;
use crate::types::error::{Error, IoContext};

/// The mode of a file that is new, before the umask.
const NEW_MODE: u32 = 0o644;

/// The changes that give each path its contents. Where a path is given twice, the last one counts.
pub(super) fn change_set(files: Vec<(PathBuf, Option<Vec<u8>>)>) -> Result<ChangeSet, Error> {
    let mut changes = Vec::new();

    for (path, bytes) in BTreeMap::from_iter(files) {
        let before = content_at(&path).cannot("read", &path)?;
        let after = match (bytes, &before) {
            (None, Content::Absent) => continue,
            (None, _) => Content::Absent,
            (Some(bytes), &Content::File { mode, .. }) => Content::File { mode, bytes },
            (Some(bytes), _) => Content::File {
                mode: apply_umask(NEW_MODE),
                bytes,
            },
        };

        changes.push(Change {
            path: in_real_directory(&path)?,
            before,
            after,
        });
    }

    Ok(ChangeSet::new(changes))
}

fn content_at(path: &Path) -> io::Result<Content> {
    let metadata = match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Content::Absent),
        metadata => metadata?,
    };

    if metadata.is_symlink() {
        Ok(Content::Link {
            target: fs::read_link(path)?,
        })
    } else if metadata.is_file() {
        Ok(Content::File {
            mode: metadata.permissions().mode() & 0o7777,
            bytes: fs::read(path)?,
        })
    } else {
        Err(io::Error::other("it is not a regular file. Move it aside"))
    }
}

/// `path` with no link above its last component, as a change set needs. Its directory is created.
fn in_real_directory(path: &Path) -> Result<PathBuf, Error> {
    let absolute = std::path::absolute(path).cannot("find", path)?;
    let directory = absolute.parent().unwrap_or(&absolute);
    create_private(directory)?;

    let directory = directory.canonicalize().cannot("find", directory)?;
    Ok(directory.join(absolute.file_name().unwrap_or_default()))
}
