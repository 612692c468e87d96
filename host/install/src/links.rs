//! Finding the file that a symbolic link stands for.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// Linux follows this many links in one path.
const MAX_LINKS: usize = 40;

/// The path that `path` leads to, so that replacing a file leaves the user's link to it in place.
///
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
