//! Shows paths and file contents to a person in a form that cannot mislead or control a terminal.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// `path`, relative to `workspace` when inside it, and quoted if necessary.
pub(super) fn path(path: &Path, workspace: Option<&Path>) -> String {
    affixed_path("", path, "", workspace)
}

/// Like [`path`], with a prefix and a suffix inside the quotes. A path outside the workspace stays
/// absolute and gets no prefix, so that it cannot pass for a path inside.
pub(super) fn affixed_path(
    prefix: &str,
    path: &Path,
    suffix: &str,
    workspace: Option<&Path>,
) -> String {
    let (prefix, path) = match workspace.map(|root| path.strip_prefix(root)) {
        Some(Ok(relative)) if !relative.as_os_str().is_empty() => (prefix, relative),
        _ => ("", path),
    };

    let path = path.as_os_str().as_bytes();
    quote(&[prefix.as_bytes(), path, suffix.as_bytes()].concat())
}

/// Appends a line of a file to `text`, with a visible stand-in for whatever would be invisible.
pub(super) fn push_line(text: &mut String, bytes: &[u8]) {
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '\t' => text.push(c),
                // Unicode's Control Pictures block follows the order of the ASCII controls.
                '\0'..' ' => text.extend(char::from_u32(u32::from('␀') + u32::from(c))),
                c if is_deceptive(c) || c == '\u{feff}' => {
                    *text += &format!("<U+{:04X}>", u32::from(c));
                }
                c => text.push(c),
            }
        }
        text.extend(chunk.invalid().iter().map(|byte| format!("<{byte:02X}>")));
    }
}

/// Whether `c` moves the cursor, breaks the line or reorders the text around it.
fn is_deceptive(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

/// Quotes a path as Git does, if anything in it needs an escape.
fn quote(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '"' | '\\' | '\n' | '\r' | '\t' => text.extend(c.escape_default()),
                c if is_deceptive(c) => push_octal(&mut text, c.to_string().as_bytes()),
                c => text.push(c),
            }
        }
        push_octal(&mut text, chunk.invalid());
    }

    if text.as_bytes() == bytes {
        text
    } else {
        format!("\"{text}\"")
    }
}

fn push_octal(text: &mut String, bytes: &[u8]) {
    text.extend(bytes.iter().map(|byte| format!("\\{byte:03o}")));
}
