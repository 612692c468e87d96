//! Replacing the text of another program's file.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use toolpen_install::follow_links;

use crate::disk;

const BOM: &str = "\u{feff}";

/// Atomically replaces a file's text with what `change` makes of it, and says whether that differs.
///
/// A missing file counts as empty, and is created private. An existing file keeps its mode, its BOM
/// and the symbolic links that lead to it.
pub fn edit(path: &Path, change: impl FnOnce(&str) -> Result<String>) -> Result<bool> {
    let path = follow_links(path)?;
    let text = read_text(&path)?;
    let (bom, old) = match text.strip_prefix(BOM) {
        Some(rest) => (BOM, rest),
        None => ("", text.as_str()),
    };

    let new = change(old)?;
    if new == old {
        return Ok(false);
    }

    disk::replace(&path, format!("{bom}{new}").as_bytes(), disk::PRIVATE)?;
    Ok(true)
}

fn read_text(path: &Path) -> Result<String> {
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
        metadata => metadata?,
    };
    ensure!(metadata.is_file(), "it is not a regular file");

    String::from_utf8(fs::read(path)?).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|&byte| byte == b'\n').count();
        anyhow!("line {line} is not UTF-8: save the file in that encoding")
    })
}
