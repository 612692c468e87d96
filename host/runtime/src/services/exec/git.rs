//! Showing a repository without the credentials in its config.

use std::fs;
use std::path::{Path, PathBuf};

use gix_config::parse::{self, EventRef, Events};

use super::layout::Mount;

const MAX_CONFIG_BYTES: u64 = 1 << 20;
const BYTE_ORDER_MARK: char = '\u{feff}';
/// The parts of a Git directory that are large and hold no config.
const DATA_DIRECTORIES: [&str; 4] = ["objects", "refs", "logs", "lfs"];
/// Parts of the names of keys whose values are, or can fetch, a secret.
const SECRET_KEYS: [&str; 8] = [
    "header", "pass", "token", "secret", "helper", "cookie", "auth", "apikey",
];

/// The mounts that hide the credentials in the `.git` at `repository`, and in those of its
/// submodules and worktrees.
pub(super) fn masks(repository: &Path) -> Vec<(PathBuf, Mount)> {
    let mut masks = Vec::new();
    let mut directories = vec![repository.to_owned()];

    while let Some(directory) = directories.pop() {
        let is_git_directory = directory.join("HEAD").is_file();
        for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
            let Ok(kind) = entry.file_type() else {
                continue;
            };
            let path = entry.path();
            let name = entry.file_name();
            let name = name.to_string_lossy();

            if kind.is_dir() {
                if !is_git_directory || !DATA_DIRECTORIES.contains(&&*name) {
                    directories.push(path);
                }
            } else if !kind.is_symlink() && (!kind.is_file() || name.contains("credentials")) {
                masks.push((path, Mount::Sealed));
            } else if kind.is_file() && name.starts_with("config") {
                masks.extend(config_mask(&path).map(|mask| (path, mask)));
            }
        }
    }
    masks
}

/// The mount for one config file, or `None` if the file holds no credential. A file that cannot be
/// read or parsed might hold anything, so it is sealed.
fn config_mask(path: &Path) -> Option<Mount> {
    if !fs::metadata(path).is_ok_and(|metadata| metadata.len() <= MAX_CONFIG_BYTES) {
        return Some(Mount::Sealed);
    }
    let Ok(bytes) = fs::read(path) else {
        return Some(Mount::Sealed);
    };

    let text = String::from_utf8_lossy(&bytes);
    match without_credentials(&text) {
        Ok(clean) if clean == text => None,
        Ok(clean) => Some(Mount::Text(clean.into_bytes())),
        Err(_) => Some(Mount::Sealed),
    }
}

/// `config` without its secret settings, even those in comments, and without the logins in its
/// URLs.
fn without_credentials(config: &str) -> Result<String, parse::Error> {
    let mut clean = String::with_capacity(config.len());
    if config.starts_with(BYTE_ORDER_MARK) {
        clean.push(BYTE_ORDER_MARK);
    }

    let mut line = Line::default();
    for event in Events::from_str(config)?.iter() {
        match event {
            // Continued lines are joined, because a login may be split between them.
            EventRef::ValueNotDone(part) => {
                line.text += &part.to_string();
                line.is_continued = true;
            }
            EventRef::Newline(_) if line.is_continued => line.is_continued = false,
            EventRef::Newline(_) | EventRef::SectionHeader { .. } => {
                clean += &std::mem::take(&mut line).cleaned();
                clean += &without_logins(&event.to_string());
            }
            EventRef::KeyValueSeparator => {
                line.is_secret |= is_secret_key(&line.text);
                line.text.push('=');
            }
            EventRef::Comment { text, .. } if line.is_secret || sets_secret(&text.to_string()) => {
                // A setting that was commented out may still run on to the next line.
                line.is_continued = text.ends_with(b"\\");
                line.is_secret |= line.is_continued;
            }
            _ => line.text += &event.to_string(),
        }
    }

    Ok(clean + &line.cleaned())
}

/// One setting or comment, with the space around it.
#[derive(Default)]
struct Line {
    text: String,
    is_secret: bool,
    /// Whether the next line ending is escaped, and so does not end this line.
    is_continued: bool,
}

impl Line {
    fn cleaned(self) -> String {
        if self.is_secret {
            String::new()
        } else {
            without_logins(&self.text)
        }
    }
}

fn is_secret_key(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    SECRET_KEYS.iter().any(|part| key.contains(part))
}

fn sets_secret(comment: &str) -> bool {
    comment
        .split_once('=')
        .is_some_and(|(key, _)| is_secret_key(key))
}

/// `text` with the `user:password@` of each URL left out. A token often stands as the user.
fn without_logins(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut clean = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let authority = piece.split(['/', '"', ' ']).next().unwrap_or_default();
        clean += "://";
        clean += &piece[authority.rfind('@').map_or(0, |at| at + 1)..];
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_left_out() {
        for (config, clean) in [
            (
                "\turl = https://me:p@ss@example.org/a@b\r\n",
                "\turl = https://example.org/a@b\r\n",
            ),
            (
                "[url \"https://token@example.org/\"]\n",
                "[url \"https://example.org/\"]\n",
            ),
            (
                "[http]\n\textraHeader = Bearer \\\nabc\n\tx = 1",
                "[http]\n\n\tx = 1",
            ),
            (
                "\u{feff}[sendemail] smtpPass = a]b\n",
                "\u{feff}[sendemail]\n",
            ),
            (
                "[branch \"token\"]\n\turl = git@example.org:a\n",
                "[branch \"token\"]\n\turl = git@example.org:a\n",
            ),
            (
                "[a]\nurl = https://me:\\\r\npw@example.org\n",
                "[a]\nurl = https://example.org\n",
            ),
            ("[a]\n# token = abc\\\ndef\nx = 1\n", "[a]\n\nx = 1\n"),
            (
                "[a]\n; https://pw@example.org\n",
                "[a]\n; https://example.org\n",
            ),
            ("[a]\ntoken = \"a;b\" # old: c\nx\n", "[a]\n\nx\n"),
            ("[a \"]=\"] [b] token = abc", "[a \"]=\"] [b]"),
        ] {
            assert_eq!(without_credentials(config).unwrap(), clean);
        }
    }

    #[test]
    fn a_config_that_does_not_parse_is_sealed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "[core]\n\tbare = false\n").unwrap();
        assert_eq!(config_mask(file.path()), None);

        fs::write(&file, "[core\n\tbare = false\n").unwrap();
        assert_eq!(config_mask(file.path()), Some(Mount::Sealed));
    }
}
