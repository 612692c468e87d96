//! Replacing the text of another program's file.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use toolpen_install::follow_links;

use crate::disk;

const BOM: &str = "\u{feff}";

/// Replaces a file's text with what `change` makes of it, all at once, and says whether that differs.
///
/// A missing file counts as empty, and is made private. Links to the file, its mode and its BOM stay.
pub fn edit(path: &Path, change: impl FnOnce(&str) -> Result<String>) -> Result<bool> {
    let path = follow_links(path)?;
    let bytes = match fs::metadata(&path) {
        Ok(metadata) => {
            ensure!(metadata.is_file(), "it is not a regular file");
            fs::read(&path)?
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(error.into()),
    };
    let whole = str::from_utf8(&bytes).or_else(|error| {
        let line = bytes[..error.valid_up_to()]
            .split(|&byte| byte == b'\n')
            .count();
        bail!("line {line} is not UTF-8: save the file in that encoding")
    })?;
    let (bom, old) = whole
        .strip_prefix(BOM)
        .map_or(("", whole), |rest| (BOM, rest));
    let new = change(old)?;
    if new == old {
        return Ok(false);
    }

    disk::replace(&path, format!("{bom}{new}").as_bytes(), disk::PRIVATE)?;
    Ok(true)
}
