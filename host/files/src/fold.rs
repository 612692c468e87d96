//! Compares paths as a file system does that ignores case and Unicode normalisation.
//!
//! On macOS, and in case-folding directories on Linux, many spellings open one file. A rule that
//! refuses must catch them all, so it compares folded paths. A grant compares exact paths.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

/// One spelling for all that differ only in case or Unicode normalisation.
pub(crate) fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }

    // Going through upper case joins the letters that lowering alone keeps apart, like ſ and s.
    text.nfd()
        .filter(|&c| !is_ignorable(c))
        .flat_map(char::to_lowercase)
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        .nfc()
        .collect()
}

/// The invisible characters that HFS+ skips when it compares names.
fn is_ignorable(c: char) -> bool {
    matches!(
        c,
        '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}'
    )
}

/// A folded absolute path with no final slash, so the root is the empty string.
pub(crate) fn fold_path(path: &Path) -> String {
    let mut folded = fold(&path.to_string_lossy());
    folded.truncate(folded.trim_end_matches('/').len());
    folded
}

pub(crate) fn fold_all(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| fold_path(path)).collect()
}

/// Whether the folded `path` is the folded `root` or lies under it.
pub(crate) fn within_folded(path: &str, root: &str) -> bool {
    within_bytes(path.as_bytes(), root.as_bytes())
}

/// Whether `path` is `root` or lies under it. For resolved paths this is [`Path::starts_with`]
/// without the cost of parsing components.
pub(crate) fn within(path: &Path, root: &Path) -> bool {
    within_bytes(trimmed(path), trimmed(root))
}

fn trimmed(path: &Path) -> &[u8] {
    let bytes = path.as_os_str().as_bytes();
    bytes.strip_suffix(b"/").unwrap_or(bytes)
}

fn within_bytes(path: &[u8], root: &[u8]) -> bool {
    matches!(path.strip_prefix(root), Some([] | [b'/', ..]))
}
